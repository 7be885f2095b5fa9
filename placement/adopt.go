package placement

import (
	"reflect"
	"slices"
)

func (s ledger) RaiseEpochs(floor uint64) ledger {
	s.epoch = max(s.epoch, floor)
	return s
}

func (s ledger) Adopt(backup ledger, epochFloor uint64) ledger {
	e := s.edit()
	for name := range s.apps.All() {
		for _, r := range s.recordsOf(name) {
			e.swap(r, nil)
		}
		e.enrol(e.app(name), false)
	}
	e.ledger = ledger{
		version: max(s.version, backup.version), epoch: max(s.epoch, backup.epoch, epochFloor), arrivals: backup.arrivals,
		hosts: e.hosts, names: e.names, byFree: e.byFree, heads: e.heads, stopping: e.stopping, shapes: backup.shapes,
	}
	for q := range backup.queues.Values() {
		e.putQueue(q.Queue)
	}
	for a := range backup.apps.Values() {
		e.adoptApp(a, s.app(a.Spec.Name))
		e.adoptCopies(a, &backup, &s)
	}
	for name := range s.apps.All() {
		for _, r := range s.recordsOf(name) {
			now := e.record(r.ID)
			if stays := now != nil && !now.Phase.Finished(); !stays && !r.Phase.Finished() && r.standing != onDownNode {
				e.setStopping(Stopping{r.ID, r.Node, r.Epoch, r.Size}, true)
			}
		}
	}
	e.recheckAll()
	return e.done()
}

// adoptApp adds a backup's app with no copies. present is the app of that name that it replaces, or nil.
func (e *editor) adoptApp(saved, present *app) {
	a := &app{App: saved.App, arrival: saved.arrival, turn: saved.turn}
	if present != nil {
		a.Version = max(a.Version, present.Version+uint64(one(!reflect.DeepEqual(a.Spec, present.Spec))))
	}
	for g := range saved.groups.Values() {
		a.sumIn(e.batch, &group{rules: g.rules, spec: g.spec, current: g.current, inFile: g.inFile, since: g.since})
	}
	e.enrol(a, true)
	e.putApp(a)
}

func (e *editor) adoptCopies(saved *app, backup, present *ledger) {
	name := saved.Spec.Name
	for _, r := range backup.recordsOf(name) {
		if r.Phase.Finished() {
			e.swap(nil, r)
		}
	}
	if present.app(name) != nil {
		for _, r := range present.recordsOf(name) {
			g := e.group(name, r.ID.Group)
			if g != nil && g.record(r.ID.Index) == nil && reflect.DeepEqual(r.made.Template, g.current.Template) {
				kept := *r
				kept.made, kept.Revision, kept.outdated = g.current, g.current.number, false
				e.swap(nil, &kept)
			}
		}
	}
	// A copy that may not run twice, and had a place in the backup, may have run since.
	for _, r := range slices.DeleteFunc(backup.recordsOf(name), func(r *record) bool { return !r.runsOnce() }) {
		if e.record(r.ID) == nil {
			lost := record{Executor: r.Executor, made: r.made, nodeName: backup.NodeName(r.Executor)}
			lost.Phase, lost.Exit = PhaseFailed, &Exit{Code: -1, Reason: ExitLost, Message: "it was running when the backup was made"}
			e.swap(nil, &lost)
		}
	}
}
