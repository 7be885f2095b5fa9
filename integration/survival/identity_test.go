package survival_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestEveryAgentRestartsOnANewAddress(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 4, testmesh.Options{LostAfter: noLoss})
	m.Agents[0].Apply(sleepers("etl", 4) + withMaster)
	before := m.WaitConverged()
	for _, a := range m.Agents {
		a.Stop()
		a.Bind = testmesh.LoopbackAddress()
	}

	seed := m.Agents[3]
	seed.Start()
	for _, a := range m.Agents[:3] {
		a.Seeds = []string{seed.Addr}
		a.Start()
	}

	m.WaitStatus("the same nodes are at their new addresses", func(status wire.Status) error {
		for _, a := range m.Agents {
			if node := testmesh.Node(status, a.Name); node.ID != testmesh.Node(before, a.Name).ID || node.Address != a.Addr || len(status.Nodes) != 4 {
				return fmt.Errorf("the nodes are %+v", status.Nodes)
			}
		}
		return nil
	})
	waitOneMaster(t, m, "etl", 4)
	wantSamePlan(t, before, m.WaitConverged())
	seed.Must("scale", "etl", "6")
	waitTolerance(m, 1)
}

// waitOneMaster waits until an app has one master, and all its executors were told where that one listens.
func waitOneMaster(t *testing.T, m *testmesh.Mesh, app string, executors int) (master testmesh.Process) {
	t.Helper()
	testmesh.Eventually(t, "all executors point at the one master", func() error {
		running := m.Processes(app)
		if len(running) != executors+1 || len(testmesh.PIDs(running)) != executors+1 || running[0].ID() != app+".master" {
			return fmt.Errorf("these run: %v", running)
		}
		master = running[0]
		host, _, _ := net.SplitHostPort(master.Agent.Addr)
		for _, p := range running[1:] {
			if p.Env["COVEY_MASTER_HOST"] != host || p.Env["COVEY_MASTER_PORT_RPC"] != master.Env["COVEY_PORT_RPC"] {
				return fmt.Errorf("%v points at %s:%s, not at %v", p, p.Env["COVEY_MASTER_HOST"], p.Env["COVEY_MASTER_PORT_RPC"], master)
			}
		}
		return nil
	})
	return master
}

// cloneOf prepares an agent on another host, with a copy of the original's data directory.
func cloneOf(m *testmesh.Mesh, original *testmesh.Agent) *testmesh.Agent {
	clone := m.NewAgent(original.Name)
	original.Stop()
	m.Exec(exec.Command("cp", "-a", original.DataDir, clone.DataDir)).Want(0)
	original.Start()
	m.WaitReady(original)
	return clone
}

func TestCopiedDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 3, testmesh.Options{LostAfter: noLoss})
	original := m.Agents[1]
	original.Apply(sleepers("etl", 3))
	running := m.Processes("etl")
	clone := cloneOf(m, original)

	clone.Launch()

	waitExit(t, clone).Want(1, "already running at "+original.Addr, "copy", "delete")
	wantUntouched(t, m, original, running)
}

func TestCopyThatStartedOutOfReachIsRefusedLater(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 2, testmesh.Options{Namespaces: true, LostAfter: noLoss})
	original := m.Agents[1]
	original.Apply(sleepers("etl", 2))
	running := m.Processes("etl")
	clone := cloneOf(m, original)
	heal := m.Net.Partition(clone.Host)
	clone.Start()

	heal()

	waitExit(t, clone).Want(1, "already running at "+original.Addr, "copy", "delete")
	wantUntouched(t, m, original, running)
}

func wantUntouched(t *testing.T, m *testmesh.Mesh, original *testmesh.Agent, running []testmesh.Process) {
	t.Helper()
	if node := testmesh.Node(m.WaitReady(original), original.Name); node.Address != original.Addr || !original.Running() {
		t.Fatalf("the original is %+v", node)
	}
	m.WantAlive(running)
	original.Must("scale", "etl", fmt.Sprint(2*len(running)))
	m.WantRunning("etl", 2*len(running))
}

func TestNameIsTakenUntilItsNodeIsRemoved(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 2, testmesh.Options{LostAfter: noLoss})
	founder, first := m.Agents[0], m.Agents[1]
	oldID := testmesh.Node(m.Status(), first.Name).ID

	second := m.NewAgent(first.Name)
	second.JoinThrough(founder)
	second.Launch()
	waitExit(t, second).Want(2, "the name n2 is taken", first.Addr, "--name")

	founder.Must("node", "remove", first.Name, "--yes")
	// For a moment the removed agent still answers, and a joiner must go on to its next seed.
	joiner := m.NewAgent("n3")
	joiner.JoinThrough(founder)
	joiner.Seeds = []string{first.Addr, founder.Addr}
	joiner.Start()
	waitExit(t, first).Want(0, "removed")
	first.Launch()
	waitExit(t, first).Want(1, "was removed", "delete "+first.DataDir)

	check(t, os.RemoveAll(first.DataDir))
	first.JoinThrough(founder)
	first.Start()
	if status := m.WaitReady(); len(status.Nodes) != 3 || testmesh.Node(status, first.Name).ID == oldID {
		t.Errorf("want n2 under another id than %s, have %+v", oldID, status.Nodes)
	}
}

func TestFortyLongLabelsAreVisibleAndSelectable(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{})
	var flags, labels []string
	for i := range 40 {
		label := fmt.Sprintf("key-%02d=%053d", i, i)
		flags, labels = append(flags, "--label", label), append(labels, label)
	}
	wordy := m.Add("wordy", flags...)

	node := testmesh.Node(m.Status(), wordy.Name)
	for _, label := range labels {
		if key, value, _ := strings.Cut(label, "="); node.Labels[key] != value || len(label) != 60 {
			t.Fatalf("%s is not among %v", label, node.Labels)
		}
	}
	m.Agents[0].Apply(sleepers("picky", 2, "require: '"+strings.Join(labels, ",")+"'"))
	if running := wordy.Processes("picky"); len(running) != 2 {
		t.Errorf("want both on wordy, have %v", m.Processes("picky"))
	}
}
