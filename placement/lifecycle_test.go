package placement

import (
	"slices"
	"testing"
	"time"
)

func TestALostNodeKeepsItsExecutorsUntilTheyHaveAnotherPlace(t *testing.T) {
	s := threeNodes(t, 1).apply(appOf("etl", workers(3, 1)))
	s.changeNode("a", down).expectChanges(0).expectCounts("etl", GroupCounts{Desired: 3, Placed: 2})
	s.changeNode("a", up).expectChanges(0).expectCounts("etl", GroupCounts{Desired: 3, Placed: 3})
	s.changeNode("a", down).put(node("d", 1)).expect("etl", "b:1 c:1 d:1")
	if e, _ := s.Executor(ExecutorID{"etl", "w", 0}); s.Held(e) || e.Epoch != 4 {
		t.Errorf("the new copy %+v is held for a down node, or has no new epoch", e)
	}
}

func TestANodeThatReturnsSmallerLosesOnlyWhatNoLongerFits(t *testing.T) {
	s := newStory(t, node("a", 4)).apply(appOf("etl", workers(3, 1)).withMaster(MasterAny)).changeNode("a", down)
	s.put(node("a", 3)).expectChanges(1).expect("etl", "a:M2")
}

func TestAnUpdateRollsAndAFailingOneHalts(t *testing.T) {
	s := threeNodes(t, 2).apply(appOf("web", workers(6, 1).running("v1"))).report("web", PhaseReady)
	s.apply(appOf("web", workers(6, 1).running("v2")))
	for left := 5; left >= 0; left-- {
		s.expectCounts("web", GroupCounts{Desired: 6, Placed: 6, Ready: 5, Outdated: left}).report("web", PhaseReady)
	}
	s.apply(appOf("web", workers(6, 1).running("bad"))).report("web", PhaseBroken, "web.w.0").expectChanges(0)
	s.edited(s.ReplaceApp(appOf("web", workers(6, 1).running("v2")), s.Now)).expectChanges(1)
	s.expectCounts("web", GroupCounts{Desired: 6, Placed: 6, Ready: 5})
	s.report("web", PhaseReady).edited(s.RestartApp("web", s.Now)).expectCounts("web", GroupCounts{Desired: 6, Placed: 6, Ready: 5, Outdated: 5})
}

func TestAnUpdateThatFitsNowhereLeavesTheOldCopies(t *testing.T) {
	s := threeNodes(t, 2).apply(appOf("web", workers(2, 1))).report("web", PhaseReady)
	s.apply(appOf("web", workers(2, 3))).expectChanges(0).expectPending("web", "2 wait for room to be updated: 3 nodes lack cores", false)
	s.put(node("d", 3)).expect("web", "b:1 d:1")
}

func TestCountAllMakesItsOwnRoomForAnUpdateAndADrain(t *testing.T) {
	s := newStory(t, node("a", 4), node("b", 4)).apply(appOf("etl", workers(All, 1))).report("etl", PhaseReady)
	s.apply(appOf("etl", workers(All, 2)))
	for range 4 {
		s.report("etl", PhaseReady)
	}
	s.expectCounts("etl", GroupCounts{Desired: 4, Placed: 4, Ready: 4}).changeNode("a", drain).expect("etl", "b:2")
}

func TestADrainMovesAFewAtATimeAndOnlyToAPlace(t *testing.T) {
	s := newStory(t, node("a", 3)).apply(appOf("etl", workers(3, 1))).report("etl", PhaseReady)
	s.changeNode("a", func(n *Node) { n.Drain = &Drain{epoch.Add(time.Minute)} }).expectChanges(0)
	s.expectBlocker("a", "no room for etl.w.0: 1 node is draining")
	s.put(node("b", 2)).expect("etl", "a:2 b:1").expectBlocker("a", "")
	moved, _ := s.Executor(ExecutorID{"etl", "w", 0})
	old := slices.Collect(s.StoppingOn("id-a"))[0]
	before := s.ledger
	if s.ledger = s.Observe([]Fact{{ID: old.ID, Epoch: old.Epoch, Stopped: true}}); !before.Held(moved) || s.Held(moved) {
		t.Error("the new copy is not held exactly until the old one has stopped")
	}
	if changed := slices.Collect(s.ChangedNodes(before)); !slices.Equal(changed, []NodeID{"id-a", "id-b"}) {
		t.Errorf("changed nodes = %v", changed)
	}
	s.report("etl", PhaseReady).expect("etl", "a:1 b:2").report("etl", PhaseReady).expectChanges(0)
	s.after(time.Minute).expect("etl", "b:2")
}

