package placement

import (
	"testing"
	"time"
)

func TestPreemption(t *testing.T) {
	s := newStory(t, node("a", 4)).apply(appOf("low", workers(3, 1)).withMaster(MasterAny))
	s.apply(appOf("too-big", workers(1, 4)).withPriority(5)).expectChanges(0)
	s.apply(appOf("equal", workers(1, 1))).expectChanges(0)
	s.apply(appOf("high", workers(1, 2)).withPriority(1)).expect("high", "a:1").expect("low", "a:M1")
	if steps := s.last.Steps; len(steps) != 1 || len(steps[0]) != 3 {
		t.Errorf("victims and successor are not one step: %v", steps)
	}
	if s.last.Unfinished {
		t.Error("a pass that undid nothing asks for another")
	}
	s.edited(s.DeleteApp("high")).expect("low", "a:M3").expect("equal", "")
}

func TestAQueueCapsItsAppsAndPriorityHoldsWithinIt(t *testing.T) {
	s := newStory(t, node("a", 16))
	s.edited(s.PutQueue(Queue{Name: defaultQueue, MaxMilliCores: 4 * Milli}))
	s.apply(appOf("low", workers(6, 1))).expectPending("low", "2 wait: queue default has 4 of its 4 cores in use", false)
	s.apply(appOf("high", workers(1, 3)).withPriority(1)).expect("high", "a:1").expect("low", "a:1")
	s.edited(s.DeleteQueue(defaultQueue)).expect("low", "a:6")
}

func TestAHigherPriorityWinsItsTotalCores(t *testing.T) {
	twelve := wholeNodes(All).withTotal(12)
	packed := twelve
	packed.Strategy = Consolidate
	for name, c := range map[string]struct {
		low, high   GroupSpec
		cores, left string
	}{
		"evenly":          {workers(All, 1), twelve, "a:4 b:4 c:4", "a:6 b:6 c:6"},
		"consolidated":    {workers(All, 1), packed, "a:10 b:2", "b:8 c:10"},
		"free room first": {workers(27, 1), twelve, "a:4 b:4 c:4", "a:6 b:6 c:6"},
		"free room only":  {workers(18, 1), twelve, "a:4 b:4 c:4", "a:6 b:6 c:6"},
		"fewest victims":  {workers(3, 10), twelve, "a:10 b:2", "c:10"},
		"under a count":   {workers(All, 1), wholeNodes(2).withTotal(12), "a:6 b:6", "a:4 b:4 c:10"},
		"with a minimum":  {workers(All, 1), packed.withMinimum(3), "a:10 b:1 c:1", "b:9 c:9"},
		"all there is":    {workers(All, 1), wholeNodes(All).withTotal(40), "a:10 b:10 c:10", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := threeNodes(t, 10).apply(appOf("low", c.low)).apply(appOf("high", c.high).withPriority(2))
			s.expectCores("high", "w", c.cores).expectCores("low", "w", c.left).expectNothingPending("high")
		})
	}
	high := appOf("high", twelve).withPriority(2)
	t.Run("from the lowest priority", func(t *testing.T) {
		s := threeNodes(t, 10).apply(appOf("middle", workers(1, 10)).withPriority(1)).apply(appOf("low", workers(All, 1)))
		s.apply(high).expectCores("high", "w", "b:6 c:6").expect("middle", "a:1")
	})
	t.Run("beside a colocated master", func(t *testing.T) {
		s := newStory(t, node("a", 16)).apply(appOf("low", workers(All, 1)))
		s.apply(mastered(MasterColocate, groups{"w": twelve}).withPriority(2)).expectCores("app", "w", "a:12").expect("low", "a:3")
	})
	t.Run("under its queue's cap", func(t *testing.T) {
		s := threeNodes(t, 10)
		s.edited(s.PutQueue(Queue{Name: defaultQueue, MaxMilliCores: 15 * Milli})).apply(appOf("low", workers(All, 1)))
		s.apply(high).expectCores("high", "w", "a:4 b:4 c:4").expectCounts("low", GroupCounts{Desired: 3, Placed: 3})
	})
	t.Run("not what near will open", func(t *testing.T) {
		near := twelve
		near.Near = &Near{Nodes: []string{"a"}}
		s := newStory(t, node("a", 12)).apply(appOf("low", workers(12, 1))).put(node("b", 12))
		s.apply(appOf("high", near).withPriority(2)).expectChanges(0).after(time.Minute).expectCores("high", "w", "b:12")
	})
}
