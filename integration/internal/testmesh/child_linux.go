package testmesh

import "syscall"

// childAttributes makes a child die with the test's process, and gives it a
// process group of its own, as a shell would.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
