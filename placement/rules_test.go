package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestExecutorsArePlacedWholeOrWaitWithAReason(t *testing.T) {
	s := newStory(t, node("a", 16), node("b", 16), node("c", 16), node("d", 16))
	s.apply(appOf("big", workers(3, 16))).expect("big", "a:1 b:1 c:1")
	s.apply(appOf("huge", workers(1, 17))).expectPending("huge", "1 waits: 4 nodes lack cores", false)
	s.apply(appOf("later", workers(1, 1))).expect("later", "d:1")
	explained, err := s.Explain("huge", s.Conditions)
	if err != nil {
		t.Fatal(err)
	}
	w := explained.Waiting[0]
	if len(w.Nodes) != 4 || *w.NearestMiss != (NodeReason{"d", "lacks cores (15 free, needs 17)"}) || w.Remedies[0] != "lower cores to 15" {
		t.Errorf("explanation = %+v, nearest %+v", w, w.NearestMiss)
	}
	s.put(node("e", 17)).expect("huge", "e:1").expectChanges(1)
}

func TestPendingCountsEachNodeOnceAndExplainUnderEveryRule(t *testing.T) {
	s := newStory(t, node("a", 2, "disk=ssd"), node("b", 2, "disk=ssd"), node("c", 2))
	g := workers(3, 1)
	g.Require, g.Size.MemoryMiB = Selector{"disk=ssd"}, 4096
	s.apply(appOf("etl", g)).expectPending("etl", "3 wait: 2 nodes lack memory, 1 lacks label disk=ssd", false)
	explained, _ := s.Explain("etl", s.Conditions)
	want := []ExcludingRule{{"memory", 3, "3 nodes lack memory"}, {"require", 1, "1 node lacks label disk=ssd"}}
	if got := explained.Waiting[0].Rules; !slices.Equal(got, want) {
		t.Errorf("rules = %v, want %v", got, want)
	}
}

func TestNearRelaxesFromNodeToRackToAnywhere(t *testing.T) {
	s := newStory(t, node("db", 1, "rack=r1"), node("mate", 1, "rack=r1"), node("far", 8, "rack=r2"))
	g := workers(3, 1)
	g.Near = &Near{Nodes: []string{"db"}}
	s.apply(appOf("etl", g)).expect("etl", "db:1")
	s.expectPending("etl", "2 wait: 2 nodes are not near, 1 lacks cores; near relaxes in 10s", true)
	if want := epoch.Add(10 * time.Second); !s.last.WakeAt.Equal(want) {
		t.Errorf("WakeAt = %v, want %v", s.last.WakeAt, want)
	}
	s.after(9*time.Second).expect("etl", "db:1")
	s.after(time.Second).expect("etl", "db:1 mate:1")
	s.after(10*time.Second).expect("etl", "db:1 far:1 mate:1")
}

func TestAConflictOfNearAndRequireIsNamed(t *testing.T) {
	s := newStory(t, node("db", 4), node("gpu", 4, "gpu=true"))
	s.edited(s.PutQueue(Queue{Name: "ml", Require: Selector{"gpu=true"}}))
	g := workers(1, 1)
	g.Near = &Near{Nodes: []string{"db"}}
	spec := appOf("train", g)
	spec.Queue = "ml"
	const conflict = "near (db) conflicts with require: 1 node lacks label gpu=true of queue ml"
	if got := s.apply(spec).expect("train", "gpu:1").Warnings("train"); len(got) != 1 || !strings.Contains(got[0], conflict) {
		t.Errorf("warnings = %q", got)
	}
	g.Near.NeverRelax, spec.Name = true, "strict"
	s.apply(spec).after(time.Hour).expect("strict", "").expectPending("strict", "1 waits: "+conflict+", and relax_after is never", false)
}

func TestAPausedNodeCausesNoRelaxingOrPreemption(t *testing.T) {
	s := newStory(t, node("a", 1), node("b", 1)).apply(appOf("low", workers(1, 1))).pause("b")
	s.apply(appOf("high", workers(1, 1)).withPriority(1)).expectChanges(0)
	s.expectPending("high", "1 waits: 1 node is unreachable, 1 lacks cores", true)
	s.pause().expect("high", "b:1").expect("low", "a:1")

	g := workers(1, 1)
	g.Near = &Near{Nodes: []string{"c"}}
	s = threeNodes(t, 1).pause("c").apply(appOf("etl", g)).after(time.Minute).expect("etl", "")
	s.changeNode("c", down).expect("etl", "a:1")
}

func TestAvoidHoldsWhicheverCameFirst(t *testing.T) {
	g := workers(2, 1)
	g.Avoid = []string{"noisy"}
	s := threeNodes(t, 4).apply(appOf("quiet", g)).apply(appOf("noisy", workers(3, 1))).expect("noisy", "c:3")
	s.scale("quiet", 4).expect("quiet", "a:2 b:2")
}

