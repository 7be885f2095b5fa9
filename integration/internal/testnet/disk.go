package testnet

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Disk is a small file system in memory, which a test can fill.
type Disk struct {
	t   testing.TB
	dir string
}

// Mount puts an empty disk at dir, which it makes. The caller unmounts it.
func Mount(t testing.TB, dir string, sizeMiB int) *Disk {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := run(exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm,mode=755", sizeMiB), "covey-test", dir)); err != nil {
		t.Fatal(err)
	}
	return &Disk{t: t, dir: dir}
}

// Fill takes all the room that is left.
func (d *Disk) Fill() {
	d.t.Helper()
	file, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Fatal(err)
	}
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("fill the disk: %v", err)
	}
}

// Free gives back what Fill took.
func (d *Disk) Free() {
	d.t.Helper()
	if err := os.RemoveAll(d.filler()); err != nil {
		d.t.Fatal(err)
	}
}

// Unmount discards the disk and all that it holds.
func (d *Disk) Unmount() {
	d.t.Helper()
	if err := run(exec.Command("umount", "--lazy", d.dir)); err != nil {
		d.t.Error(err)
	}
}

func (d *Disk) filler() string { return filepath.Join(d.dir, "filler") }
