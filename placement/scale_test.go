package placement

import (
	"errors"
	"math"
	"strings"
	"testing"
)

func TestScalingToAll(t *testing.T) {
	s := threeNodes(t, 2).apply(appOf("etl", workers(2, 1).withMinimum(2)))
	s.scale("etl", All).expect("etl", "a:2 b:2 c:2").put(node("d", 1)).expect("etl", "a:2 b:2 c:2 d:1")
	s.scale("etl", 0).expect("etl", "")

	auto := workers(1, 1)
	auto.Autoscale = &Autoscale{Max: 3, Command: []string{"depth"}}
	s.apply(appOf("auto", auto))
	for count, want := range map[Count]string{{N: All}: "has autoscale", {N: -2}: "below zero", {N: -2, Relative: true}: "below zero"} {
		if _, err := s.Scale(ScaleApp{App: "auto", Counts: map[string]Count{"": count}}, s.Now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("scaling by %+v: %v, want %q", count, err, want)
		}
	}
	s.edited(s.Scale(ScaleApp{App: "auto", Counts: map[string]Count{"": {N: -1, Relative: true}}}, s.Now)).expect("auto", "")
}

func TestTheLowerOfCountAndTotalCoresHolds(t *testing.T) {
	s := threeNodes(t, 4).apply(appOf("web", workers(5, 2).withTotal(5)))
	s.expectNothingPending("web").expectCounts("web", GroupCounts{Desired: 2, Placed: 2})
	s.edited(s.Scale(ScaleApp{App: "web", TotalMilliCores: new(int64(2 * Milli))}, s.Now))
	s.expectNothingPending("web").expectCounts("web", GroupCounts{Desired: 1, Placed: 1})

	s = newStory(t, node("a", 2)).apply(appOf("web", workers(5, 2).withTotal(6)))
	s.expectPending("web", "2 wait: 1 node lacks cores", false).expectCounts("web", GroupCounts{Desired: 3, Placed: 1})

	batch := workers(5, 2).withTotal(4)
	batch.Restart = RestartNever
	s = threeNodes(t, 4).apply(appOf("job", batch)).expectCounts("job", GroupCounts{Desired: 5, Placed: 2})
	s.expectPending("job", "3 wait: the group has 4 of its total_cores 4", true)
	s.report("job", PhaseDone).expectCounts("job", GroupCounts{Desired: 5, Placed: 2, Done: 2})
}

func TestApplyDoesNotUndoAScale(t *testing.T) {
	spec := appOf("etl", workers(2, 1))
	s := threeNodes(t, 4).apply(spec).scale("etl", 6)
	next, applied, err := s.ApplyApp(spec, s.Now)
	if err != nil || applied.Changed || applied.KeptCounts["w"] != 6 || next.Version() != s.Version() {
		t.Fatalf("applied = %+v, %v", applied, err)
	}
	s.apply(appOf("etl", workers(6, 1))).apply(spec).expectCounts("etl", GroupCounts{Desired: 2, Placed: 2})
	if a, _ := s.App("etl"); a.Version != 3 {
		t.Errorf("version = %d, want 3", a.Version)
	}
}

func TestRemoveLeavesAGapThatTheNextExecutorFills(t *testing.T) {
	s := threeNodes(t, 4).apply(appOf("etl", workers(4, 1)))
	id := ExecutorID{"etl", "w", 1}
	s.edited(s.Scale(ScaleApp{App: "etl", Remove: []ExecutorID{id, id}}, s.Now)).expectChanges(0)
	if s.scale("etl", 4).expectChanges(1); s.last.Steps[0][0].ID != id {
		t.Errorf("placed %v", s.last.Steps)
	}
}

func TestScaleRefusesAndChangesNothing(t *testing.T) {
	spec := appOf("etl", workers(2, 2))
	spec.Groups["readers"] = workers(All, 9)
	s := threeNodes(t, 4).apply(spec)
	counts := func(group string, c Count) ScaleApp { return ScaleApp{App: "etl", Counts: map[string]Count{group: c}} }
	for want, request := range map[string]ScaleApp{
		`did you mean "etl"?`:     {App: "elt"},
		`did you mean "readers"?`: counts("reader", Count{N: 1}),
		`did you mean "etl.w.0"?`: {App: "etl", Remove: []ExecutorID{{"etl", "w", 1}, {"etl", "w", 7}}},
		"several groups":          counts("", Count{N: 1}),
		"limit of 100000":         counts("w", Count{math.MaxInt, true}),
		"would go below zero":     counts("w", Count{-3, true}),
		"takes no +N":             counts("readers", Count{1, true}),
		"is a master":             {App: "etl", Remove: []ExecutorID{MasterID("etl")}},
		"less than the 2":         {App: "etl", Counts: map[string]Count{"w": {N: 1}}, TotalMilliCores: new(int64(Milli))},
	} {
		next, err := s.Scale(request, s.Now)
		kind := ErrInvalid
		if strings.HasPrefix(want, "did you mean") {
			kind = ErrNotFound
		}
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), want) || imageText(next) != imageText(s.ledger) {
			t.Errorf("%+v: %v, want %q", request, err, want)
		}
	}
}

func TestScaleInKeepsZonesEvenAndTakesTheBrokenFirst(t *testing.T) {
	s := newStory(t, node("z", 8, "zone=b"))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.put(node(name, 8, "zone=a"))
	}
	g := workers(8, 1)
	g.SpreadBy = "zone"
	s.apply(appOf("etl", g)).expect("etl", "a:1 b:1 c:1 d:1 z:4").scale("etl", 4).expect("etl", "a:1 b:1 z:2")
	s.report("etl", PhaseBroken, "etl.w.0").scale("etl", 3).expectChanges(1)
	if _, ok := s.Executor(ExecutorID{"etl", "w", 0}); ok {
		t.Error("the broken executor stayed")
	}
}
