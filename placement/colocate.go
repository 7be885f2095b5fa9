package placement

// reunite finds a companion for a colocated master that has none. Moving the
// master restarts the whole app, so that comes after moving one executor.
func (p *pass) reunite(master *group) bool {
	name := master.app
	h := p.masterHost(p.app(name))
	if p.paused(h.ID) {
		return false
	}
	if p.bringWaiting(name, h.ID, false) {
		return true
	}
	if a := p.app(name); a.ended > 0 && a.live > 0 {
		return false // the end of a batch is not disturbed for colocation
	}
	for _, mover := range p.movers(p.app(name)) {
		r := p.request(p.group(name, mover.ID.Group))
		if p.usable(r, h) && p.put(r.group, mover.ID, placing{host: h, cause: CauseColocate}) {
			return true
		}
	}
	mayMove := p.app(name).once == 0
	return mayMove && p.placeMaster(master, CauseColocate) ||
		p.bringWaiting(name, h.ID, true) ||
		mayMove && p.forceMaster(master, CauseColocate)
}

// bringWaiting puts one of the app's waiting executors on its master's host.
func (p *pass) bringWaiting(name string, id NodeID, preempting bool) bool {
	for _, g := range p.waitingGroups(name) {
		r, h := p.request(g), p.host(id)
		if !p.usable(r, h) {
			continue
		}
		var others []tenant
		if preempting {
			others = p.expendable(h, below(g.priority), nil)
		}
		victims, ok := h.victims(others, func(h *host) bool { return h.admits(r.demand) })
		if ok && p.attempt(func() bool {
			return p.evictAll(victims, CausePreempted) &&
				(!preempting || p.relieveQueue(g, p.record(p.now(g).nextID()), g.leastCores())) && p.join(r, h)
		}) {
			return true
		}
	}
	return false
}
