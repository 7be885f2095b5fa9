package placement

import (
	"slices"

	"covey/placement/internal/pqueue"
)

// even moves executors from the most crowded hosts for as long as that makes the group more even.
func (b balancer) even(g *group) {
	if g.spec.SpreadBy == "" && g.live == g.perNode.Len() {
		return
	}
	for moved := true; moved; {
		// A move can open a host that was full, so look again until nothing moves.
		l := b.newLeveller(b.now(g))
		for moved = false; b.allows(1) && l.moveOne(); {
			moved = true
		}
	}
}

// leveller holds a group's hosts by domain and ring, since of each only the fullest and the emptiest matter.
type leveller struct {
	balancer
	search           request
	loads            map[string]int
	sources, targets map[locality]*pqueue.Queue[candidate]
}

type locality struct {
	domain string
	ring   ring
}

func (b balancer) newLeveller(g *group) leveller {
	l := leveller{b, b.request(g), b.domainLoads(g, g.spec.SpreadBy), map[locality]*pqueue.Queue[candidate]{}, map[locality]*pqueue.Queue[candidate]{}}
	for id := range g.perNode.All() {
		l.offerSource(b.host(id))
	}
	for h := range b.roomiest(l.search.demand.size.MilliCores) {
		l.offerTarget(h)
	}
	return l
}

func (l leveller) offerSource(h *host) {
	if l.spare(l.search.group, h) != nil {
		l.enqueue(l.sources, h, func(a, b candidate) int { return byRank(b, a) })
	}
}

func (l leveller) offerTarget(h *host) {
	if h.admits(l.search.demand) && !l.paused(h.ID) {
		l.enqueue(l.targets, h, byRank)
	}
}

func (l leveller) localityOf(h *host) locality {
	return locality{domainOf(h, l.search.spec.SpreadBy), l.search.reach.ring(h)}
}

func (l leveller) enqueue(queues map[locality]*pqueue.Queue[candidate], h *host, order func(a, b candidate) int) {
	at := l.localityOf(h)
	if queues[at] == nil {
		queues[at] = pqueue.New(order)
	}
	queues[at].Push(l.crowding(h, 0))
}

func (l leveller) crowding(h *host, load int) candidate {
	return candidate{host: h, rank: [4]int64{int64(load), int64(h.count(l.search.rules)), -h.freeCores()}}
}

// heads returns the first host of each queue as it is now, the least crowded first.
func (l leveller) heads(queues map[locality]*pqueue.Queue[candidate]) (heads []candidate) {
	for at, hosts := range queues {
		if hosts.Len() > 0 {
			heads = append(heads, l.crowding(l.host(hosts.Peek().ID), l.loads[at.domain]))
		}
	}
	slices.SortFunc(heads, byRank)
	return heads
}

func (l leveller) moveOne() bool {
	g, label, targets := l.search.group, l.search.spec.SpreadBy, l.heads(l.targets)
	for _, from := range slices.Backward(l.heads(l.sources)) {
		r := l.spare(g, from.host)
		for _, to := range targets {
			if r == nil || !evener(from, to, label) || !l.receives(l.search, r, to.host) || !l.moveTo(g, r, to) {
				continue
			}
			l.moved[r.ID] = true
			if label != "" {
				l.loads[domainOf(from.host, label)]--
				l.loads[domainOf(to.host, label)]++
			}
			l.offerSource(l.host(l.sources[l.localityOf(from.host)].Pop().ID))
			l.offerTarget(l.host(l.targets[l.localityOf(to.host)].Pop().ID))
			return true
		}
	}
	return false
}

// evener reports whether one move narrows the gap between domains, or between hosts without widening that.
func evener(from, to candidate, label string) bool {
	gap := from.rank[0] - to.rank[0]
	if domainOf(from.host, label) == domainOf(to.host, label) {
		gap = 1
	}
	return gap > 1 || gap == 1 && from.rank[1]-to.rank[1] > 1
}

// spare returns the movable executor with the highest index on the host, or nil.
func (b balancer) spare(g *group, h *host) *record {
	members := h.share(g.rules).members
	for rank := members.Len() - 1; rank >= 0; rank-- {
		if _, r := members.At(rank); b.movable(r) {
			return r
		}
	}
	return nil
}
