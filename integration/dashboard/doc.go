// Package dashboard tests the dashboard in Chromium: against real agents, and
// against a stand-in for what no test mesh can be, such as 1,000 nodes.
//
// The tests run under COVEY_TEST_ALL=1. If COVEY_TEST_SCREENSHOTS names a
// directory, they leave pictures of each view there, light and dark.
package dashboard
