package placement

import "slices"

// preemptInQueue places one executor whose queue is at its cap.
func (p *pass) preemptInQueue(r request) bool {
	relieve := func() bool {
		g := p.now(r.group)
		return p.relieveQueue(g, g.record(g.nextID().Index), g.leastCores())
	}
	inFreeRoom := func() bool {
		for ring := onNearNode; ring <= r.reach.limit; ring++ {
			if p.fillRing(r, ring, 1) == 1 {
				return true
			}
		}
		return false
	}
	if p.attempt(func() bool { return relieve() && inFreeRoom() }) {
		return true
	}
	offers := p.bestOffers(r, 1)
	return len(offers) == 1 && p.attempt(func() bool {
		return p.evictAll(offers[0].victims, CausePreempted) && relieve() && p.putOn(r.group, offers[0].host, 1)
	})
}

// relieveQueue preempts the queue's lowest and latest executors until its cap allows cores more in old's place.
func (p *pass) relieveQueue(g *group, old *record, cores int64) bool {
	q := p.queue(g.queue)
	if old != nil {
		cores -= old.Size.MilliCores
	}
	short := cores - q.coresLeft()
	if cores <= 0 || short <= 0 {
		return true
	}
	var victims []tenant
	for rank := q.apps.Len() - 1; rank >= 0 && short > 0; rank-- {
		_, name := q.apps.At(rank)
		if p.app(name).Spec.Priority >= g.priority {
			break
		}
		for _, t := range p.lastToFirst(p.app(name)) {
			if short > 0 {
				victims, short = append(victims, t), short-t.Size.MilliCores
			}
		}
	}
	if short > 0 {
		return false
	}
	var needed []tenant
	for _, t := range slices.Backward(victims) {
		if short+t.Size.MilliCores <= 0 {
			short += t.Size.MilliCores
		} else {
			needed = append(needed, t)
		}
	}
	return p.evictAll(needed, CausePreempted)
}

// lastToFirst returns an app's executors that may be preempted, those beside its master last.
func (p *pass) lastToFirst(a *app) (tenants []tenant) {
	for g := range a.executorGroups() {
		for r := range g.records.Values() {
			if t := (tenant{r, g.rules}); !r.Phase.Finished() && t.preemptible() {
				tenants = append(tenants, t)
			}
		}
	}
	slices.Reverse(tenants)
	master := p.masterHost(a)
	if master == nil || !a.colocated() {
		return tenants
	}
	elsewhere := slices.DeleteFunc(slices.Clone(tenants), func(t tenant) bool { return t.Node == master.ID })
	beside := slices.DeleteFunc(tenants, func(t tenant) bool { return t.Node != master.ID })
	if n := len(beside); n > 0 && n == master.executorsOf(a.Spec.Name) && a.live > n {
		beside = beside[:n-1] // the master keeps a companion while the app runs elsewhere
	}
	return append(elsewhere, beside...)
}
