package placement

import (
	"cmp"
	"slices"
)

// misfits returns the copies that a host must lose after it or a spec has
// changed. It admits the tenants again, those most worth keeping first.
func (s *ledger) misfits(h *host) (out []*record) {
	if h.Down {
		return nil
	}
	kept := &host{Node: h.Node}
	for _, t := range slices.SortedFunc(h.tenants(), s.byWorth) {
		d := &demand{t.rules, t.made, t.Size, s.queue(t.rules.queue).matcher}
		if kept.firstObstacle(d, mastersOnly, shortOfMemory) == noObstacle && kept.holdsDevices(t.GPUs, t.Size.MilliGPUs) {
			kept = kept.with(t)
		} else {
			out = append(out, t.record)
		}
	}
	return out
}

// byWorth puts first the copies whose loss costs most. A dedicated master
// comes last: it is the one that asked for a node without executors.
func (s *ledger) byWorth(a, b tenant) int {
	return cmp.Or(
		one(a.rules.dedicated)-one(b.rules.dedicated),
		one(b.rules.master)-one(a.rules.master),
		one(b.runsOnce())-one(a.runsOnce()),
		cmp.Compare(s.app(a.ID.App).turn, s.app(b.ID.App).turn),
		a.ID.Compare(b.ID),
	)
}

func (e *editor) recheck(id NodeID) {
	e.misfitted = mark(e.batch, e.misfitted, id, len(e.misfits(e.host(id))) > 0)
}

func (e *editor) recheckIfMisfitted(id NodeID) {
	if _, ok := e.misfitted.Get(id); ok {
		e.recheck(id)
	}
}

func (e *editor) recheckAll() {
	all := e.snapshot().hosts
	for id := range all.All() {
		e.recheck(id)
	}
}
