package placement

// deal places executors with cores: all, one to a host, and shares out the cores that the caps allow.
func (p *pass) deal(r request, want int, accept func(*host) bool) (placed int) {
	var hosts []*host
	if r.first != nil {
		hosts = append(hosts, r.first)
	}
	chooser := p.chooser(r, want, func(h *host) bool { return accept(h) && (r.first == nil || h.ID != r.first.ID) })
	for best, ok := chooser.best(); ok && len(hosts) < want; best, ok = chooser.best() {
		hosts = append(hosts, best.host)
		chooser.took(nil)
	}
	g := p.now(r.group)
	unit := g.leastCores()
	units := min(g.coresLeft(), p.queueAllows(g)) / unit
	needed := g.shortOfMinimum() // each is left one unit
	room := make([]int64, len(hosts))
	for i, h := range hosts {
		room[i] = h.freeCores() / unit
	}
	grants := fillInTurn(room, units, needed)
	if g.spec.Strategy == Spread {
		grants = dealRoundRobin(room, max(units-int64(max(0, needed-len(hosts))), min(units, int64(len(hosts)))))
	}
	for i, h := range hosts {
		if grants[i] > 0 && p.putNext(g, placing{host: h, mostCores: grants[i] * unit}) {
			placed++
		}
	}
	return placed
}

// fillInTurn gives each host all that it can take, but keeps a unit back for each of the first needed.
func fillInTurn(room []int64, units int64, needed int) []int64 {
	grants := make([]int64, len(room))
	for i := range room {
		grants[i] = min(room[i], max(min(units, 1), units-int64(max(0, needed-i-1))))
		units -= grants[i]
	}
	return grants
}

// dealRoundRobin gives what handing out one unit at a time would, many rounds at once.
func dealRoundRobin(room []int64, units int64) []int64 {
	grants := make([]int64, len(room))
	for units > 0 {
		var takers int64
		for i := range room {
			takers += int64(one(grants[i] < room[i]))
		}
		if takers == 0 {
			break
		}
		rounds := max(1, units/takers)
		for i := range room {
			more := min(rounds, room[i]-grants[i], units)
			grants[i], units = grants[i]+more, units-more
		}
	}
	return grants
}
