package placement

import (
	"cmp"
	"slices"
)

// packTogether places the waiting executors of an app's pack groups as one batch, largest first.
func (p *pass) packTogether(groups []*group) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.spec.Strategy != Pack || g.spec.Count == All })
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.leastCores(), a.leastCores()) })
	for _, g := range groups {
		p.fill(g, g.need(), 0)
	}
}
