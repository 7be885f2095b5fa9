package placement

import (
	"cmp"
	"slices"

	"covey/placement/tree"
)

// editor changes a State and keeps its indexes in step. Its batch rewrites
// tree nodes in place, so a host, group or app read before a change must be
// read again after it, and nothing may be changed while it is walked.
type editor struct {
	ledger
	batch *tree.Batch
	// departures counts the copies that gave room back.
	departures int
}

func (s ledger) edit() *editor { return &editor{ledger: s, batch: new(tree.Batch)} }

// snapshot returns a State that later edits leave alone.
func (e *editor) snapshot() ledger {
	e.batch = new(tree.Batch)
	return e.ledger
}

// done returns the result under the next plan version.
func (e *editor) done() ledger {
	e.version++
	return e.snapshot()
}

// putHost puts next in old's place; either may be nil.
func (e *editor) putHost(old, next *host) {
	if old != nil && old.open() && (next == nil || next.Node != old.Node || next.freeCores() != old.freeCores()) {
		e.index(old, false)
	}
	if old == nil || next == nil || next.Node != old.Node {
		e.draining = mark(e.batch, e.draining, cmp.Or(old, next).ID, next != nil && standingOn(next.Node) == onDrainingNode)
	}
	if next == nil {
		e.hosts = e.hosts.DeleteIn(e.batch, old.ID)
		return
	}
	e.hosts = e.hosts.SetIn(e.batch, next.ID, next)
	if next.open() {
		e.index(next, true)
	}
}

func (e *editor) index(h *host, add bool) {
	alike, _ := e.byFree.Get(h.freeCores())
	alike = setOrDelete(e.batch, alike, h.Name, h, add)
	e.byFree = setOrDelete(e.batch, e.byFree, h.freeCores(), alike, alike.Len() > 0)
	if h.Head {
		e.heads = setOrDelete(e.batch, e.heads, h.Name, h, add)
	}
}

func (e *editor) putApp(a *app) {
	e.apps = e.apps.SetIn(e.batch, a.Spec.Name, a)
	unsettled := !e.settled(a)
	if _, listed := e.unsettled.Get(a.turn); listed != unsettled {
		e.unsettled = setOrDelete(e.batch, e.unsettled, a.turn, a.Spec.Name, unsettled)
	}
}

// swap puts next in old's place; either may be nil.
func (e *editor) swap(old, next *record) {
	id := cmp.Or(old, next).ID
	a := e.app(id.App)
	g := a.group(id.Group)
	if old != nil {
		e.occupy(tenant{old, g.rules}, -1)
	}
	if next != nil {
		e.occupy(tenant{next, g.rules}, +1)
	}
	e.regroup(*a, *g, old, next)
}

// regroup is the part of a swap that concerns the group and its app.
func (e *editor) regroup(a app, g group, old, next *record) {
	a.sumOut(&g)
	if old != nil {
		g.tally(e.batch, old, -1)
	}
	if next != nil {
		g.tally(e.batch, next, +1)
	}
	a.sumIn(e.batch, &g)
	e.putApp(&a)
}

// occupy takes a copy's room, or gives it back.
func (e *editor) occupy(t tenant, sign int) {
	if t.Phase.Finished() {
		return
	}
	h := e.host(t.Node)
	e.putHost(h, h.adjusted(e.batch, t, sign))
	e.charge(t.rules, int64(sign)*t.Size.MilliCores, sign*one(t.preemptible()))
	e.departures += one(sign < 0)
}

// charge adds to the cores of a group's queue, and to the executors that could be preempted at its priority.
func (e *editor) charge(r *rules, milliCores int64, preemptible int) {
	q := e.queue(r.queue)
	q.usedCores += milliCores
	e.queues = e.queues.SetIn(e.batch, q.Name, q)
	if preemptible != 0 {
		e.priorities = addTo(e.batch, e.priorities, r.priority, preemptible)
	}
}

func (t tenant) preemptible() bool { return !t.rules.master && !t.runsOnce() }

// amend replaces an unfinished record with a changed copy of it, which must take the same room.
func (e *editor) amend(r *record, change func(*record)) {
	next := *r
	change(&next)
	a, old := e.app(r.ID.App), e.host(r.Node)
	g, h := a.group(r.ID.Group), *old
	s := h.share(g.rules)
	s.members = s.members.SetIn(e.batch, r.ID.Index, &next)
	h.shares = h.shares.SetIn(e.batch, g.key, s)
	e.putHost(old, &h)
	e.regroup(*a, *g, r, &next)
}

// retire takes a copy out of the plan and awaits its end; next, if any, takes its ID.
func (e *editor) retire(r, next *record) {
	e.swap(r, next)
	e.awaitEnd(r)
	e.recheckIfMisfitted(r.Node)
}

// awaitEnd lists a copy that has left the plan as stopping, if its node can still say so.
func (e *editor) awaitEnd(r *record) {
	if !r.Phase.Finished() && r.standing != onDownNode {
		e.setStopping(Stopping{r.ID, r.Node, r.Epoch, r.Size}, true)
	}
}

// fail ends a copy for good, as lost.
func (e *editor) fail(r *record, why string) {
	e.retire(r, e.ended(r, PhaseFailed, lostExit(why)))
}

func lostExit(why string) *Exit { return &Exit{Code: -1, Reason: ExitLost, Message: why} }

// ended returns what is left of a copy once it has finished.
func (s *ledger) ended(r *record, phase Phase, exit *Exit) *record {
	next := record{Executor: r.Executor, made: r.made, nodeName: s.host(r.Node).Name}
	next.Phase, next.Exit = phase, exit
	return &next
}

func (e *editor) setStopping(stop Stopping, add bool) {
	old := e.host(stop.Node)
	h := *old
	h.stopping = setOrDelete(e.batch, h.stopping, stop.Epoch, stop, add)
	e.putHost(old, &h)
	copies, _ := e.stopping.Get(stop.ID.App)
	copies = setOrDelete(e.batch, copies, stoppingKey(stop.ID, stop.Epoch), stop, add)
	e.stopping = setOrDelete(e.batch, e.stopping, stop.ID.App, copies, copies.Len() > 0)
	if successor := e.record(stop.ID); !add && successor != nil && !successor.Phase.Finished() {
		// The successor may start now, so ChangedNodes must name its node.
		waiter := e.host(successor.Node)
		e.putHost(waiter, waiter)
	}
}

func (e *editor) forgetStopping(id NodeID) {
	for _, stop := range slices.Collect(e.StoppingOn(id)) {
		e.setStopping(stop, false)
	}
}