func TestFixedPortsKeepExecutorsApart(t *testing.T) {
	g := workers(4, 1)
	g.Ports = []Port{{"http", 8080}}
	threeNodes(t, 4).apply(appOf("web", g)).expectPending("web", "1 waits: 3 nodes have port 8080 taken", false)
}

func TestMinCountStartsWithItsMasterOrNotAtAll(t *testing.T) {
	g := workers(4, 2)
	g.MinCount = 3
	s := threeNodes(t, 2).apply(appOf("gang", g).withMaster(MasterAny)).expect("gang", "")
	s.expectPending("gang", "4 wait: min_count is 3, and so many do not fit beside the master", false)
	if s.put(node("d", 2)).expect("gang", "a:M b:1 c:1 d:1"); len(s.last.Steps) != 1 {
		t.Errorf("the start took %d steps", len(s.last.Steps))
	}
}

func TestPackFillsNodesAndScaleInEmptiesThem(t *testing.T) {
	g := workers(9, 1)
	g.Strategy = Pack
	s := threeNodes(t, 8).put(node("small", 2)).apply(appOf("etl", g)).expect("etl", "a:8 small:1")
	s.scale("etl", 8).expect("etl", "a:8")
}

func TestGPUSharesKeepWholeDevicesWhole(t *testing.T) {
	n := node("a", 8)
	n.Capacity.MilliGPUs = 3 * Milli
	half, two := workers(2, 1), workers(1, 1)
	half.Size.MilliGPUs, two.Size.MilliGPUs = 500, 2*Milli
	s := newStory(t, n).apply(appOf("half", half)).apply(appOf("two", two))
	if e, _ := s.Executor(ExecutorID{"two", "w", 0}); !slices.Equal(e.GPUs, []int{1, 2}) {
		t.Errorf("devices = %v", e.GPUs)
	}
	s.scale("half", 3).expectPending("half", "1 waits: 1 node lacks GPUs", false)
}

func TestRebalanceMakesNoNeedlessMove(t *testing.T) {
	s := newStory(t, node("a", 8)).apply(appOf("etl", workers(7, 1))).put(node("b", 8)).put(node("c", 8)).expectChanges(0)
	s.rebalance("etl", 1, 1).rebalance("etl", 0, 3).expect("etl", "a:3 b:2 c:2").rebalance("", 0, 0)
	g := workers(7, 1)
	g.Strategy = Pack
	s.apply(appOf("etl", g)).expectChanges(0).rebalance("etl", 1, 0).rebalance("etl", 0, 4).expect("etl", "a:7").rebalance("", 0, 0)
}

func TestRebalanceEvensZonesBeforeNodes(t *testing.T) {
	g := workers(6, 1)
	g.SpreadBy = "zone"
	s := newStory(t, node("a", 8, "zone=1")).apply(appOf("etl", g)).put(node("b", 8, "zone=1")).put(node("c", 8, "zone=2"))
	s.rebalance("etl", 0, 4).expect("etl", "a:2 b:1 c:3").rebalance("etl", 0, 0)
}

func TestNodesNeeded(t *testing.T) {
	gang, picky := workers(5, 4), workers(5, 1)
	gang.MinCount, picky.Require = 5, Selector{"disk=ssd"}
	for name, c := range map[string]struct {
		group        GroupSpec
		atMost, want int
	}{
		"fits already":       {workers(2, 1), 10, 0},
		"three to a node":    {workers(8, 2), 10, 3},
		"bounded":            {workers(80, 2), 4, 4},
		"count all":          {workers(All, 3), 10, 0},
		"too large":          {workers(1, 7), 10, 0},
		"wrong labels":       {picky, 10, 0},
		"whole gang":         {gang, 10, 5},
		"gang out of bounds": {gang, 4, 0},
	} {
		s := newStory(t, node("a", 2)).apply(appOf("etl", c.group))
		if got := s.NodesNeeded(node("pool", 6), c.atMost, s.Conditions); got != c.want {
			t.Errorf("%s: %d nodes, want %d", name, got, c.want)
		}
	}
}

func TestFreedRoomCostsTheSameHoweverManyAppsWait(t *testing.T) {
	cost := func(waiting int) float64 {
		s := newStory(t, node("a", 1))
		for i := range waiting {
			s.apply(appOf(fmt.Sprint("app", i), workers(1, 1)))
		}
		first := 0
		return testing.AllocsPerRun(5, func() {
			s.edited(s.DeleteApp(fmt.Sprint("app", first))).expect(fmt.Sprint("app", first+1), "a:1")
			first++
		})
	}
	if few, many := cost(20), cost(2000); many > 2*few {
		t.Errorf("%.0f allocations with 20 waiting apps, %.0f with 2000", few, many)
	}
}

func TestANodeDoesNotLackAForbiddenLabel(t *testing.T) {
	for _, selector := range []string{"!disk", "disk!=ssd", "disk notin (ssd)"} {
		s := newStory(t, node("a", 1, "disk=ssd")).apply(appOf("etl", workers(1, 1).withRequire(selector)))
		s.expectPending("etl", "1 waits: 1 node is ruled out by "+selector, false)
	}
}
