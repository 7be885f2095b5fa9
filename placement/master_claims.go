package placement

// harm is what a master on some host would cost its own app's waiting executors.
type harm int64

const (
	harmless harm = iota
	crowds        // fewer of a group would fit
	strands       // a group could not start at all
)

// claim is a waiting group with so little room that the master's choice of host matters.
type claim struct {
	demand *demand
	// It needs least places to start, can use most, and has room for so many.
	least, most, room int
	// emptied counts as if nodes were empty: the group has no room now, and must preempt or wait.
	emptied bool
}

// claims returns the claims of an app's waiting groups.
func (s *ledger) claims(name string) (claims []claim) {
	a := s.app(name)
	for group := range a.open.All() {
		g := a.group(group)
		if g.need() == 0 {
			continue
		}
		c := claim{demand: s.demandOf(g), least: max(1, g.minimum()), most: g.need()}
		if g.boundless() {
			c.most = c.least
		}
		if c.room = s.roomFor(c); c.room < c.least {
			c.emptied = true
			c.room = s.roomFor(c)
		}
		if c.room >= c.least && c.room < c.ample() {
			claims = append(claims, c)
		}
	}
	return claims
}

// ample is enough room to do without any one host.
func (c claim) ample() int { return 2 * c.most }

func (c claim) view(h *host) *host {
	if c.emptied {
		return &host{Node: h.Node}
	}
	return h
}

// roomFor counts the claim's places, until they are ample.
func (s *ledger) roomFor(c claim) (room int) {
	free := c.demand.size.MilliCores
	if c.emptied {
		free = 0
	}
	for h := range s.roomiest(free) {
		if room += c.view(h).holds(c.demand, c.most); room >= c.ample() {
			break
		}
	}
	return room
}

// harmOn returns the worst that the master would do to any claim from this host.
func harmOn(h *host, master request, claims []claim) (worst harm) {
	for _, c := range claims {
		seen := c.view(h)
		places := seen.holds(c.demand, c.most)
		if places == 0 {
			continue
		}
		switch left := c.room - places + seen.with(master.asMasterOn(seen)).holds(c.demand, c.most); {
		case left < c.least:
			return strands
		case left < min(c.room, c.most):
			worst = crowds
		}
	}
	return worst
}

// asMasterOn returns the tenant that the master's request would become on a host.
func (r request) asMasterOn(h *host) tenant {
	size := r.demand.size
	if r.current.AllCores {
		size.MilliCores = h.freeCores()
	}
	if r.current.AllMemory {
		size.MemoryMiB = h.freeMemory()
	}
	e := Executor{ID: MasterID(r.app), Size: size, GPUs: h.pickDevices(size.MilliGPUs)}
	return tenant{&record{made: r.current, Executor: e}, r.rules}
}
