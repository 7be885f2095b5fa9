package dev

import "syscall"

// tiedToParent makes a child stop when this process dies. Its own process group
// keeps the terminal's Ctrl-C from reaching it before its turn.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
