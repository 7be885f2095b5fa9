// Package packages tests what packaging/build makes: the files' contents, and
// the .deb under a real systemd in namespaces of its own. The tests run under
// COVEY_TEST_ALL=1, and install nothing on the host.
package packages
