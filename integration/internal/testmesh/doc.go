// Package testmesh runs the built binary as real agents, for tests and benchmarks.
//
//	m := testmesh.Start(t, 3, testmesh.Options{})
//	m.Agents[1].Apply("{name: etl, executors: {worker: {command: [sleep, '600'], count: 4}}}")
//	m.Leader().KillHost()
//	m.WaitProcesses("etl", 4)
//
// Processes are counted from the kernel, never from status. A test that fails
// prints its agents' logs, and no test leaves a process, directory or cgroup.
//
// Helpers end the test when they fail, so they belong on its goroutine. Those that
// return an error, a [Result] of any exit code, or processes may be called from any.
//
// Variables:
//
//	COVEY_TEST_ALL=1     run slow tests; fail, instead of skipping, without root or a program
//	COVEY_TEST_BINARY    the binary to test, instead of building one
//	COVEY_TEST_RACE=1    build it with the race detector, and fail a test whose agents race
//	COVEY_TEST_LOGS      a directory that gets the whole logs of each test that fails
package testmesh
