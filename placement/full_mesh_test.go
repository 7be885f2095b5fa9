package placement

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func (g GroupSpec) withTotal(cores int64) GroupSpec {
	g.TotalMilliCores = cores * Milli
	return g
}

func (g GroupSpec) withRequire(selector string) GroupSpec {
	g.Require = Selector{selector}
	return g
}

func (g GroupSpec) withMinimum(n int) GroupSpec {
	g.MinCount = n
	return g
}

func wholeNodes(count int) GroupSpec {
	return GroupSpec{Count: count, Template: Template{AllCores: true}}
}

type groups = map[string]GroupSpec

// mastered has a master of one core.
func mastered(where MasterPlacement, g groups) AppSpec {
	spec := AppSpec{Name: "app", Groups: g}.withMaster(where)
	spec.Master.Size.MilliCores = Milli
	return spec
}

// expectCores takes the cores of a group on each node, as in "a:3 b:4".
func (s *story) expectCores(app, group, want string) *story {
	s.Helper()
	cores := map[string]int64{}
	for e := range s.Executors(app) {
		if e.ID.Group == group && !s.host(e.Node).Down {
			cores[s.NodeName(e)] += e.Size.MilliCores
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(cores)) {
		parts = append(parts, name+":"+milliText(cores[name]))
	}
	if got := strings.Join(parts, " "); got != want {
		s.Fatalf("%s.%s has cores %q, want %q; pending: %v", app, group, got, want, s.Pending(app, s.Conditions))
	}
	return s
}

func (s *story) expectNothingPending(app string) *story {
	s.Helper()
	if pending := s.Pending(app, s.Conditions); len(pending) > 0 {
		s.Fatalf("pending = %+v, want none", pending)
	}
	return s
}

func TestAColocatedMasterReturnsInAFullMesh(t *testing.T) {
	allMemory := workers(All, 1)
	allMemory.AllMemory = true
	for name, c := range map[string]struct {
		groups groups
		cores  string
	}{
		"total cores":    {groups{"w": wholeNodes(All).withTotal(12)}, "b:3 c:4"},
		"all of all":     {groups{"w": wholeNodes(All)}, "b:3 c:4"},
		"three of all":   {groups{"w": wholeNodes(3)}, "b:3 c:4"},
		"all memory":     {groups{"w": allMemory}, "b:1 c:1"},
		"a second group": {groups{"w": workers(1, 3), "z": workers(2, 4)}, "b:3"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := mastered(MasterColocate, c.groups)
			s := threeNodes(t, 4).apply(spec).expect("app", "a:M1 b:1 c:1")
			s.edited(s.RemoveNode("id-a")).expect("app", "b:M1 c:1").expectCores("app", "w", c.cores)
			s = threeNodes(t, 4).apply(spec).changeNode("a", down).expectCores("app", MasterGroup, "b:1")
			s.expectCores("app", "w", c.cores)
		})
	}
}

func TestAColocatedMasterShrinksTheOnlyExecutorLeft(t *testing.T) {
	s := newStory(t, node("a", 4, "disk=ssd"), node("b", 4))
	s.apply(mastered(MasterColocate, groups{"w": workers(1, 3).withRequire("disk=ssd"), "z": wholeNodes(1)})).expect("app", "a:M1 b:1")
	s.edited(s.RemoveNode("id-a")).expect("app", "b:M1").expectCores("app", "z", "b:3")
}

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
