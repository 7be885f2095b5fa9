package placement

import (
	"cmp"
	"fmt"
	"slices"

	"covey/placement/internal/binpack"
)

// A larger batch is placed group by group, since its search would get nowhere within the bound on work.
const maxBatchExecutors = 5_000

// packTogether places the waiting executors of an app's pack groups as one
// batch. Groups with rules that tie executors to each other go first, hardest first.
func (p *pass) packTogether(groups []*group) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.spec.Strategy != Pack || g.spec.Count == All })
	if len(groups) < 2 {
		return
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(one(a.current.takesAll())-one(b.current.takesAll()), largerFirst(a, b))
	})
	executors := 0
	for _, g := range groups {
		executors += p.affordable(g)
	}
	var batch []*group
	for _, g := range groups {
		switch {
		case g.independent() && executors <= maxBatchExecutors:
			batch = append(batch, g)
		case !g.current.takesAll():
			p.fill(g, g.need(), 0)
		}
	}
	p.packBatch(batch)
}

// independent reports whether only labels and amounts decide where each executor may go.
func (g *group) independent() bool {
	t := g.current
	return !t.takesAll() && !t.hasFixedPort() && t.Size.MilliGPUs == 0 && g.maxPerNode == 0 && g.spec.Near == nil && g.spec.SpreadBy == ""
}

func (p *pass) packBatch(groups []*group) {
	var (
		owners  []*group
		customs []string
		classes = map[string]*demand{} // groups with the same rules, at the least size of any
		classOf = map[*group]*demand{}
	)
	for _, g := range groups {
		d, key := p.demandOf(g), fmt.Sprintf("%q %q", g.require, g.avoid)
		owners = append(owners, slices.Repeat([]*group{g}, p.affordable(g))...)
		customs = append(customs, sortedKeys(d.size.Custom)...)
		class := cmp.Or(classes[key], d)
		class.size = Resources{MilliCores: min(class.size.MilliCores, d.size.MilliCores), MemoryMiB: min(class.size.MemoryMiB, d.size.MemoryMiB)}
		classes[key], classOf[g] = class, class
	}
	slices.Sort(customs)
	if customs = slices.Compact(customs); len(owners) == 0 || len(customs) > maxCustomResources {
		return
	}
	hosts := p.hostsForBatch(classes, len(owners))
	allowed := map[*demand][]bool{}
	for _, class := range classes {
		for _, h := range hosts {
			allowed[class] = append(allowed[class], h.admits(class))
		}
	}
	bins := make([]binpack.Bin, len(hosts))
	for i, h := range hosts {
		bins[i] = binpack.Bin{Room: h.Capacity.plus(h.used, -1).vector(customs), InUse: !h.empty()}
	}
	items := make([]binpack.Item, len(owners))
	for i, g := range owners {
		items[i] = binpack.Item{Size: g.current.Size.vector(customs), Allowed: allowed[classOf[g]]}
	}
	for i, bin := range binpack.Pack(items, bins) {
		if bin != binpack.Unpacked {
			p.putNext(owners[i], placing{host: hosts[bin]})
		}
	}
}

// hostsForBatch returns, for each class, enough hosts in use and enough empty ones to give every executor its own.
func (p *pass) hostsForBatch(classes map[string]*demand, executors int) (hosts []*host) {
	taken := map[NodeID]bool{}
	for _, class := range classes {
		var found [2]int
		for h := range p.roomiest(class.size.MilliCores) {
			if kind := one(h.empty()); found[kind] < executors+packingSample && h.admits(class) && !p.paused(h.ID) {
				if found[kind]++; !taken[h.ID] {
					taken[h.ID], hosts = true, append(hosts, h)
				}
			}
		}
	}
	// Nodes with GPUs come last, to keep them for those who need them.
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Or(a.gpuCount()-b.gpuCount(), byName(a, b)) })
	return hosts
}

func (r Resources) vector(customs []string) []int64 {
	amounts := []int64{r.MilliCores, r.MemoryMiB}
	for _, name := range customs {
		amounts = append(amounts, r.Custom[name])
	}
	return amounts
}
