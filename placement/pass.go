package placement

import (
	"slices"
	"time"
)

// pass is one run of the planner. It makes its changes on a working State as it
// goes, through the checks of Commit, so it cannot propose what Commit refuses.
type pass struct {
	*editor
	Conditions
	labels *labelCache

	changes []Change
	ends    []int // of steps, in changes
	depth   int   // of attempts under way

	wait wait
	// starting is set while the groups with a min_count are placed together.
	starting bool
	// probing asks only whether anything can be placed, so one executor a group will do.
	probing bool
	// unpaced looks ahead to where drains end, so max_parallel holds none back.
	unpaced bool
}

// wait lists what could let the app in hand get further. It may list too much, never too little.
type wait struct {
	demands     []*demand // room for one of these
	onOpening   bool      // any room given back
	onNodes     bool      // any change to a node's record
	onAnyChange bool      // even room taken, which can change a choice
	until       time.Time
}

func (w *wait) wakeAt(t time.Time) {
	if !t.IsZero() && (w.until.IsZero() || t.Before(w.until)) {
		w.until = t
	}
}

func newPass(s ledger, c Conditions, labels *labelCache) *pass {
	return &pass{editor: s.edit(), Conditions: c, labels: labels}
}

// do makes one change, as a step of its own unless an attempt is under way.
func (p *pass) do(c Change) bool {
	if p.apply(c) != nil {
		return false
	}
	p.changes = append(p.changes, c)
	if p.depth == 0 {
		p.ends = append(p.ends, len(p.changes))
	}
	return true
}

// attempt makes try's changes one step if it succeeds, and undoes them if not.
func (p *pass) attempt(try func() bool) bool {
	saved, made, departures := p.snapshot(), len(p.changes), p.departures
	p.depth++
	ok := try()
	p.depth--
	if !ok {
		p.ledger, p.changes, p.departures = saved, p.changes[:made], departures
	} else if p.depth == 0 && len(p.changes) > made {
		p.ends = append(p.ends, len(p.changes))
	}
	return ok
}

// would reports whether try succeeds, and undoes it either way.
func (p *pass) would(try func() bool) (ok bool) {
	p.attempt(func() bool {
		ok = try()
		return false
	})
	return ok
}

func (p *pass) steps() []Step {
	steps, start := make([]Step, 0, len(p.ends)), 0
	for _, end := range p.ends {
		steps, start = append(steps, p.changes[start:end:end]), end
	}
	return steps
}

// now returns a group as it is after the changes so far.
func (p *pass) now(g *group) *group { return p.group(g.app, g.name) }

// frozen is now, for a caller that walks the group while it makes changes.
func (p *pass) frozen(g *group) *group {
	p.snapshot()
	return p.now(g)
}

// openGroups returns the groups of executors that may need a change, by name.
func (p *pass) openGroups(name string) (groups []*group) {
	a := p.app(name)
	for group := range a.open.All() {
		groups = append(groups, a.group(group))
	}
	return groups
}

// planApp does what can be done for one app.
func (p *pass) planApp(name string) {
	p.shed(name)
	if p.settled(p.app(name)) {
		return
	}
	p.watchReach(p.app(name))
	p.tendMaster(name)
	if p.start(name) {
		p.grow(name)
	}
	for _, g := range p.openGroups(name) {
		p.drain(g)
		p.update(g)
	}
}

// grow places the waiting executors of groups that may start.
func (p *pass) grow(name string) {
	groups := slices.DeleteFunc(p.openGroups(name), func(g *group) bool { return g.need() == 0 || g.minimum() > 0 })
	p.hardestFirst(groups, (*group).greed)
	if !p.probing {
		p.packTogether(groups)
	}
	for i, g := range groups {
		if g.boundless() && (i == 0 || !groups[i-1].boundless()) && i < len(groups)-1 {
			p.startEach(groups[i:])
		}
		g = p.now(g)
		want := g.need()
		if p.probing {
			want = min(want, 1)
		}
		firm := want
		if g.boundless() {
			firm = g.waiting() // "as many as fit" is no reason to preempt
		}
		p.fill(g, want, firm)
	}
}

// startEach gives each group under count: all its first executor, before one of them takes the rest.
func (p *pass) startEach(groups []*group) {
	for _, g := range groups {
		if g = p.now(g); g.waiting() > 0 {
			p.fill(g, 1, 1)
		}
	}
}

// put places a copy on a host that admits it.
func (p *pass) put(g *group, id ExecutorID, site placing) bool {
	g, h := p.now(g), p.host(site.host.ID)
	old := g.record(id.Index)
	if old != nil && old.Node == h.ID {
		h = h.without(tenant{old, g.rules})
	}
	size, allowed := g.current.Size, p.coresAllowed(g, old)
	if g.current.AllCores {
		size.MilliCores = min(h.freeCores(), allowed)
		if site.mostCores > 0 {
			size.MilliCores = min(size.MilliCores, site.mostCores)
		}
		size.MilliCores -= size.MilliCores % g.leastCores()
	}
	if g.current.AllMemory {
		size.MemoryMiB = h.freeMemory()
	}
	if site.devices == nil {
		site.devices = h.pickDevices(size.MilliGPUs)
	}
	if old != nil && old.standing == onDownNode {
		site.cause = CauseNodeLost
	}
	return p.do(Change{Op: OpPlace, ID: id, Node: h.ID, Size: size, GPUs: site.devices, Cause: site.cause})
}

// placing is where and why a copy is put. All but the host may be left out.
type placing struct {
	host      *host
	devices   []int
	mostCores int64 // under cores: all
	cause     Cause
}

// putNext places the group's next waiting executor.
func (p *pass) putNext(g *group, site placing) bool {
	g = p.now(g)
	return g.need() > 0 && p.put(g, g.nextID(), site)
}

// evict takes a copy off its node. One that may not run twice fails.
func (p *pass) evict(r *record, cause Cause) bool {
	op := OpRemove
	if r.runsOnce() {
		op = OpFail
	}
	return p.do(Change{Op: op, ID: r.ID, Cause: cause})
}
