package placement

import (
	"slices"

	"covey/placement/internal/pqueue"
)

// dropMisfits takes away what a changed node or rule no longer allows.
func (p *pass) dropMisfits() {
	for id := range p.snapshot().misfitted.All() {
		out := p.misfits(p.host(id))
		p.misfitted = p.misfitted.DeleteIn(p.batch, id) // or each eviction would check the host again
		p.attempt(func() bool {                         // as one step
			for _, r := range out {
				p.evict(r, CauseMisfit)
			}
			return true
		})
	}
}

// shed takes away what the app no longer wants, or can no longer have.
func (p *pass) shed(name string) {
	for _, g := range p.openGroups(name) {
		for _, r := range g.recordsIn(g.lost) {
			if r.runsOnce() {
				p.evict(r, CauseNodeLost)
			}
		}
		if p.now(g).surplus() {
			p.scaleIn(g)
		}
	}
	if a := p.app(name); a.finished() && a.masterRecord() != nil {
		p.evict(a.masterRecord(), CauseFinished)
	}
}

// scaleIn removes a group's surplus: lost executors, then broken ones, then
// those on draining nodes, then by strategy. A master's last companion goes last.
func (p *pass) scaleIn(g *group) {
	var companion *record
	remove := func(r *record) bool {
		if !p.now(g).surplus() {
			return false
		}
		if p.lastCompanion(r) {
			companion = r
			return false
		}
		return p.do(Change{Op: OpRemove, ID: r.ID, Cause: CauseScaleIn})
	}
	g = p.now(g)
	broken := slices.DeleteFunc(g.recordsIn(g.failing), func(r *record) bool { return r.Phase != PhaseBroken })
	for _, r := range slices.Backward(slices.Concat(g.recordsIn(g.draining), broken, g.recordsIn(g.lost))) {
		remove(r)
	}
	if p.now(g).surplus() {
		p.thin(p.now(g), remove)
	}
	if companion != nil && p.now(g).surplus() {
		p.do(Change{Op: OpRemove, ID: companion.ID, Cause: CauseScaleIn})
	}
}

// thin offers executors to remove, in the order that keeps a spread even or empties nodes, until the surplus is gone.
func (p *pass) thin(g *group, remove func(*record) bool) {
	// Without spread_by, zones still break ties between equally crowded nodes.
	label, order := g.spec.SpreadBy, byLoad
	if label == "" && g.spec.Strategy == Spread {
		label, order = LabelZone, byCrowdingThenLoad
	}
	reach, loads := p.reachOf(g, p.Now), p.domainLoads(g, label)
	members := map[string][]candidate{}
	for id := range g.perNode.All() {
		h := p.host(id)
		members[domainOf(h, label)] = append(members[domainOf(h, label)], judgeLeaving(g, h, reach))
	}
	domains := pqueue.New(order)
	for value, hosts := range members {
		domains.Push(&domain{-loads[value], pqueue.New(byRank, hosts...)})
	}
	for domains.Len() > 0 && p.now(g).surplus() {
		d := domains.Pop()
		id := d.hosts.Pop().ID
		if remove(p.host(id).firstToLeave(g.rules)) {
			if d.load++; p.host(id).count(g.rules) > 0 {
				d.hosts.Push(judgeLeaving(g, p.host(id), reach))
			}
		}
		if d.hosts.Len() > 0 {
			domains.Push(d)
		}
	}
}

func byCrowdingThenLoad(a, b *domain) int {
	x, y := a.hosts.Peek(), b.hosts.Peek()
	if c := slices.Compare(x.rank[:2], y.rank[:2]); c != 0 {
		return c
	}
	return byLoad(a, b)
}

// judgeLeaving ranks a host by how gladly the group leaves it: the farthest first.
func judgeLeaving(g *group, h *host, r reach) candidate {
	crowding := int64(h.count(g.rules))
	switch g.spec.Strategy {
	case Spread:
		crowding = -crowding
	case Pack:
		crowding += int64(h.executors+h.masters-h.count(g.rules)) * MaxExecutorsPerGroup
	}
	leaving := h.firstToLeave(g.rules)
	return candidate{host: h, rank: [4]int64{-int64(r.ring(h)), crowding, int64(one(!leaving.outdated)), -int64(leaving.ID.Index)}}
}

// firstToLeave returns the group's executor with the highest index on the host.
func (h *host) firstToLeave(r *rules) *record {
	members := h.share(r).members
	_, last := members.At(members.Len() - 1)
	return last
}
