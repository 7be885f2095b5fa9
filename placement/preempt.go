package placement

import (
	"cmp"
	"slices"

	"covey/placement/internal/pqueue"
)

// Preemption compares this many hosts beyond those that it needs. Each costs a
// trial of all its tenants, and more would rarely find a cheaper victim.
const preemptionSample = 128

// outranksAny reports whether any executor in the mesh could be preempted by this priority.
func (s *ledger) outranksAny(priority int) bool {
	if s.priorities.Len() == 0 {
		return false
	}
	lowest, _ := s.priorities.At(0)
	return lowest < priority
}

func (h *host) holdsBelow(priority int) bool {
	for s := range h.shares.Values() {
		if s.priority < priority && !s.master {
			return true
		}
	}
	return false
}

func below(priority int) func(tenant) bool {
	return func(t tenant) bool { return t.rules.priority < priority }
}

// expendable returns the tenants of a host that may be evicted, those most worth keeping first.
// A colocated master keeps its smallest companion while its app runs elsewhere too, and so does newcomer, if not nil.
func (s *ledger) expendable(h *host, may func(tenant) bool, newcomer *app) (tenants []tenant) {
	byApp := map[string][]tenant{}
	for t := range h.tenants() {
		if t.preemptible() && may(t) {
			byApp[t.ID.App] = append(byApp[t.ID.App], t)
		}
	}
	for name, own := range byApp {
		a := s.app(name)
		if a.colocated() && len(own) == h.executorsOf(name) {
			master := s.masterHost(a)
			if newcomer != nil && newcomer.Spec.Name == name || master != nil && master.ID == h.ID && a.live > len(own) {
				slices.SortStableFunc(own, func(a, b tenant) int {
					return cmp.Or(cmp.Compare(a.Size.MilliCores, b.Size.MilliCores), cmp.Compare(a.Size.MemoryMiB, b.Size.MemoryMiB))
				})
				own = own[1:]
			}
		}
		tenants = append(tenants, own...)
	}
	slices.SortFunc(tenants, s.byWorth)
	return tenants
}

// victims returns tenants whose leaving makes the host fit, none of which could stay.
func (h *host) victims(expendable []tenant, fits func(*host) bool) (victims []tenant, ok bool) {
	for _, t := range expendable {
		h = h.without(t)
	}
	if !fits(h) {
		return nil, false
	}
	for _, t := range expendable {
		if spared := h.with(t); fits(spared) {
			h = spared
		} else {
			victims = append(victims, t)
		}
	}
	return victims, true
}

// offer is what a number of places on one host cost.
type offer struct {
	candidate
	expendable, victims []tenant
	places              int
}

// priced ranks an offer: nearest, then the lowest priority hurt, then the fewest further victims.
func (o offer) priced(in ring, victimsBefore, crowding int) offer {
	o.rank = [4]int64{int64(in), -maxPriority - 1, int64(len(o.victims) - victimsBefore), int64(crowding)}
	for _, t := range o.victims {
		o.rank[1] = max(o.rank[1], int64(t.rules.priority))
	}
	return o
}

func byPrice(a, b offer) int { return byRank(a.candidate, b.candidate) }

// raised returns the offer for one more place. It picks the victims afresh, so that none is needless in the end.
func (o offer) raised(r request) (next offer, ok bool) {
	next = o
	next.places++
	next.victims, ok = o.host.victims(o.expendable, func(h *host) bool { return h.holds(r.demand, next.places) == next.places })
	crowding := o.count(r.rules) + o.places
	if r.spec.Strategy != Spread {
		crowding = -crowding
	}
	return next.priced(r.reach.ring(o.host), len(o.victims), crowding), ok
}

// bestOffers returns the cheapest way to get up to want places, one offer a host.
func (p *pass) bestOffers(r request, want int) (taken []offer) {
	offers := pqueue.New(byPrice)
	for h := range p.roomiest(0) {
		if offers.Len() >= want+preemptionSample {
			break
		}
		if !h.holdsBelow(r.priority) || !p.usable(r, h) || !h.suits(r.demand) {
			continue
		}
		none := offer{candidate: candidate{host: h}, expendable: p.expendable(h, below(r.priority), nil)}
		if first, ok := none.raised(r); ok {
			offers.Push(first)
		}
	}
	at := map[NodeID]int{}
	for ; want > 0 && offers.Len() > 0; want-- {
		o := offers.Pop()
		if o.places == 1 {
			at[o.ID], taken = len(taken), append(taken, o)
		}
		taken[at[o.ID]] = o
		if next, ok := o.raised(r); ok {
			offers.Push(next)
		}
	}
	return taken
}

// preempt places up to want executors in the room of lower priorities.
func (p *pass) preempt(r request, want int) (placed int) {
	if affordable := min(want, p.affordable(r.group)); affordable > 0 {
		for _, o := range p.bestOffers(r, affordable) {
			if p.attempt(func() bool { return p.evictAll(o.victims, CausePreempted) && p.putOn(r.group, o.host, o.places) }) {
				placed += o.places
			}
		}
	}
	for placed < want && p.now(r.group).need() > 0 && p.affordable(r.group) == 0 && p.preemptInQueue(r) {
		placed++
	}
	return placed
}

func (p *pass) putOn(g *group, h *host, n int) bool {
	for range n {
		if !p.putNext(g, placing{host: h}) {
			return false
		}
	}
	return true
}

func (p *pass) evictAll(victims []tenant, cause Cause) bool {
	return every(victims, func(t tenant) bool { return p.evict(t.record, cause) })
}
