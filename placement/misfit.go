package placement

import (
	"cmp"
	"iter"
	"slices"

	"covey/placement/tree"
)

// misfits returns the copies that a host must lose after it or a spec has
// changed. It admits the tenants again, those most worth keeping first.
func (s *ledger) misfits(h *host) []*record {
	return s.refused(h.Node, slices.Values(slices.SortedFunc(h.tenants(), s.byWorth)))
}

// refused admits tenants to an empty node in turn, and returns those that it cannot take.
func (s *ledger) refused(n *Node, tenants iter.Seq[tenant]) (out []*record) {
	if n.Down {
		return nil
	}
	kept, batch := host{Node: n}, new(tree.Batch)
	for t := range tenants {
		d := demand{t.rules, t.made, t.Size, s.queue(t.rules.queue).matcher}
		if kept.firstObstacle(&d, mastersOnly, shortOfMemory) == noObstacle && kept.holdsDevices(t.GPUs, t.Size.MilliGPUs) {
			kept.tally(batch, t, +1)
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

// recheck notes whether a host has misfits. Order decides only which they are, so it need not sort.
func (e *editor) recheck(id NodeID) {
	h := e.host(id)
	e.misfitted = mark(e.batch, e.misfitted, id, len(e.refused(h.Node, h.tenants())) > 0)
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
