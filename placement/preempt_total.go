package placement

import (
	"cmp"
	"slices"
	"sort"
)

// stake is one host's part in a group's total cores. Cores are counted in the group's least.
type stake struct {
	*host
	expendable []tenant
	free, most int64 // without victims, and with all
	grant      int64
	victims    []tenant
}

// winTotal places a group with cores: all and total_cores whose total needs
// preemption. Its executors never grow, so free and won cores are dealt together.
// It places nothing where free room will do; later means that waiting will open that room.
func (p *pass) winTotal(r request, want int) (placed int, later bool) {
	g := p.now(r.group)
	if want = min(want, g.need()); want == 0 || !g.current.AllCores || g.spec.TotalMilliCores == 0 || !p.outranksAny(g.priority) {
		return 0, false
	}
	unit := g.leastCores()
	all := g.coresLeft() / unit
	underCap := min(all, p.queueAllows(g)/unit)
	for _, units := range slices.Compact([]int64{all, underCap}) {
		now, soon := p.freeUnits(r, want, units)
		switch {
		case now >= units && units == underCap:
			return 0, false
		case now < units && soon >= units:
			p.wait.onAnyChange = true
			return 0, true
		}
		if placed = p.takeStakes(r, p.cheapestStakes(r, want, units), underCap); placed > 0 {
			break
		}
	}
	return placed, false
}

// freeUnits counts, until there are enough, what want executors could have of free room: now, and after a wait.
func (p *pass) freeUnits(r request, want int, enough int64) (now, soon int64) {
	unit, hostsNow, hostsSoon := r.demand.size.MilliCores, 0, 0
	for h := range p.roomiest(unit) {
		if now >= enough || hostsNow == want {
			break
		}
		if !h.admits(r.demand) {
			continue
		}
		if hostsSoon++; hostsSoon <= want {
			soon += h.freeCores() / unit
		}
		if p.usable(r, h) {
			now, hostsNow = now+h.freeCores()/unit, hostsNow+1
		}
	}
	return now, soon
}

// cheapestStakes deals as many of the units as can be won, from the lowest priorities that yield so many.
func (p *pass) cheapestStakes(r request, want int, units int64) []stake {
	var limits []int
	for priority := range p.priorities.All() {
		if priority < r.priority {
			limits = append(limits, priority+1)
		}
	}
	stakes := p.stakes(r, want, units, r.priority)
	units = min(units, mostOf(stakes))
	enough := func(i int) bool { return mostOf(p.stakes(r, want, units, limits[i])) >= units }
	if i := sort.Search(len(limits)-1, enough); i < len(limits)-1 {
		stakes = p.stakes(r, want, units, limits[i])
	}
	g := p.now(r.group)
	needed := max(one(r.first != nil), g.shortOfMinimum())
	inTurn, turnVictims := granted(r, stakes, units, needed, func(room []int64, n int64) []int64 { return fillInTurn(room, n, 0) })
	if g.spec.Strategy == Spread {
		if even, victims := granted(r, stakes, units, needed, dealRoundRobin); victims <= turnVictims {
			return even
		}
	}
	return inTurn
}

func mostOf(stakes []stake) (units int64) {
	for _, s := range stakes {
		units += s.most
	}
	return units
}

// stakes returns up to want hosts on which to win the units from priorities below limit, the best first.
func (p *pass) stakes(r request, want int, units int64, limit int) (stakes []stake) {
	unit := r.demand.size.MilliCores
	consider := func(h *host) {
		if !p.usable(r, h) || !h.suits(r.demand) {
			return
		}
		s, cleared := stake{host: h}, h
		if h.holdsBelow(limit) {
			s.expendable = p.expendable(h, below(limit), nil)
		}
		for _, t := range s.expendable {
			cleared = cleared.without(t)
		}
		if cleared.admits(r.demand) {
			if s.most = cleared.freeCores() / unit; h.admits(r.demand) {
				s.free = h.freeCores() / unit
			}
			stakes = append(stakes, s)
		}
	}
	isFirst := func(h *host) bool { return r.first != nil && h.ID == r.first.ID }
	if r.first != nil {
		consider(r.first)
	}
	for h := range p.roomiest(0) {
		if len(stakes) >= want+preemptionSample {
			break
		}
		if !isFirst(h) {
			consider(h)
		}
	}
	// Hosts that can bear an even share go by their free room. If those fall short, the largest are taken.
	taken := min(want, len(stakes))
	for _, share := range []int64{(units + int64(want) - 1) / int64(want), units} {
		slices.SortStableFunc(stakes, func(a, b stake) int {
			return cmp.Or(one(isFirst(b.host))-one(isFirst(a.host)), cmp.Compare(r.reach.ring(a.host), r.reach.ring(b.host)),
				cmp.Compare(min(b.most, share), min(a.most, share)), cmp.Compare(b.free, a.free))
		})
		if mostOf(stakes[:taken]) >= units {
			break
		}
	}
	return stakes[:taken]
}

// granted deals the units: one to each of the first needed hosts, then free room, then what victims hold.
func granted(r request, stakes []stake, units int64, needed int, deal func(room []int64, units int64) []int64) (dealt []stake, victims int) {
	dealt = slices.Clone(stakes)
	for _, upTo := range []func(int) int64{
		func(i int) int64 { return int64(one(i < needed)) },
		func(i int) int64 { return dealt[i].free },
		func(i int) int64 { return dealt[i].most },
	} {
		room := make([]int64, len(dealt))
		for i, s := range dealt {
			room[i] = max(0, upTo(i)-s.grant)
		}
		for i, more := range deal(room, units) {
			dealt[i].grant, units = dealt[i].grant+more, units-more
		}
	}
	dealt = slices.DeleteFunc(dealt, func(s stake) bool { return s.grant == 0 })
	for i, s := range dealt {
		cores := s.grant * r.demand.size.MilliCores
		dealt[i].victims, _ = s.host.victims(s.expendable, func(h *host) bool { return h.admits(r.demand) && h.freeCores() >= cores })
		victims += len(dealt[i].victims)
	}
	return dealt, victims
}

// takeStakes evicts and places in one step, unless nothing need be evicted for room or for the queue's cap.
func (p *pass) takeStakes(r request, stakes []stake, underCap int64) (placed int) {
	var (
		units   int64
		victims []tenant
	)
	for _, s := range stakes {
		units, victims = units+s.grant, append(victims, s.victims...)
	}
	if len(victims) == 0 && units <= underCap {
		return 0
	}
	unit := r.demand.size.MilliCores
	take := func(s stake) bool { return p.putNext(r.group, placing{host: s.host, mostCores: s.grant * unit}) }
	won := p.attempt(func() bool {
		return p.evictAll(victims, CausePreempted) &&
			p.relieveQueue(r.group, nil, units*unit-p.now(r.group).lostCores) && every(stakes, take)
	})
	if !won {
		return 0
	}
	return len(stakes)
}
