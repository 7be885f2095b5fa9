package placement

// seatMaster gives the master a place and, if colocated, a companion. It
// reports whether executors may be placed.
func (p *pass) seatMaster(name string) bool {
	a := p.app(name)
	g := a.group(MasterGroup)
	switch {
	case g == nil || a.finished():
		return true
	case p.masterHost(a) == nil:
		if p.placeMaster(g, "") || p.forceMaster(g, "") {
			return true
		}
		p.wait.demands = append(p.wait.demands, p.demandOf(g))
		p.wait.onOpening = p.wait.onOpening || p.app(name).live > 0 || p.queue(g.queue).MaxMilliCores > 0
		return false
	case p.lonely(a):
		p.wait.onOpening = true
		return p.reunite(g) || p.app(name).live > 0
	default:
		return true
	}
}

// tendMaster moves a master that is outdated or on a draining node.
func (p *pass) tendMaster(name string) {
	a := p.app(name)
	g, r := a.group(MasterGroup), a.masterRecord()
	if r == nil || r.standing == onDownNode || !r.outdated && r.standing == onOpenNode {
		return
	}
	p.wait.onOpening = true
	switch {
	case r.standing == onOpenNode:
		if !p.paused(r.Node) && !p.replaceInPlace(g, r) {
			p.placeMaster(g, CauseUpdate)
		}
	case p.overdue(r):
		if !p.placeMaster(g, CauseDrain) {
			p.evict(r, CauseDrain)
		}
	case a.once == 0: // executors that may not run twice would not survive the move
		p.placeMaster(g, CauseDrain)
	}
}

// seating is one way to place a master.
type seating struct {
	// company says whether a host, with the master on it, will do; nil takes any.
	company func(*host) bool
	// partner is the group of an executor that comes along, and mover that executor, if it runs already.
	partner *request
	mover   *record
}

// seatings lists the ways to place the master, least disturbing first.
func (p *pass) seatings(g *group) (ways []seating) {
	a := p.app(g.app)
	if !a.colocated() {
		return []seating{{}}
	}
	roomFor := func(r request) func(*host) bool {
		return func(h *host) bool { return r.reach.allows(h) && h.admits(r.demand) }
	}
	if a.unfinished == 0 {
		for idle := range a.executorGroups() {
			ways = append(ways, seating{company: roomFor(p.request(idle))})
		}
		return append(ways, seating{})
	}
	if a.live > 0 {
		ways = append(ways, seating{company: func(h *host) bool { return h.executorsOf(g.app) > 0 }})
	}
	for _, waiting := range p.waitingGroups(g.app) {
		r := p.request(waiting)
		ways = append(ways, seating{company: roomFor(r), partner: &r})
	}
	if a.ended > 0 && a.live > 0 {
		return append(ways, seating{}) // the end of a batch is not held up for colocation
	}
	for _, mover := range p.movers(a) {
		r := p.request(a.group(mover.ID.Group))
		ways = append(ways, seating{company: roomFor(r), partner: &r, mover: mover})
	}
	return ways
}

// movers returns, for each group, the running executor that is best spared.
func (p *pass) movers(a *app) (movers []*record) {
	for g := range a.executorGroups() {
		var best *record
		urge := func(r *record) int {
			n, _ := g.perNode.Get(r.Node)
			return n + MaxExecutorsPerGroup*one(r.standing == onDrainingNode)
		}
		for r := range g.records.Values() {
			movable := !r.Phase.Finished() && r.standing != onDownNode && !r.runsOnce() && !p.paused(r.Node)
			if movable && (best == nil || urge(r) >= urge(best)) {
				best = r
			}
		}
		if best != nil {
			movers = append(movers, best)
		}
	}
	return movers
}

// fits returns the test of whether a host can take the master in this way.
func (way seating) fits(r request) func(*host) bool {
	return func(h *host) bool {
		return h.admits(r.demand) && (way.company == nil || way.company(h.with(r.asMasterOn(h))))
	}
}

func (way seating) ring(r request, h *host) ring {
	if way.partner != nil {
		return r.reach.ring(h) + way.partner.reach.ring(h)
	}
	return r.reach.ring(h)
}

// placeMaster puts the master in free room.
func (p *pass) placeMaster(g *group, cause Cause) bool {
	claims := p.claims(g.app)
	for _, way := range p.seatings(g) {
		r := p.request(g)
		if h := p.hostForMaster(r, way, claims); h != nil && p.attempt(func() bool { return p.seat(r, way, h, cause) }) {
			return true
		}
	}
	return false
}

// hostForMaster prefers near nodes, then those that let its executors start, then heads,
// then those that cost its executors no place, then the fewest masters, then the most free cores.
func (p *pass) hostForMaster(r request, way seating, claims []claim) *host {
	var best candidate
	silent, fits := 2*anywhere, way.fits(r)
	const notHead = 2 // weighs more than crowding, and less than stranding
	penalty := [...]int64{harmless: 0, crowds: 1, strands: 2 * notHead}
	consider := func(h *host) {
		c := candidate{host: h, rank: [4]int64{int64(way.ring(r, h)), int64(notHead * one(!h.Head)), int64(h.masters), -h.freeCores()}}
		switch {
		case best.host != nil && byRank(best, c) <= 0 || !r.reach.allows(h) || !fits(h):
		case p.paused(h.ID):
			silent = min(silent, way.ring(r, h))
		default:
			if c.rank[1] += penalty[harmOn(h, r, claims)]; best.host == nil || byRank(c, best) < 0 {
				best = c
			}
		}
	}
	for h := range p.heads.Values() {
		consider(h)
	}
	for h := range p.roomiest(r.demand.size.MilliCores) {
		if best.host != nil && best.rank[0] == 0 && (best.rank[1] < notHead || best.rank[1] == notHead && best.masters == 0) {
			break
		}
		consider(h)
	}
	if p.Hesitant && best.host != nil && int64(silent) < best.rank[0] {
		p.wait.onAnyChange = true
		return nil
	}
	return best.host
}

func (p *pass) seat(r request, way seating, h *host, cause Cause) bool {
	switch {
	case !p.put(r.group, MasterID(r.app), placing{host: h, cause: cause}):
		return false
	case way.partner == nil:
		return true
	case way.mover != nil:
		return p.put(way.partner.group, way.mover.ID, placing{host: h, cause: CauseColocate})
	default:
		return p.join(*way.partner, h)
	}
}

// join puts a waiting executor beside its master.
func (p *pass) join(r request, h *host) bool {
	want := p.affordable(r.group)
	if !r.current.AllCores || want == 0 {
		return p.putNext(r.group, placing{host: h})
	}
	r.first = p.host(h.ID)
	return p.attempt(func() bool {
		if won, _ := p.winTotal(r, want); won == 0 {
			p.deal(r, want, func(other *host) bool { return r.reach.ring(other) <= r.reach.ring(h) })
		}
		return p.host(h.ID).count(r.rules) > 0
	})
}
