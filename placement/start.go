package placement

import "slices"

// start places the master, in one step with the minimum of each group that
// has a min_count. It reports whether further executors may be placed.
func (p *pass) start(name string) bool {
	gangs := slices.DeleteFunc(p.openGroups(name), func(g *group) bool { return g.minimum() == 0 })
	if len(gangs) == 0 {
		return p.seatMaster(name)
	}
	p.hardestFirst(gangs, (*group).greedAtStart)
	parts := []func() bool{func() bool { return p.seatMaster(name) }}
	for _, g := range gangs {
		minimum := g.minimum()
		parts = append(parts, func() bool { return p.startGroup(g, minimum) })
	}

	p.starting = true
	started := p.attempt(func() bool { return every(parts, func(part func() bool) bool { return part() }) })
	elastic := slices.ContainsFunc(gangs, func(g *group) bool { return g.current.takesAll() })
	if !started && (elastic || every(parts, p.would)) {
		// Even less room may help: parts that each fit alone may then be placed so that
		// they fit together, and executors that take what is left may come out smaller.
		p.wait.onAnyChange = true
	}
	p.starting = false

	a := p.app(name)
	return started || (a.Spec.Master == nil || a.live+a.ended > 0 || p.masterHost(a) != nil) && p.seatMaster(name)
}

func (p *pass) startGroup(g *group, minimum int) bool {
	g = p.now(g)
	short := minimum - g.live
	if g.current.AllCores {
		p.fill(g, g.need(), short) // cores are dealt only once
	} else {
		p.fill(g, short, short)
	}
	return p.now(g).live >= minimum
}

// waitingGroups returns the groups that could give a colocated master its companion now.
func (p *pass) waitingGroups(name string) []*group {
	groups := slices.DeleteFunc(p.openGroups(name), func(g *group) bool { return g.need() == 0 || g.minimum() > 0 && !p.starting })
	p.hardestFirst(groups, (*group).greed)
	slices.SortStableFunc(groups, func(a, b *group) int { return one(b.minimum() > 0) - one(a.minimum() > 0) })
	return groups
}
