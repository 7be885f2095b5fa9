package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"covey/transport/wire"
)

// TestMain lets the test binary stand in for covey, so that dev starts real agents and keepers from it.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		main()
	}
	os.Exit(m.Run())
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

type devRun struct {
	*exec.Cmd
	dir       string
	executors []int
	log       string
}

// startDev runs the first example, and returns once its executors run.
func startDev(t *testing.T) devRun {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	run := devRun{Cmd: exec.Command(program, "dev", "--json", "../../examples/hello.yaml"), log: log.Name()}
	run.Stderr = log
	run.Env = append(os.Environ(), "COVEY_VOTER=never") // the user's settings must not reach the agents
	stdout, err := run.StdoutPipe()
	if err == nil {
		err = run.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = run.Process.Signal(syscall.SIGTERM)
		_ = run.Wait()
		_ = os.RemoveAll(run.dir)
		if t.Failed() {
			t.Log(run.output())
		}
	})
	var mesh struct {
		wire.Status
		DataDir string `json:"data_dir"`
	}
	if err := json.NewDecoder(stdout).Decode(&mesh); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(filepath.Dir(mesh.DataDir), "/covey-dev-") {
		t.Fatalf("the data directory is %q", mesh.DataDir)
	}
	run.dir = filepath.Dir(mesh.DataDir)
	for _, executor := range append(mesh.Apps[0].Executors, *mesh.Apps[0].Master) {
		run.executors = append(run.executors, executor.PID)
	}
	if len(mesh.Nodes) != 3 || mesh.FaultTolerance != 1 {
		t.Fatalf("the mesh is %+v", mesh)
	}
	// A process has no command line while it is in the middle of an exec.
	eventually(t, "three agents, three keepers, a master and four executors run", func() bool { return run.processes() >= 11 })
	return run
}

func (r devRun) output() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

// processes counts the agents, keepers and executors that the kernel still has.
func (r devRun) processes() (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(r.dir+"/")) {
			n++
		}
	}
	for _, pid := range r.executors {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(line, []byte("COVEY_NODE")) {
			n++
		}
	}
	return n
}

func TestDevLeavesNothingAfterCtrlC(t *testing.T) {
	t.Parallel()
	run := startDev(t)
	eventually(t, "it prints the export line", func() bool { return strings.Contains(run.output(), "export COVEY_DATA_DIR="+run.dir) })
	eventually(t, "it shows the executors' output", func() bool { return strings.Contains(run.output(), "hello.worker.3 | hello from node-") })
	if err := run.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := run.Wait(); err != nil {
		t.Errorf("dev ended with %v", err)
	}
	if _, err := os.Stat(run.dir); !os.IsNotExist(err) {
		t.Errorf("%s is left", run.dir)
	}
	eventually(t, "every process has ended", func() bool { return run.processes() == 0 })
}

func TestDevsProcessesDieWithIt(t *testing.T) {
	t.Parallel()
	run := startDev(t)
	if err := run.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "every process has ended", func() bool { return run.processes() == 0 })
}
