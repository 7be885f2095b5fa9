package placement

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestGreedyGroupsGoLast(t *testing.T) {
	for _, greedy := range []GroupSpec{workers(All, 1), wholeNodes(All), wholeNodes(3)} {
		s := threeNodes(t, 10).apply(AppSpec{Name: "app", Groups: groups{"a": greedy, "z": workers(2, 1)}})
		s.expectCores("app", "z", "a:1 b:1").expectCores("app", "a", "a:9 b:9 c:10")
	}
	s := threeNodes(t, 4).apply(mastered(MasterColocate, groups{"a": wholeNodes(All), "z": workers(2, 1)}))
	s.expectCores("app", "z", "a:1 b:1").expectCores("app", "a", "a:2 b:3 c:4")
	s = newStory(t, node("a", 4)).apply(AppSpec{Name: "app", Groups: groups{"a": workers(All, 1), "z": workers(All, 1)}})
	s.expectCores("app", "a", "a:3").expectCores("app", "z", "a:1")
}

func TestTheMostConstrainedGroupGoesFirst(t *testing.T) {
	for name, g := range map[string]groups{
		"require":          {"a": workers(4, 1), "z": workers(4, 1).withRequire("disk=ssd")},
		"gangs":            {"a": workers(4, 1).withMinimum(4), "z": workers(4, 1).withMinimum(4).withRequire("disk=ssd")},
		"narrower require": {"a": workers(4, 1).withRequire("disk"), "z": workers(4, 1).withRequire("disk=ssd")},
		"size":             {"a": workers(4, 1), "z": workers(1, 4)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, node("a", 4, "disk=ssd"), node("b", 4, "disk=hdd")).apply(AppSpec{Name: "app", Groups: g})
			s.expectCores("app", "z", "a:4").expectCores("app", "a", "b:4")
		})
	}
}

func TestAMasterKeepsOffTheRoomThatItsExecutorsNeed(t *testing.T) {
	for name, c := range map[string]struct {
		where  MasterPlacement
		group  GroupSpec
		layout string
	}{
		"the only label":   {MasterDedicated, workers(1, 1).withRequire("ssd"), "a:1 b:M"},
		"the only size":    {MasterAny, workers(1, 8), "a:1 b:M"},
		"as many as fit":   {MasterAny, workers(All, 8), "a:1 b:M"},
		"a minimum of one": {MasterAny, workers(1, 8).withMinimum(1), "a:1 b:M"},
		"a minimum of two": {MasterAny, workers(2, 4).withMinimum(2), "a:2 b:M"},
		"the second place": {MasterAny, workers(2, 4), "a:2 b:M"},
		"room for both":    {MasterAny, workers(1, 7), "a:M1"},
		"no place anyway":  {MasterAny, workers(1, 9), "a:M"},
	} {
		t.Run(name, func(t *testing.T) {
			newStory(t, node("a", 8, "ssd=true"), node("b", 3)).apply(mastered(c.where, groups{"w": c.group})).expect("app", c.layout)
		})
	}
	big := mastered(MasterAny, groups{"w": workers(1, 8)})
	newStory(t, node("a", 8)).apply(big).expect("app", "a:M")

	head := node("a", 8)
	head.Head = true
	newStory(t, head, node("b", 3)).apply(big).expect("app", "a:1 b:M")
	newStory(t, head, node("b", 3)).apply(mastered(MasterAny, groups{"w": workers(2, 4)})).expect("app", "a:M1")

	for _, low := range []int{2, All} {
		s := newStory(t, node("a", 8), node("b", 3)).apply(appOf("low", workers(low, 1)))
		s.apply(big.withPriority(1)).expect("app", "a:1 b:M")
	}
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
		s.edited(s.PutQueue(Queue{Name: DefaultQueue, MaxMilliCores: 15 * Milli})).apply(appOf("low", workers(All, 1)))
		s.apply(high).expectCores("high", "w", "a:4 b:4 c:4").expectCounts("low", GroupCounts{Desired: 3, Placed: 3})
	})
	t.Run("not what near will open", func(t *testing.T) {
		near := twelve
		near.Near = &Near{Nodes: []string{"a"}}
		s := newStory(t, node("a", 12)).apply(appOf("low", workers(12, 1))).put(node("b", 12))
		s.apply(appOf("high", near).withPriority(2)).expectChanges(0).after(time.Minute).expectCores("high", "w", "b:12")
	})
}

func TestEnvCannotSetWhatCoveySets(t *testing.T) {
	for name, refused := range map[string]bool{
		"COVEY_APP": true, "COVEY_PORT_WEB_UI": true, "COVEY_MASTER_HOST": true, "COVEY_MASTER_PORT_RPC": true,
		"COVEY_ADDR": false, "COVEY_PORT_OTHER": false, "CUDA_VISIBLE_DEVICES": false,
	} {
		g := workers(1, 1)
		g.Env, g.Ports = map[string]string{name: "x"}, []Port{{Name: "web-ui"}}
		spec := mastered(MasterAny, groups{"w": g})
		spec.Master.Ports = []Port{{Name: "rpc"}}
		err := spec.Validate()
		var fault *SpecError
		if (err != nil) != refused || refused && (!errors.As(err, &fault) || !slices.Equal(fault.Path, []string{"executors", "w", "env", name})) {
			t.Errorf("env %s: %v, want refused %t", name, err, refused)
		}
	}
}

func TestANodeDoesNotLackAForbiddenLabel(t *testing.T) {
	for _, selector := range []string{"!disk", "disk!=ssd", "disk notin (ssd)"} {
		s := newStory(t, node("a", 1, "disk=ssd")).apply(appOf("etl", workers(1, 1).withRequire(selector)))
		s.expectPending("etl", "1 waits: 1 node is ruled out by "+selector, false)
	}
}
