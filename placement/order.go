package placement

import (
	"cmp"
	"slices"
)

// A group that this many nodes suit is not short of choice, so the count stops there.
const ampleHosts = 64

// greed grades how much a group takes from those placed after it: a fixed
// amount, the rest of some nodes, or all that there is.
func (g *group) greed() int {
	if g.boundless() {
		return 2
	}
	return one(g.current.takesAll())
}

// boundless reports whether the group asks for as many as fit.
func (g *group) boundless() bool { return g.spec.Count == All && g.spec.TotalMilliCores == 0 }

// greedAtStart is greed while only the min_count is placed.
func (g *group) greedAtStart() int { return one(g.current.takesAll()) + one(g.current.AllCores) }

// hardestFirst sorts an app's groups so that none takes what only another can
// use: the greedy last, and before that by fewest suitable nodes, then by size.
func (s *ledger) hardestFirst(groups []*group, greed func(*group) int) {
	if len(groups) < 2 {
		return
	}
	choice := make(map[*group]int, len(groups))
	for _, g := range groups {
		choice[g] = s.suitableHosts(g)
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(greed(a)-greed(b), choice[a]-choice[b], one(b.choosy())-one(a.choosy()), largerFirst(a, b))
	})
}

func largerFirst(a, b *group) int {
	x, y := a.current.Size, b.current.Size
	return cmp.Or(cmp.Compare(y.MilliGPUs, x.MilliGPUs), cmp.Compare(y.MilliCores, x.MilliCores), cmp.Compare(y.MemoryMiB, x.MemoryMiB))
}

// choosy reports whether more than cores and memory decide where the group may go.
func (g *group) choosy() bool {
	return len(g.require) > 0 || g.spec.Near != nil || g.current.Size.MilliGPUs > 0 || len(g.current.Size.Custom) > 0
}

// suitableHosts counts, up to ampleHosts, the nodes that could take the group if they were empty.
func (s *ledger) suitableHosts(g *group) (n int) {
	d := s.demandOf(g)
	for h := range s.hosts.Values() {
		if n += one(h.suits(d)); n == ampleHosts {
			break
		}
	}
	return n
}
