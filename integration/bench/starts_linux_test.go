package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"covey/integration/internal/testmesh"
)

// sleeper is a private copy of sleep. The kernel reports each start of it, so
// no time goes on polling, and no system under test is taken at its word.
type sleeper struct {
	b      *testing.B
	path   string
	starts *os.File
}

func newSleeper(b *testing.B, m *testmesh.Mesh) *sleeper {
	testmesh.RequireRoot(b)
	program, err := os.ReadFile(testmesh.RequireProgram(b, "sleep"))
	check(b, err)
	s := &sleeper{b: b, path: m.WriteFile("bin/sleep", string(program))}
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY|unix.O_CLOEXEC)
	check(b, err)
	s.starts = os.NewFile(uintptr(fd), "fanotify")
	b.Cleanup(func() { s.starts.Close() })
	check(b, unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN_EXEC, unix.AT_FDCWD, s.path))
	return s
}

// time returns the seconds from calling begin until count copies have started, and checks that they then run.
func (s *sleeper) time(count int, begin func()) float64 {
	check(s.b, s.starts.SetReadDeadline(time.Now().Add(2*testmesh.Patience)))
	took := seconds(func() {
		begin()
		buffer := make([]byte, 4096)
		for started := 0; started < count; {
			n, err := s.starts.Read(buffer)
			check(s.b, err)
			var event unix.FanotifyEventMetadata
			for events := bytes.NewReader(buffer[:n]); binary.Read(events, binary.NativeEndian, &event) == nil; started++ {
				unix.Close(int(event.Fd))
			}
		}
	})
	s.waitRunning(count)
	return took
}

func (s *sleeper) waitRunning(count int) {
	testmesh.Eventually(s.b, fmt.Sprint(count, " copies of sleep run"), func() error {
		links, _ := filepath.Glob("/proc/[0-9]*/exe")
		running := 0
		for _, link := range links {
			if target, _ := os.Readlink(link); target == s.path {
				running++
			}
		}
		if running != count {
			return fmt.Errorf("%d run", running)
		}
		return nil
	})
}

// startDirectly is the floor: one process after another, with no log, user or cgroup.
func (s *sleeper) startDirectly(count int) float64 {
	var started []*exec.Cmd
	defer func() {
		for _, cmd := range started {
			_ = cmd.Process.Kill() // it is our child, and has not been waited for
			_ = cmd.Wait()
		}
	}()
	return s.time(count, func() {
		for range count {
			cmd := exec.Command(s.path, "600")
			check(s.b, cmd.Start())
			started = append(started, cmd)
		}
	})
}
