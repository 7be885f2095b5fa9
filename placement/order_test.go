package placement

import "testing"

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
