package survival_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestFounderCutOffForTwoMinutesRejoins(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 4, testmesh.Options{Namespaces: true})
	founder, other := m.Agents[0], m.Agents[1]
	other.Apply(sleepers("etl", 4))
	kept := founder.Processes("etl")

	heal := m.Net.Partition(founder.Host)
	// By then gossip has long forgotten the founder, and its vote has gone to another node.
	testmesh.Consistently(t, 2*time.Minute, "the cut-off node keeps its executors", func() error { return testmesh.AllAlive(kept) })
	if node := testmesh.Node(other.Status(), founder.Name); node.Status != wire.NodeDown || node.Voter {
		t.Fatalf("the founder is %+v", node)
	}
	others := notOn(m.Processes("etl"), founder)
	if len(others) != 4 || len(kept) != 1 {
		t.Fatalf("the founder runs %v, and the others %v", kept, others)
	}
	heal()

	m.WaitReady()
	m.WaitConverged()
	m.WantAlive(others)
	founder.Must("scale", "etl", "8")
	if len(founder.Processes("etl")) == 0 {
		t.Errorf("the founder got no work: %v", m.Processes("etl"))
	}
}

func TestJoinerWaitsForItsSeedAndNeverFounds(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 1, testmesh.Options{})
	seed, joiner := m.Agents[0], m.NewAgent("joiner")
	joiner.JoinThrough(seed)
	seed.Stop()
	_, port, _ := net.SplitHostPort(seed.Addr)
	joiner.Bind = strings.TrimSuffix(joiner.Bind, "0") + port
	joiner.Seeds = []string{joiner.Bind, seed.Addr}

	joiner.Launch().WaitOutput("waiting")
	testmesh.Consistently(t, 30*time.Second, "the joiner waits", func() error {
		if !joiner.Running() || strings.Contains(joiner.Log(), "founded") || strings.Contains(joiner.Log(), "agent started") {
			return errors.New(joiner.Log())
		}
		return nil
	})

	seed.Start()
	joiner.WaitUp()
	if status := m.WaitReady(); len(status.Nodes) != 2 || status.Leader != seed.Name {
		t.Errorf("%s leads %+v", status.Leader, status.Nodes)
	}
}

func TestLongDeadNodeIsForgottenAndMayReturn(t *testing.T) {
	slow(t)
	m := testmesh.New(t, testmesh.Options{LostAfter: quickLoss, Build: laterRelease(t)})
	founder := m.NewAgent("n1")
	founder.Env = []string{forgetAfterVariable + "=3s"}
	founder.Start()
	dead := m.Add("n2")
	founder.Apply(sleepers("etl", 2))
	id := testmesh.Node(m.Status(), dead.Name).ID

	dead.Kill()
	m.WaitStatus("n2 is forgotten", func(status wire.Status) error {
		if len(status.Nodes) != 1 {
			return errors.New("it is listed")
		}
		return nil
	})
	founder.Must("events").Want(0, "n2 was forgotten")

	dead.Start()
	if node := testmesh.Node(m.WaitReady(), dead.Name); node.ID != id {
		t.Errorf("node %s returned as %+v", id, node)
	}
	m.WaitConverged()
	if stale := dead.Processes("etl"); len(stale) != 0 {
		t.Errorf("it still runs %v", stale)
	}
}

func TestLostAfterChangesOnALiveMesh(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: quickLoss})
	founder := m.Agents[0]
	founder.Must("config", "set", "lost-after", "1h")
	founder.Run("config", "set", "lost-after", "10ms").Want(2, "1s")
	dead := m.Add("n2", "--voter", "never")
	m.Add("n3", "--voter", "never").Must("config", "get", "lost-after").Want(0, "1h")
	founder.Apply(sleepers("etl", 3))
	bystanders := notOn(m.Processes("etl"), dead)

	dead.KillHost()
	testmesh.Consistently(t, 2*quickLoss, "the node is not down yet", func() error {
		if testmesh.Node(founder.Status(), dead.Name).Status == wire.NodeDown {
			return errors.New("it is")
		}
		return nil
	})

	// The live nodes, too, have been silent for longer than the new value, as the old one allowed.
	founder.Must("config", "set", "lost-after", quickLoss.String())
	m.WaitNodes(wire.NodeDown, dead)
	m.WaitProcesses("etl", 3)
	m.WantAlive(bystanders)
}
