// Package pools drives launched clusters through the built binary.
package pools

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for machines, so more of them can overlap than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// cluster is a laptop from which one cluster is launched.
type cluster struct {
	*testmesh.Mesh
	t   *testing.T
	env []string
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{Mesh: testmesh.New(t, testmesh.Options{}), t: t}
}

func (c *cluster) dataDir() string { return filepath.Join(c.Dir, "laptop") }

func (c *cluster) start(stdin string, args ...string) *testmesh.Job {
	cmd := c.Command(args...)
	cmd.Env, cmd.Stdin = slices.Concat(cmd.Env, c.env, []string{"COVEY_DATA_DIR=" + c.dataDir()}), strings.NewReader(stdin)
	return c.Background(cmd)
}

// covey runs a command line whose arguments hold no spaces.
func (c *cluster) covey(line string) testmesh.Result { return c.answering("", line) }

func (c *cluster) answering(stdin, line string) testmesh.Result {
	return c.start(stdin, strings.Fields(line)...).Wait()
}

func (c *cluster) launch(file, flags string) testmesh.Result {
	return c.covey("launch " + c.WriteFile("cluster.yaml", file) + " " + flags)
}

func (c *cluster) pool(name string) wire.PoolStatus {
	c.t.Helper()
	for _, pool := range testmesh.Decode[wire.PoolList](c.covey("pool list --json --timeout 1m").Want(0)).Pools {
		if pool.Name == name {
			return pool
		}
	}
	return wire.PoolStatus{}
}

func (c *cluster) waitPool(name, what string, accept func(wire.PoolStatus) bool) (pool wire.PoolStatus) {
	c.t.Helper()
	testmesh.Eventually(c.t, "pool "+name+" "+what, func() error {
		if pool = c.pool(name); !accept(pool) {
			return fmt.Errorf("it is %+v", pool)
		}
		return nil
	})
	return pool
}

func (c *cluster) status() wire.Status {
	c.t.Helper()
	return testmesh.Decode[wire.Status](c.covey("status --json --timeout 1m").Want(0))
}

func (c *cluster) wantNodes(want ...string) wire.Status {
	c.t.Helper()
	status := c.status()
	var got []string
	for _, node := range status.Nodes {
		got = append(got, node.Name)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("the nodes are %v, want %v", got, want)
	}
	return status
}

// agents returns the agents' processes by name, from the kernel.
func (c *cluster) agents() map[string]testmesh.Process {
	agents := map[string]testmesh.Process{}
	for _, p := range c.Everything() {
		for _, arg := range p.Args {
			if name, ok := strings.CutPrefix(arg, "--name="); ok && p.Args[1] == "agent" {
				agents[name] = p
			}
		}
	}
	return agents
}

// kill ends an agent, and waits until it has let go of its port.
func (c *cluster) kill(name string) {
	c.t.Helper()
	agent := c.agents()[name]
	if !agent.Alive() {
		c.t.Fatalf("%s does not run", name)
	}
	agent.Signal(syscall.SIGKILL)
	testmesh.Eventually(c.t, name+" has ended", func() error {
		// The first thread may end before the others, which keep its files open.
		if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", agent.PID)); agent.Alive() || len(threads) > 1 {
			return fmt.Errorf("it has %d threads", len(threads))
		}
		return nil
	})
}

// destroy ends the cluster, and checks that no agent, keeper or executor outlives it.
func (c *cluster) destroy(args string) {
	c.t.Helper()
	c.covey("destroy --yes " + args).Want(0)
	testmesh.Eventually(c.t, "nothing runs", func() error {
		if left := slices.DeleteFunc(c.Everything(), func(p testmesh.Process) bool { return strings.Contains(p.Args[0], "sshd") }); len(left) > 0 {
			return fmt.Errorf("left: %v", left)
		}
		return nil
	})
	if _, err := os.Stat(filepath.Join(c.dataDir(), "cluster.json")); err == nil {
		c.t.Error("the data directory still names the cluster")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