func TestCountAllLeavesADrainItsRoomAndNoMore(t *testing.T) {
	s := newStory(t, node("a", 3)).apply(appOf("rest", workers(All, 1).withRequire("disk=ssd"))).apply(appOf("etl", workers(3, 1)))
	s.changeNode("a", drain).put(node("b", 2, "disk=ssd")).expect("etl", "a:2 b:1").expect("rest", "")
	s.expectPending("rest", "1 waits: the free room is kept for a drain", false)
	s.put(node("c", 4, "disk=ssd"))
	if s.Counts("rest", "w").Placed != 3 {
		t.Errorf("with two places to leave, rest is laid out as %q", s.layout("rest"))
	}
	s.changeNode("a", up).expectCounts("rest", GroupCounts{Desired: 5, Placed: 5})
}

func TestCountAllStartsInTheRoomOfALowerPrioritysDrain(t *testing.T) {
	s := newStory(t, node("a", 2)).apply(appOf("etl", workers(2, 1)))
	s.apply(appOf("rest", workers(All, 1).withRequire("disk=ssd")).withPriority(1))
	s.changeNode("a", drain).put(node("b", 2, "disk=ssd")).expect("rest", "b:1").expect("etl", "a:1 b:1")
}

func TestADrainTakesAColocatedMasterAlongWithACompanion(t *testing.T) {
	s := newStory(t, node("a", 2), node("b", 1)).apply(appOf("etl", workers(1, 1)).withMaster(MasterColocate))
	s.changeNode("a", drain).expect("etl", "a:M1").expectBlocker("a", "no other node has room for both etl.master and an executor")
	s.put(node("c", 2)).expect("etl", "c:M1")
}

func TestABatchRunsInWavesAndEachExecutorOnce(t *testing.T) {
	spec := appOf("job", batch(20, 1)).withMaster(MasterAny)
	s := newStory(t, node("a", 7)).apply(spec).expectPending("job", "14 wait: 1 node lacks cores", true)
	starts := map[ExecutorID]int{}
	for range 4 {
		for _, c := range slices.Concat(s.last.Steps...) {
			starts[c.ID] += one(c.Op == OpPlace)
		}
		s.report("job", PhaseDone)
	}
	for id, n := range starts {
		if n != 1 {
			t.Errorf("%s started %d times", id, n)
		}
	}
	if s.expectCounts("job", GroupCounts{Desired: 20, Done: 20}).expect("job", ""); len(starts) != 21 || !s.Finished("job") {
		t.Errorf("%d started; finished: %t", len(starts), s.Finished("job"))
	}
	next, applied, err := s.ApplyApp(spec, s.Now)
	if s.edited(next, err).expect("job", "a:M6"); !applied.Rerun || applied.Changed {
		t.Errorf("applied = %+v", applied)
	}
}

func TestWhatMayNotRunTwiceIsNeverMoved(t *testing.T) {
	s := newStory(t, node("a", 1)).apply(appOf("job", batch(1, 1)))
	s.apply(appOf("high", workers(1, 1)).withPriority(9)).expectChanges(0).edited(s.DeleteApp("high"))
	s.put(node("b", 1)).apply(appOf("job", batch(1, 1).running("v2"))).expectChanges(0)
	s.changeNode("a", drain).expectChanges(0).expectBlocker("a", "job.w.0 has restart: never, so the drain waits for it to finish")
	s.changeNode("a", down).edited(s.RemoveNode("id-a")).expectCounts("job", GroupCounts{Desired: 1, Failed: 1})
	if e, _ := s.Executor(ExecutorID{"job", "w", 0}); e.Exit.Reason != ExitLost || s.NodeName(e) != "a" {
		t.Errorf("executor = %+v on %q", e, s.NodeName(e))
	}
}
