package survival_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestDrainOfAFullMeshWaitsForRoomAndForItsMaster(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 2, testmesh.Options{LostAfter: noLoss, Flags: []string{"--cores", "2"}})
	door := m.Agents[0]
	door.Apply(sleepers("etl", 3) + "master:\n  ports: [rpc]\n  stop_timeout: 1m\n  command: \"trap 'sleep 20; exit' TERM; sleep 600 & wait\"\n")
	full := m.Processes("etl")
	old := waitOneMaster(t, m, "etl", 3)
	forbidTwoCopies(t, m, old.ID())

	door.Run("node", "drain", old.Node()).Want(5, "cores")
	if node := testmesh.Node(door.Status(), old.Node()); node.Status != wire.NodeDraining || !strings.Contains(node.DrainBlockedBy, "cores") {
		t.Fatalf("the node is %+v", node)
	}
	m.WantAlive(full)

	m.Add("n3")

	door.Must("node", "drain", old.Node(), "--timeout", "2m")
	if left := old.Agent.Processes(""); len(left) != 0 || old.Alive() {
		t.Fatalf("the drain is done, and the node runs %v", left)
	}
	m.WaitNodes(wire.NodeDrained, old.Agent)
	waitOneMaster(t, m, "etl", 3)
}

func TestDrainMovesAFewAtATimeAndUndrainReopens(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 2, testmesh.Options{LostAfter: noLoss})
	stays, drained := m.Agents[0], m.Agents[1]
	stays.Apply(sleepers("etl", 6))
	bystanders := stays.Processes("etl")

	drain := m.Background(drained.Command("node", "drain", drained.Name))
	testmesh.Eventually(t, "the drain is done", func() error {
		if groups := testmesh.App(stays.Status(), "etl").Groups; groups["worker"].Running < 5 {
			t.Fatalf("more than one executor is away: %+v", groups)
		}
		if drain.Running() {
			return errors.New("it runs")
		}
		return nil
	})
	drain.Wait().Want(0)
	if left := drained.Processes(""); len(left) != 0 {
		t.Fatalf("the drained node runs %v", left)
	}
	drained.Restart() // a drain outlasts the agent
	stays.Must("scale", "etl", "7")
	waitAllOn(t, stays, "etl", 7)

	stays.Must("node", "undrain", drained.Name)
	m.WaitReady(drained)
	stays.Must("scale", "etl", "8")
	waitAllOn(t, drained, "etl", 1)
	m.WantAlive(bystanders)
}

func TestDrainDeadlineStopsWhatHasNowhereToGo(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{})
	a := m.Agents[0]
	a.Apply(sleepers("etl", 2))

	a.Must("node", "drain", a.Name, "--deadline", "1s")

	m.WantRunning("etl", 0)
	a.Must("node", "undrain", a.Name)
	m.WaitProcesses("etl", 2)
}

func TestLabelsSetByAnOperatorMoveExecutorsAndOutlastTheAgent(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: noLoss})
	plain, fast := m.Agents[0], m.Add("fast", "--label", "disk=ssd")
	plain.Apply(sleepers("etl", 2, "require: disk=ssd"))
	waitAllOn(t, fast, "etl", 2)

	plain.Must("node", "label", plain.Name, "disk=ssd")
	plain.Must("node", "label", fast.Name, "disk-", "rack=r7")
	waitAllOn(t, plain, "etl", 2)

	fast.Restart()
	m.WaitConverged()
	if labels := testmesh.Node(m.WaitReady(), fast.Name).Labels; labels["disk"] != "" || labels["rack"] != "r7" {
		t.Errorf("after a restart the labels are %v", labels)
	}
}

func TestNodeRemovedWhileDeadLearnsItOnReturn(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 3, testmesh.Options{LostAfter: quickLoss})
	door, gone := m.Agents[0], m.Agents[2]
	door.Apply(sleepers("etl", 3))
	gone.Kill()

	door.Must("node", "remove", gone.Name, "--yes")
	gone.Launch()

	waitExit(t, gone).Want(0, "removed")
	if left := gone.Processes(""); len(left) != 0 {
		t.Errorf("the removed node runs %v", left)
	}
	m.WaitStatus("two nodes are left", func(status wire.Status) error {
		if len(status.Nodes) != 2 || len(testmesh.Voters(status)) != 1 {
			return fmt.Errorf("they are %+v", status.Nodes)
		}
		return m.Matches(status)
	})
}
