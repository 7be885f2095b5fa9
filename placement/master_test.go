package placement

import (
	"fmt"
	"testing"
)

func TestMastersPreferHeadsThenSpread(t *testing.T) {
	s := threeNodes(t, 4).changeNode("c", func(n *Node) { n.Head, n.MastersOnly, n.Capacity.MilliCores = true, true, Milli })
	for i, want := range []string{"c:M", "a:M", "b:M"} {
		name := fmt.Sprint("app", i)
		s.apply(appOf(name, workers(0, 1)).withMaster(MasterAny)).expect(name, want)
	}
	threeNodes(t, 2).apply(appOf("etl", workers(5, 1)).withMaster(MasterDedicated)).expect("etl", "a:M b:2 c:2")
}

func TestColocationHolds(t *testing.T) {
	s := threeNodes(t, 4).apply(appOf("etl", workers(5, 2)).withMaster(MasterColocate)).expect("etl", "a:M1 b:2 c:2")
	s.scale("etl", 1).expect("etl", "a:M1")
	s.scale("etl", 0).expect("etl", "a:M")
	s.scale("etl", 5).expect("etl", "a:M1 b:2 c:2")
	s.changeNode("a", down).expect("etl", "a:1 b:M1 c:2") // a full mesh: the master displaces its own
	s.changeNode("a", up).scale("etl", 0).expect("etl", "b:M")

	filler := workers(3, 1)
	filler.Near = &Near{Nodes: []string{"b"}}
	s.apply(appOf("filler", filler)).scale("etl", 1).expect("etl", "a:M1")
}

func TestRemovingTheCompanionMovesAnExecutorAndNotTheMaster(t *testing.T) {
	s := threeNodes(t, 4).apply(appOf("etl", workers(2, 1)).withMaster(MasterColocate)).expect("etl", "a:M1 b:1")
	s.edited(s.Scale(ScaleApp{App: "etl", Remove: []ExecutorID{{"etl", "w", 0}}}, s.Now)).expect("etl", "a:M1")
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
