package placement

// fillBesideDrains is fill for a group under count: all. It leaves the room that
// drains need, or it would take each node that is added for them.
func (p *pass) fillBesideDrains(g *group, want, firm int) {
	// What may preempt does not make way for a lower priority.
	if g.boundless() {
		p.fillAround(g, firm, firm, g.priority)
		p.fillAround(g, want-firm, 0, -maxPriority)
	} else {
		p.fillAround(g, want, firm, g.priority)
	}
}

// fillAround fills while stand-ins hold the places of the draining copies of at least a priority.
func (p *pass) fillAround(g *group, want, firm, priority int) {
	var standIns []tenant
	if want > 0 && (firm > 0 || p.hasRoomFor(g)) {
		standIns = p.drainPlaces(priority)
	}
	hold := func(sign int) {
		for _, t := range standIns {
			h := p.host(t.Node)
			p.putHost(h, h.adjusted(p.batch, t, sign))
		}
	}
	hold(+1)
	p.fillAnywhere(g, want, firm)
	hold(-1)
}

func (p *pass) hasRoomFor(g *group) bool {
	d := p.demandOf(p.now(g))
	for h := range p.roomiest(d.size.MilliCores) {
		if h.admits(d) {
			return true
		}
	}
	return false
}

// drainPlaces returns the copies that the drains would place now, were it not for
// max_parallel. Boundless groups get none: they can give up copies instead.
func (p *pass) drainPlaces(priority int) (places []tenant) {
	trial := newPass(p.snapshot(), p.Conditions, p.labels)
	trial.unpaced = true
	for _, name := range p.drainingApps(priority) {
		trial.watchReach(trial.app(name))
		if master := trial.app(name).masterRecord(); master != nil && master.standing == onDrainingNode {
			trial.tendMaster(name)
		}
		for _, g := range trial.openGroups(name) {
			if !g.boundless() {
				trial.drain(g)
			}
		}
		p.wait.onAnyChange = true
	}
	p.wait.wakeAt(trial.wait.until)
	for i, c := range trial.changes {
		if r := trial.record(c.ID); c.Op == OpPlace && r != nil {
			standIn := *r
			standIn.ID.Index = MaxExecutorsPerGroup + i // no real copy has this index
			places = append(places, tenant{&standIn, trial.group(c.ID.App, c.ID.Group).rules})
		}
	}
	return places
}

// drainingApps lists, in turn, the apps of at least a priority with a copy on a draining node.
func (s *ledger) drainingApps(priority int) (names []string) {
	byTurn := map[string]string{}
	for id := range s.draining.All() {
		for held := range s.host(id).shares.Values() {
			if held.priority >= priority {
				byTurn[s.app(held.app).turn] = held.app
			}
		}
	}
	for _, turn := range sortedKeys(byTurn) {
		names = append(names, byTurn[turn])
	}
	return names
}
