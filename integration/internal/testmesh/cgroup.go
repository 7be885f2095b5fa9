package testmesh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Cgroups returns the directories of the cgroups that the process is in, and the test is not.
func (p Process) Cgroups() []string {
	own, _ := os.ReadFile("/proc/self/cgroup")
	its, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", p.PID))
	var dirs []string
	for line := range strings.Lines(string(its)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || strings.Contains(string(own), line) {
			continue
		}
		controllers, path := strings.TrimPrefix(fields[1], "name="), fields[2]
		for _, mount := range []string{controllers, "unified"} {
			dir := filepath.Join("/sys/fs/cgroup", mount, path)
			if _, err := os.Stat(dir); err == nil {
				dirs = append(dirs, dir)
				break
			}
		}
	}
	return dirs
}

// noteCgroups remembers the cgroups of the nodes that these processes belong to.
func (m *Mesh) noteCgroups(processes []Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range processes {
		for _, dir := range p.Cgroups() {
			if node := filepath.Dir(dir); p.ID() != "" && strings.Contains(filepath.Base(node), "covey") && !slices.Contains(m.cgroups, node) {
				m.cgroups = append(m.cgroups, node)
			}
		}
	}
}

func (m *Mesh) removeCgroups() {
	for _, dir := range m.cgroups {
		Eventually(m.t, "cgroup "+dir+" is removed", func() error { return removeCgroup(dir) })
	}
}

func removeCgroup(dir string) error {
	entries, _ := os.ReadDir(dir) // Rmdir reports what is wrong
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroup(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := syscall.Rmdir(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
