package pools

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

const elastic = "{cores: 1, memory: 512m, max: 4, autoscale: true}"

func TestANewLeaderAdoptsWhatAStalledProviderMade(t *testing.T) {
	c := newCloud(t, faults{stall: true, unlisted: 5 * time.Second, boots: 10 * time.Second})
	c.launch("head: {count: 3}, pools: {workers: {count: 0, max: 5}}", "").Want(0)
	testmesh.Eventually(t, "three heads vote", func() error {
		if voters := testmesh.Voters(c.status()); len(voters) != 3 {
			return fmt.Errorf("the voters are %v", voters)
		}
		return nil
	})
	leader := c.status().Leader
	c.covey("pool scale workers 3 --detach").Want(0)
	all := []string{"head-1", "head-2", "head-3", "workers-1", "workers-2", "workers-3"}
	testmesh.Eventually(t, "the machines exist", func() error { return c.untouched(all...) })
	c.kill(leader)

	c.waitPool("workers", "has three nodes", func(p wire.PoolStatus) bool { return p.Ready == 3 })
	testmesh.Eventually(t, "the old leader is down", func() error {
		if node := testmesh.Node(c.status(), leader); node.Status != wire.NodeDown {
			return fmt.Errorf("it is %+v", node)
		}
		return nil
	})
	testmesh.Consistently(t, 3*time.Second, "nothing else is made or destroyed", func() error { return c.untouched(all...) })
	c.covey("destroy --yes").Want(0, "6 machines")
	if _, destroyed := c.history(); slices.Contains(destroyed, "workers-99") {
		t.Error("another cluster's machine was destroyed")
	}
}

func TestAHeadStaysUntilMachinesThatKnowOnlyItHaveJoined(t *testing.T) {
	c := newCloud(t, faults{boots: 10 * time.Second})
	c.launch("pools: {workers: {count: 0, max: 1}}", "").Want(0)
	c.launch("head: {labels: {image: new}}, pools: {workers: {count: 1}}", "--yes --timeout 2m").Want(0)
	c.wantNodes("head-2", "workers-1")
}

func TestAnotherPoolSuppliesWhatOneLacks(t *testing.T) {
	c := newCloud(t, faults{quota: map[string]int{"a": 1}})
	c.launch("pools: {a: "+elastic+", b: "+elastic+"}", "").Want(0)
	c.covey("run --name etl --count 4 --timeout 2m -- sleep 600").Want(0)
	if err := c.untouched("head-1", "a-1", "b-1", "b-2", "b-3"); err != nil {
		t.Fatal(err)
	}
	c.covey("pool list").Want(0, "no capacity in this region")

	c.covey("pool scale a 2").Want(5, "no capacity in this region")
	var calls []time.Time
	testmesh.Eventually(t, "it has tried twice more", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if calls = c.calls["a"]; len(calls) < 4 {
			return fmt.Errorf("%d calls", len(calls))
		}
		return nil
	})
	if first, second := calls[2].Sub(calls[1]), calls[3].Sub(calls[2]); first < 5*time.Second || second < 10*time.Second {
		t.Errorf("the retries came after %v and %v", first, second)
	}
}

func TestMachinesThatNeverJoinAreRemovedAndThePoolPauses(t *testing.T) {
	c := newCloud(t, faults{boots: time.Hour})
	c.launch("pools: {workers: {count: 0, max: 1}}", "").Want(0)
	c.launch("join_deadline: 2s, pools: {workers: {count: 1}}", "").Want(5, "did not join within 2s")
	c.waitPool("workers", "is paused and empty", func(p wire.PoolStatus) bool { return p.Paused != "" && len(p.Machines) == 0 })
	c.covey("pool list").Want(0, "3 machines in a row did not join", "join_deadline")
	if launched, destroyed := c.history(); len(launched) != 4 || !slices.Equal(launched[1:], destroyed) {
		t.Errorf("launched %v and destroyed %v", launched, destroyed)
	}
}

func TestLateListingsCauseNoLaunchAndNoTermination(t *testing.T) {
	c := newCloud(t, faults{unlisted: 10 * time.Second, addressless: 10 * time.Second, boots: 22 * time.Second})
	c.launch("pools: {workers: {count: 2}}", "").Want(0)
	if err := c.untouched("head-1", "workers-1", "workers-2"); err != nil {
		t.Fatal(err)
	}
}

func TestASlowNodeIsLaunchedOnce(t *testing.T) {
	c := newCloud(t, faults{boots: 30 * time.Second})
	c.launch("pools: {workers: "+elastic+"}", "").Want(0)
	c.covey("run --name etl --timeout 20s -- sleep 600").Want(5, "new nodes are on their way: 1 from pool workers")
	c.WaitProcesses("etl", 1)
	if err := c.untouched("head-1", "workers-1"); err != nil {
		t.Fatal(err)
	}
}

func TestANodeSmallerThanDeclaredStopsGrowth(t *testing.T) {
	c := newCloud(t, faults{})
	c.launch("pools: {workers: {cores: 4096, memory: 512m, max: 4, autoscale: true}}", "").Want(0)
	c.covey("run --name etl --executor-cores 4000 --timeout 2m -- sleep 600").Want(5, "workers-1 is smaller than declared", "of 4096 cores")
	testmesh.Consistently(t, 3*time.Second, "growth has stopped", func() error { return c.untouched("head-1", "workers-1") })
}

func TestAMachineThatNobodyLogsInToTellsOfItsFailedSetup(t *testing.T) {
	c := newCloud(t, faults{})
	c.WriteFile("setup.sh", "echo no java here; cat token; exit 7")
	result := c.launch("pools: {workers: {count: 1, setup: setup.sh}}", "").Want(5, "status 7", "no java here")
	if told := result.Stderr + c.covey("pool list --json").Stdout + c.covey("events").Stdout; strings.Contains(told, "covey1_") {
		t.Errorf("a token is shown:\n%s", told)
	}
}
