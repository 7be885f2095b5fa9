package placement

import "slices"

// forceMaster evicts for a master that has no free room: lower priorities if that is enough, else its own executors too.
func (p *pass) forceMaster(g *group, cause Cause) bool {
	ranks := p.outranksAny(g.priority)
	displaces := p.app(g.app).live > 0 && cause == ""
	if !ranks && !displaces {
		return false
	}
	r, ways := p.request(g), p.seatings(g)
	if slices.ContainsFunc(ways, func(way seating) bool { return p.opensSoon(r, way) }) {
		p.wait.onAnyChange = true
		return false
	}
	claims := p.claims(g.app)
	try := func(may func(tenant) bool) bool {
		return slices.ContainsFunc(ways, func(way seating) bool { return p.evictFor(r, way, claims, may, cause) })
	}
	return ranks && try(below(g.priority)) ||
		displaces && try(func(t tenant) bool { return t.rules.priority < g.priority || t.ID.App == g.app })
}

// opensSoon reports whether free room for the master needs only a timer, or a silent node's return.
func (p *pass) opensSoon(r request, way seating) bool {
	if r.reach.widensAt.IsZero() && !p.Hesitant {
		return false
	}
	fits := way.fits(r)
	for h := range p.roomiest(r.demand.size.MilliCores) {
		if !p.usable(r, h) && fits(h) {
			return true
		}
	}
	return false
}

func (p *pass) evictFor(r request, way seating, claims []claim, may func(tenant) bool, cause Cause) bool {
	var offers []offer
	fits, newcomer := way.fits(r), p.app(r.app)
	if way.partner != nil {
		newcomer = nil // it brings a companion, so none need be spared
	}
	for h := range p.roomiest(0) {
		if !p.usable(r, h) || !h.suits(r.demand) {
			continue
		}
		// The mover may be a victim too: it then comes back in what the master leaves.
		if victims, ok := h.victims(p.expendable(h, may, newcomer), fits); ok {
			o := offer{candidate: candidate{host: h}, victims: victims}.priced(way.ring(r, h), 0, h.masters)
			o.rank[0] = 2*o.rank[0] + int64(one(harmOn(h, r, claims) == strands)) // after nearness, before price
			offers = append(offers, o)
		}
		if len(offers) == preemptionSample {
			break
		}
	}
	if len(offers) == 0 {
		return false
	}
	best, cores := slices.MinFunc(offers, byPrice), r.demand.size.MilliCores
	if way.partner != nil && way.mover == nil {
		cores += way.partner.demand.size.MilliCores
	}
	return p.attempt(func() bool {
		return p.evictAll(best.victims, CausePreempted) && p.relieveQueue(r.group, p.record(MasterID(r.app)), cores) && p.seat(r, way, best.host, cause)
	})
}
