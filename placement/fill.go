package placement

// request is a group's search for hosts.
type request struct {
	*group // as it was when the search began
	demand *demand
	reach  reach
	// leaving is the copy that is to move, if one is.
	leaving *record
	// first is a host that must get the first executor, if one must.
	first *host
}

func (p *pass) request(g *group) request {
	g = p.now(g)
	return request{group: g, demand: p.demandOf(g), reach: p.reachOf(g, p.Now)}
}

// usable reports whether the request may have the host now, room aside.
func (p *pass) usable(r request, h *host) bool { return r.reach.allows(h) && !p.paused(h.ID) }

// fill places up to want executors, nearest ring first, and may preempt for the first firm of them.
func (p *pass) fill(g *group, want, firm int) {
	if g.spec.Count == All && p.draining.Len() > 0 {
		p.fillBesideDrains(g, want, firm)
	} else {
		p.fillAnywhere(g, want, firm)
	}
}

func (p *pass) fillAnywhere(g *group, want, firm int) {
	if want <= 0 {
		return
	}
	r, promised := p.request(g), 0
	placed, later := p.winTotal(r, want)
	if later && !p.starting {
		firm = 0
	}
	for ring := onNearNode; ring <= r.reach.limit && placed+promised < want; ring++ {
		placed += p.fillRing(r, ring, want-placed-promised)
		if left := min(want-placed-promised, p.now(g).need()); left > 0 && p.Hesitant && (ring < r.reach.limit || p.outranksAny(g.priority)) {
			promised += p.promise(r, left, func(h *host) bool { return r.reach.ring(h) == ring && p.paused(h.ID) })
		}
	}
	if left := min(firm-placed-promised, p.now(g).need()); left > 0 && p.outranksAny(g.priority) {
		if !r.reach.widensAt.IsZero() {
			left -= p.promise(r, left, func(h *host) bool { return !r.reach.allows(h) })
		}
		placed += p.preempt(r, left)
	}
	if placed < want {
		p.wait.demands = append(p.wait.demands, r.demand)
		// A lost copy's own cores count towards its place under the cap, which a line cannot know.
		p.wait.onOpening = p.wait.onOpening || p.now(g).lost.Len() > 0 && p.queue(g.queue).MaxMilliCores > 0
	}
}

// promise counts, up to most, the executors that fit on hosts which a little waiting will open.
func (p *pass) promise(r request, most int, later func(*host) bool) (n int) {
	for h := range p.roomiest(r.demand.size.MilliCores) {
		if later(h) {
			if n += h.holds(r.demand, most-n); n == most {
				break
			}
		}
	}
	p.wait.onAnyChange = p.wait.onAnyChange || n > 0
	return n
}

// affordable is how many more copies the group's and the queue's caps allow.
func (p *pass) affordable(g *group) int {
	g = p.now(g)
	if g.need() == 0 || p.coresAllowed(g, g.record(g.nextID().Index)) < g.leastCores() {
		return 0
	}
	return int(min(int64(g.need()), p.queueAllows(g)/g.leastCores()))
}

// fillRing places up to want executors in free room of one ring.
func (p *pass) fillRing(r request, in ring, want int) (placed int) {
	if want = min(want, p.affordable(r.group)); want == 0 {
		return 0
	}
	accept := func(h *host) bool { return r.reach.ring(h) == in }
	if r.current.AllCores {
		return p.deal(r, want, accept)
	}
	hosts := p.chooser(r, want, accept)
	for placed < want {
		if hosts.overreaches(want - placed) {
			hosts = p.chooser(r, want-placed, accept)
		}
		best, ok := hosts.best()
		if !ok || !p.putNext(r.group, placing{host: best.host, devices: best.devices}) {
			break
		}
		placed++
		hosts.took(p.host(best.ID))
	}
	return placed
}

// destination returns the host that the strategy picks for one copy that moves.
func (p *pass) destination(r request) (placing, bool) {
	for ring := onNearNode; ring <= r.reach.limit; ring++ {
		hosts := p.chooser(r, 1, func(h *host) bool { return r.reach.ring(h) == ring && h.ID != r.leaving.Node })
		if best, ok := hosts.best(); ok {
			return placing{host: best.host, devices: best.devices}, true
		}
	}
	return placing{}, false
}
