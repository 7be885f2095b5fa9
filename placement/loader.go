package placement

import "slices"

// loader fills a ledger that has no apps yet. It builds each group and host in
// place and stores it once, since a swap for each copy costs several times as much.
type loader struct {
	*editor
	filled map[NodeID]*host
}

// load starts every host afresh, with its node and its stopping copies.
func (e *editor) load() loader {
	l := loader{e, make(map[NodeID]*host, e.hosts.Len())}
	for id, h := range e.hosts.All() {
		l.filled[id] = &host{Node: h.Node, stopping: h.stopping}
	}
	return l
}

// loadCopy adds a copy to a group that has yet to be loaded.
func (l loader) loadCopy(g *group, r *record) {
	if g.tally(l.batch, r, +1); !r.Phase.Finished() {
		l.filled[r.Node].tally(l.batch, tenant{r, g.rules}, +1)
	}
}

// loadGroup adds a group to an app that has yet to be loaded.
func (l loader) loadGroup(a *app, g *group) {
	preemptible := 0
	for r := range g.records.Values() {
		preemptible += one(!r.Phase.Finished() && tenant{r, g.rules}.preemptible())
	}
	l.charge(g.rules, g.liveCores+g.lostCores, preemptible)
	a.sumIn(l.batch, g)
}

func (l loader) loadApp(a *app) {
	l.enrol(a, true)
	l.apps = l.apps.SetIn(l.batch, a.Spec.Name, a)
}

// store ends the loading. The apps come after the hosts: whether one is settled depends on its master's host.
func (l loader) store() {
	for _, h := range slices.Collect(l.hosts.Values()) {
		l.putHost(h, l.filled[h.ID])
	}
	for _, a := range slices.Collect(l.apps.Values()) {
		l.putApp(a)
	}
	l.recheckAll()
}
