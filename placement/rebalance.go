package placement

import (
	"cmp"
	"slices"
)

func (s ledger) Rebalance(app string, maxMoves int, c Conditions) ([]Step, error) {
	names := keysOf(s.apps)
	if app != "" {
		if _, err := s.FindApp(app); err != nil {
			return nil, err
		}
		names = []string{app}
	}
	if maxMoves < 0 {
		return nil, invalid("the limit on moves cannot be below zero")
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(s.app(a).turn, s.app(b).turn) })
	b := balancer{newPass(s, c, new(labelCache)), maxMoves, map[ExecutorID]bool{}, map[NodeID]bool{}}
	packed := map[*rules]bool{}
	for _, name := range names {
		for g := range s.app(name).executorGroups() {
			switch g.spec.Strategy {
			case Spread:
				b.even(g)
			case Consolidate:
				b.vacate(map[*rules]bool{g.rules: true}, false)
			case Pack:
				packed[g.rules] = true
			}
		}
	}
	b.vacate(packed, true)
	return b.steps(), nil
}

type balancer struct {
	*pass
	maxMoves int
	moved    map[ExecutorID]bool
	filled   map[NodeID]bool // hosts that took executors in order to free another
}

func (b balancer) allows(moves int) bool {
	return b.maxMoves == 0 || len(b.changes)+moves <= b.maxMoves
}

// An outdated copy stays, since a move would update it out of turn.
func (b balancer) movable(r *record) bool {
	return !b.moved[r.ID] && !r.runsOnce() && !r.outdated && r.standing == onOpenNode && !b.lastCompanion(r) && !b.paused(r.Node)
}

func (b balancer) moveTo(g *group, r *record, to candidate) bool {
	site := placing{host: to.host, devices: to.devices, cause: CauseRebalance}
	if g.spec.TotalMilliCores > 0 {
		site.mostCores = r.Size.MilliCores
	}
	return b.put(g, r.ID, site)
}

// receives reports whether a host is a fair exchange for a copy's own.
func (b balancer) receives(search request, r *record, h *host) bool {
	return h.ID != r.Node && search.reach.ring(h) <= search.reach.ring(b.host(r.Node)) && h.freeCores() >= r.Size.MilliCores
}

// vacate takes the groups off one host after another, the least used first. If
// wholly is set, only hosts that end up empty are worth it.
func (b balancer) vacate(groups map[*rules]bool, wholly bool) {
	ours := func(h *host) []tenant {
		return slices.DeleteFunc(slices.Collect(h.tenants()), func(t tenant) bool { return !groups[t.rules] })
	}
	var sources []candidate
	seen := map[NodeID]bool{}
	for r := range groups {
		for id := range b.group(r.app, r.name).perNode.All() {
			if h := b.host(id); !seen[id] {
				seen[id] = true
				sources = append(sources, candidate{host: h, rank: [4]int64{int64(len(ours(h))), h.used.MilliCores}})
			}
		}
	}
	slices.SortFunc(sources, byRank)
	clear(b.filled)
	for _, from := range sources {
		h := b.host(from.ID)
		leaving := ours(h)
		if b.filled[h.ID] || !b.allows(len(leaving)) || wholly && len(leaving) < h.executors+h.masters {
			continue
		}
		slices.SortStableFunc(leaving, func(x, y tenant) int { return cmp.Compare(y.Size.MilliCores, x.Size.MilliCores) })
		made := len(b.changes)
		if b.attempt(func() bool { return every(leaving, func(t tenant) bool { return b.tuck(t, wholly) }) }) {
			for _, c := range b.changes[made:] {
				b.filled[c.Node] = true
			}
		}
	}
}

// tuck moves an executor to a host that is in use already: by anyone if wholly is set, else by its group.
func (b balancer) tuck(t tenant, wholly bool) bool {
	if !b.movable(t.record) {
		return false
	}
	search := b.request(b.group(t.ID.App, t.ID.Group))
	search.leaving = t.record
	label := search.spec.SpreadBy
	to, ok := b.chooser(search, 1, func(h *host) bool {
		inUse := wholly && !h.empty() || h.count(t.rules) > 0
		return inUse && domainOf(h, label) == domainOf(b.host(t.Node), label) && b.receives(search, t.record, h)
	}).best()
	return ok && b.moveTo(search.group, t.record, to)
}
