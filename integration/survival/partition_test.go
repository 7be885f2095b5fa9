package survival_test

import (
	"fmt"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestOnPartitionStopNeverHasTwoCopies(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name       string
		namespaces bool
		silence    func(*testmesh.Mesh, *testmesh.Agent) (undo func())
	}{
		{"frozen agent", false, func(_ *testmesh.Mesh, a *testmesh.Agent) func() { a.Freeze(); return a.Thaw }},
		{"dead agent", false, func(_ *testmesh.Mesh, a *testmesh.Agent) func() { a.Kill(); return a.Start }},
		{"cut off", true, func(m *testmesh.Mesh, a *testmesh.Agent) func() { return m.Net.Partition(a.Host) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := testmesh.Start(t, 2, testmesh.Options{Namespaces: c.namespaces, LostAfter: quickLoss})
			leader, victim := m.Agents[0], m.Agents[1]
			leader.Apply(sleepers("only", 2, "on_partition: stop") + "---\n" + sleepers("keep", 2))
			leased, kept := victim.Processes("only"), victim.Processes("keep")
			if len(leased) != 1 {
				t.Fatalf("the victim runs %v", leased)
			}
			forbidTwoCopies(t, m, "only.worker.0", "only.worker.1")

			undo := c.silence(m, victim)
			waitAllOn(t, leader, "only", 2)
			waitAllOn(t, leader, "keep", 2)
			if m.WantAlive(kept); leased[0].Alive() {
				t.Fatalf("%v outlived its lease", leased[0])
			}
			undo()

			m.WaitReady()
			m.WaitConverged()
			if surplus := victim.Processes(""); len(surplus) != 0 {
				t.Errorf("the node that returned runs %v", surplus)
			}
		})
	}
}

func waitAllOn(t *testing.T, a *testmesh.Agent, app string, count int) {
	t.Helper()
	testmesh.Eventually(t, fmt.Sprintf("%s runs %d of %s", a.Name, count, app), func() error {
		if running := a.Processes(app); len(running) != count {
			return fmt.Errorf("it runs %v", running)
		}
		return nil
	})
}

func TestLoweringLostAfterWaitsForOlderLeases(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 2, testmesh.Options{LostAfter: 4 * quickLoss})
	leader, victim := m.Agents[0], m.Agents[1]
	leader.Apply(sleepers("only", 2, "on_partition: stop"))
	forbidTwoCopies(t, m, "only.worker.0", "only.worker.1")

	victim.Freeze()
	leader.Must("config", "set", "lost-after", quickLoss.String())

	waitAllOn(t, leader, "only", 2)
	m.WantRunning("only", 2)
}

func TestLostQuorumStopsOnlyLeasedProcesses(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 3, testmesh.Options{LostAfter: quickLoss})
	m.Agents[0].Apply(sleepers("only", 3, "on_partition: stop") + "---\n" + sleepers("keep", 3))
	before, kept := m.WaitConverged(), m.Processes("keep")

	m.Agents[1].Freeze()
	m.Agents[2].Freeze()
	m.WaitProcesses("only", 0)
	m.WantAlive(kept)
	m.Agents[1].Thaw()
	m.Agents[2].Thaw()

	m.WaitProcesses("only", 3)
	wantSamePlan(t, before, m.WaitConverged())
	m.WantAlive(kept)
}

func TestFrozenMastersNodeIsReplacedAndReturns(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 3, testmesh.Options{LostAfter: quickLoss})
	m.Agents[0].Apply(sleepers("etl", 3) + withMaster)
	old := waitOneMaster(t, m, "etl", 3)

	old.Agent.Freeze()
	m.WaitStatus("the master is replaced", func(status wire.Status) error {
		if master := testmesh.App(status, "etl").Master; master == nil || master.Node == old.Node() || master.State != wire.StateRunning {
			return fmt.Errorf("it is %+v", master)
		}
		return nil
	})
	old.Agent.Thaw()

	if master := waitOneMaster(t, m, "etl", 3); epoch(master) <= epoch(old) {
		t.Errorf("the master went from %v to %v", old, master)
	}
	m.WaitReady()
	m.WaitConverged()
}
