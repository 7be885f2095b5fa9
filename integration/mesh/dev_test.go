package mesh_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestDevRunsTheExampleAndLeavesNothing(t *testing.T) {
	t.Parallel()
	m := testmesh.New(t, testmesh.Options{})
	example, err := os.ReadFile(filepath.Join(testmesh.Root(t), "examples", "hello.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	home := m.OpenDir("home")
	cmd := asOrdinaryUser(m.Command("dev", m.WriteFile("hello.yaml", string(example))))
	cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home, "TMPDIR="+home)
	dev := m.Background(cmd)

	dev.WaitOutput("COVEY_DATA_DIR=")
	dataDir := regexp.MustCompile(`COVEY_DATA_DIR=['"]?([^'"\s]+)`).FindStringSubmatch(dev.Stdout() + dev.Stderr())[1]
	covey := func(args ...string) testmesh.Result {
		return m.Exec(asOrdinaryUser(m.Command(append(args, "--data-dir", dataDir)...))).Want(0)
	}
	status := testmesh.Decode[wire.Status](covey("status", "--json"))
	if len(status.Nodes) != 3 || len(status.Apps) != 1 {
		t.Fatalf("the mesh is %+v", status)
	}
	app := status.Apps[0].Name
	covey("scale", app, "+1")
	testmesh.Eventually(t, "the example runs, and visibly does something", func() error {
		if logs := covey("logs", app); strings.TrimSpace(logs.Stdout) == "" {
			return fmt.Errorf("no output from %v", logs)
		}
		return m.Matches(testmesh.Decode[wire.Status](covey("status", "--json")))
	})
	running := m.Processes(app)
	if len(perNode(running)) != 3 {
		t.Errorf("want executors on three nodes, have %v", running)
	}

	// Ctrl-C goes to the whole foreground process group.
	if err := syscall.Kill(-dev.PID(), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	dev.Wait().Want(0)
	if left := m.Everything(); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
	if left, err := fs.Glob(os.DirFS(home), "*"); err != nil || len(left) > 0 {
		t.Errorf("files are left: %v, %v", left, err)
	}
	for _, dir := range []string{dataDir, running[0].Env["HOME"]} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}
