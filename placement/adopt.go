package placement

import "reflect"

func (s ledger) RaiseEpochs(floor uint64) ledger {
	s.epoch = max(s.epoch, floor)
	return s
}

func (s ledger) Adopt(backup ledger, epochFloor uint64) ledger {
	l := ledger{
		version: max(s.version, backup.version), epoch: max(s.epoch, backup.epoch, epochFloor), arrivals: backup.arrivals,
		hosts: s.hosts, names: s.names, byFree: s.byFree, heads: s.heads, draining: s.draining, stopping: s.stopping, shapes: backup.shapes,
	}.edit().load()
	for q := range backup.queues.Values() {
		l.putQueue(q.Queue)
	}
	for saved := range backup.apps.Values() {
		l.adoptApp(saved, &backup, &s)
	}
	l.store()
	for name := range s.apps.All() {
		for _, r := range s.recordsOf(name) {
			now := l.record(r.ID)
			if stays := now != nil && !now.Phase.Finished(); !stays {
				l.awaitEnd(r)
			}
		}
	}
	return l.done()
}

func (l loader) adoptApp(saved *app, backup, present *ledger) {
	a := &app{App: saved.App, arrival: saved.arrival, turn: saved.turn}
	if old := present.app(a.Spec.Name); old != nil {
		a.Version = max(a.Version, old.Version+uint64(one(!reflect.DeepEqual(a.Spec, old.Spec))))
	}
	for was := range saved.groups.Values() {
		g := &group{rules: was.rules, spec: was.spec, current: was.current, inFile: was.inFile, since: was.since}
		for r := range was.records.Values() {
			if r.Phase.Finished() {
				l.loadCopy(g, r)
			}
		}
		if old := present.group(g.app, g.name); old != nil {
			l.keepAlike(g, old)
		}
		// A copy that may not run twice, and had a place in the backup, may have run since.
		for r := range was.records.Values() {
			if r.runsOnce() && g.record(r.ID.Index) == nil {
				l.loadCopy(g, backup.ended(r, PhaseFailed, lostExit("it was running when the backup was made")))
			}
		}
		l.loadGroup(a, g)
	}
	l.loadApp(a)
}

// keepAlike gives g those of old's copies that were made from a template like its own.
func (l loader) keepAlike(g, old *group) {
	alike := likeness{}
	for r := range old.records.Values() {
		if g.record(r.ID.Index) == nil && alike.of(r.made, g.current) {
			kept := *r
			kept.made, kept.Revision, kept.outdated = g.current, g.current.number, false
			l.loadCopy(g, &kept)
		}
	}
}
