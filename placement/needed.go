package placement

import (
	"maps"
	"sort"
	"strconv"
)

func (s ledger) NodesNeeded(shape Node, atMost int, c Conditions) int {
	if atMost <= 0 || s.unplaced() == 0 {
		return 0
	}
	c.Now = c.Now.Add(2 * maxDuration)
	c.Paused, c.Hesitant = nil, false // a silent node returns, or is soon down
	base := s.withoutDeadlines()
	unplacedWith := func(nodes int) int {
		next := (&planner{unpaced: true}).Plan(base.withNodes(shape, nodes), c).Next
		return next.unplaced()
	}
	least := unplacedWith(atMost)
	if unplacedWith(0) <= least {
		return 0
	}
	return 1 + sort.Search(atMost-1, func(i int) bool { return unplacedWith(i+1) <= least })
}

// unplaced counts the masters and executors that a count asks for and that have no place, or must leave theirs.
func (s *ledger) unplaced() (n int) {
	for name := range s.unsettled.Values() {
		a := s.app(name)
		counts := false
		for g := range a.executorGroups() {
			if g.spec.Count != All {
				n, counts = n+g.need()+g.draining.Len(), true
			}
		}
		if master := a.group(MasterGroup); master != nil && counts && !a.finished() {
			n += master.need() + master.draining.Len()
		}
	}
	return n
}

// withoutDeadlines keeps a look past every near timer from ending the drains too.
func (s ledger) withoutDeadlines() ledger {
	e := s.edit()
	for h := range s.hosts.Values() {
		if h.Drain != nil {
			n := *h.Node
			n.Drain = &Drain{}
			e.putNode(n)
		}
	}
	return e.snapshot()
}

func (s ledger) withNodes(shape Node, count int) ledger {
	e := s.edit()
	for i := range count {
		n := shape.normal()
		n.Name = "~new-" + strconv.Itoa(i) // no real node can have this name
		n.ID, n.Down, n.Drain = NodeID(n.Name), false, nil
		n.Labels = map[string]string{}
		maps.Copy(n.Labels, shape.Labels)
		n.Labels[LabelNode] = n.Name
		e.putNode(n)
	}
	return e.snapshot()
}
