package placement

import "slices"

// overdue reports whether the drain of a copy's node has reached its deadline, and notes when it will.
func (p *pass) overdue(r *record) bool {
	deadline := p.host(r.Node).Drain.Deadline
	if deadline.After(p.Now) {
		p.wait.wakeAt(deadline)
	}
	return !deadline.IsZero() && !deadline.After(p.Now)
}

// drain moves a group's executors off draining nodes, MaxParallel at a time and only to a place that is theirs.
func (p *pass) drain(g *group) {
	g = p.now(g)
	nowhere := false
	for _, r := range g.recordsIn(g.draining) {
		overdue := p.overdue(r)
		inTurn := p.unpaced || p.now(g).arriving < g.spec.MaxParallel || r.Phase == PhaseBroken
		if !overdue && (!inTurn || r.runsOnce() || p.lastCompanion(r)) {
			continue
		}
		if !nowhere && !r.runsOnce() {
			var moved bool
			if moved, nowhere = p.move(g, r, CauseDrain); moved {
				continue
			}
		}
		if overdue || p.now(g).canSpareOne() {
			p.evict(r, CauseDrain)
		}
	}
}

// canSpareOne reports whether the group asks only for as many as fit, and has
// more than it needs. Such a group fills every place, so a drain cannot wait for one.
func (g *group) canSpareOne() bool {
	return g.boundless() && g.live > max(1, g.spec.MinCount)
}

// move gives a running copy a place on another node. nowhere means that no node has room for any of the group.
func (p *pass) move(g *group, r *record, cause Cause) (moved, nowhere bool) {
	search := p.request(g)
	search.leaving = r
	site, ok := p.destination(search)
	site.cause = cause
	p.wait.onOpening = true
	return ok && p.put(g, r.ID, site), !ok
}

// update replaces outdated executors while fewer than MaxParallel current ones
// are short of ready. Those that serve nobody are replaced at once.
func (p *pass) update(g *group) {
	if g = p.frozen(g); g.stale.Len() == 0 {
		return
	}
	nowhere := false
	replace := func(index int) {
		r := p.now(g).record(index)
		if r == nil || !r.outdated || r.standing != onOpenNode || p.paused(r.Node) || p.replaceInPlace(g, r) {
			return
		}
		p.wait.onOpening = true
		if !nowhere && p.updateElsewhere(g, r, &nowhere) {
			return
		}
		if g.spec.Count == All {
			p.replaceSeveral(g, r)
		}
	}
	for index := range g.failing.All() {
		replace(index)
	}
	// A copy that is still starting is the least loss, so those go first.
	for _, ready := range []bool{false, true} {
		if !ready && g.ready+g.starting == g.live {
			continue
		}
		for index := range g.stale.All() {
			if p.now(g).starting >= g.spec.MaxParallel {
				return
			}
			if (g.record(index).Phase == PhaseReady) == ready {
				replace(index)
			}
		}
	}
}

func (p *pass) replaceInPlace(g *group, r *record) bool {
	g, h := p.now(g), p.host(r.Node)
	if !h.without(tenant{r, g.rules}).admits(p.demandOf(g)) {
		return false
	}
	site := placing{host: h, cause: CauseUpdate}
	if g.current.AllCores && r.made.AllCores && g.spec.TotalMilliCores > 0 {
		site.mostCores = max(r.Size.MilliCores, g.leastCores()) // keep the deal as it was
	}
	return p.put(g, r.ID, site)
}

// updateElsewhere moves an outdated copy. A master's last companion leaves only if the master finds another.
func (p *pass) updateElsewhere(g *group, r *record, nowhere *bool) bool {
	last := p.lastCompanion(r)
	return p.attempt(func() (moved bool) {
		moved, *nowhere = p.move(g, r, CauseUpdate)
		if moved && last {
			p.wait.onAnyChange = true
			return p.reunite(p.group(g.app, MasterGroup))
		}
		return moved
	})
}

// replaceSeveral updates a group under count: all, which leaves no free room:
// as many outdated copies go as one new copy needs.
func (p *pass) replaceSeveral(g *group, r *record) bool {
	g, h := p.frozen(g), p.host(r.Node)
	d := p.demandOf(g)
	siblings := slices.DeleteFunc(slices.Collect(h.tenants()), func(t tenant) bool { return t.rules != g.rules || !t.outdated || t.record == r })
	victims, ok := h.without(tenant{r, g.rules}).victims(siblings, func(h *host) bool { return h.admits(d) })
	return ok && p.attempt(func() bool {
		p.evictAll(victims, CauseUpdate)
		for index := range g.stale.All() {
			if p.coresAllowed(p.now(g), r) >= d.size.MilliCores {
				break
			}
			if other := p.now(g).record(index); other != nil && other != r && !p.lastCompanion(other) {
				p.evict(other, CauseUpdate)
			}
		}
		return p.replaceInPlace(g, r)
	})
}
