package packages

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"covey/integration/internal/testmesh"
)

// host is a systemd with its own processes, network and files. The packages are in its /packages.
type host struct {
	t    *testing.T
	init string // the id of its process 1, seen from outside
}

func boot(t *testing.T, packages string) *host {
	t.Helper()
	testmesh.RequireNamespaces(t)
	for _, program := range []string{"systemctl", "unshare", "nsenter", "findmnt", "pgrep"} {
		testmesh.RequireProgram(t, program)
	}
	cgroup, err := os.Open(newCgroup(t))
	if err != nil {
		t.Fatal(err)
	}
	defer cgroup.Close()

	var output bytes.Buffer
	cmd := exec.Command("unshare", "--mount", "--net", "--pid", "--ipc", "--uts", "--cgroup", "--kill-child",
		"sh", "testdata/boot.sh", t.TempDir(), packages)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd()), Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	h := &host{t: t}
	t.Cleanup(func() {
		services, _ := os.ReadFile("/proc/" + h.init + "/root/var/log/services")
		_ = cmd.Process.Kill() // and with it process 1, and with that all the others
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the host printed:\n%s\nits services printed:\n%s", &output, services)
		}
	})
	// Nothing is run in the namespaces until systemd is there, and so the real host's files are not.
	testmesh.Eventually(t, "systemd starts", func() error {
		child, err := exec.Command("pgrep", "--parent", fmt.Sprint(cmd.Process.Pid), "--exact", "systemd").Output()
		h.init = strings.TrimSpace(string(child))
		return err
	})
	h.await("systemctl is-system-running", "running")
	return h
}

// newCgroup makes an empty cgroup of version 2 beneath the test's own.
func newCgroup(t *testing.T) string {
	t.Helper()
	mount, err := exec.Command("findmnt", "--noheadings", "--first-only", "--types", "cgroup2", "--output", "TARGET").Output()
	if err != nil {
		testmesh.Lacking(t, "cgroups of version 2")
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	_, own, _ := strings.Cut("\n"+string(membership), "\n0::")
	dir, err := os.MkdirTemp(filepath.Join(strings.TrimSpace(string(mount)), strings.TrimSpace(own)), "covey-systemd-")
	if err != nil {
		testmesh.Lacking(t, "a writable cgroup: "+err.Error())
	}
	t.Cleanup(func() { testmesh.Eventually(t, "the host's processes end", func() error { return removeCgroup(dir) }) })
	return dir
}

func removeCgroup(root string) error {
	var dirs []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

func (h *host) command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--target", h.init, "--mount", "--net", "--pid", "--ipc", "--uts", "/bin/sh", "-ec", script)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin", "HOME=/root"}
	return cmd
}

// sh runs a script that has to succeed, and returns what it printed.
func (h *host) sh(script string) string {
	h.t.Helper()
	return output(h.t, h.command(script))
}

// await waits until the script prints exactly this.
func (h *host) await(script, want string) {
	h.t.Helper()
	testmesh.Eventually(h.t, script+" prints "+want, func() error {
		if got, _ := h.command(script).CombinedOutput(); strings.TrimSpace(string(got)) != want {
			return fmt.Errorf("it prints %q", got)
		}
		return nil
	})
}
