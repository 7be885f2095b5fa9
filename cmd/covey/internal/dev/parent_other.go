//go:build !linux

package dev

import "syscall"

// tiedToParent has nothing to do where agents refuse to run.
func tiedToParent() *syscall.SysProcAttr { return nil }
