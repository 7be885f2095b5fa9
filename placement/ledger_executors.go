package placement

import (
	"encoding/binary"
	"iter"
)

func (s ledger) Executor(id ExecutorID) (Executor, bool) {
	if r := s.record(id); r != nil {
		return r.Executor, true
	}
	return Executor{}, false
}

func (s ledger) Executors(app string) iter.Seq[Executor] {
	return func(yield func(Executor) bool) {
		a := s.app(app)
		if a == nil {
			return
		}
		for g := range a.groups.Values() {
			for r := range g.records.Values() {
				if !yield(r.Executor) {
					return
				}
			}
		}
	}
}

func (s ledger) OnNode(id NodeID) iter.Seq[Executor] {
	return func(yield func(Executor) bool) {
		if h := s.host(id); h != nil {
			for t := range h.tenants() {
				if !yield(t.Executor) {
					return
				}
			}
		}
	}
}

func (s ledger) StoppingOn(id NodeID) iter.Seq[Stopping] {
	if h := s.host(id); h != nil {
		return h.stopping.Values()
	}
	return func(func(Stopping) bool) {}
}

func (s ledger) StoppingOf(app string) iter.Seq[Stopping] {
	copies, _ := s.stopping.Get(app)
	return copies.Values()
}

func (s ledger) Held(e Executor) bool {
	copies, _ := s.stopping.Get(e.ID.App)
	for _, oldest := range copies.From(stoppingKey(e.ID, 0)) {
		return oldest.ID == e.ID && oldest.Epoch < e.Epoch
	}
	return false
}

// stoppingKey sorts an app's copies by group, index and epoch.
func stoppingKey(id ExecutorID, epoch uint64) string {
	key := append([]byte(id.Group), 0)
	key = binary.BigEndian.AppendUint64(key, uint64(id.Index))
	return string(binary.BigEndian.AppendUint64(key, epoch))
}

func (s ledger) Template(e Executor) Template {
	if r := s.record(e.ID); r != nil {
		return r.made.Template
	}
	return Template{}
}

func (s ledger) Outdated(e Executor) bool {
	r := s.record(e.ID)
	return r != nil && r.outdated
}

func (s ledger) NodeName(e Executor) string {
	if h := s.host(e.Node); h != nil {
		return h.Name
	}
	if r := s.record(e.ID); r != nil {
		return r.nodeName
	}
	return ""
}

// GroupCounts counts one group's executors.
type GroupCounts struct {
	// Desired is the count asked for, or as many of a service as its total cores
	// allow; under All, those placed or finished.
	Desired int
	// Placed, Ready and Outdated leave out finished copies and those on down nodes.
	Placed, Ready, Done, Failed, Outdated int
}

func (s ledger) Counts(app, group string) GroupCounts {
	g := s.group(app, group)
	if g == nil {
		return GroupCounts{}
	}
	counts := GroupCounts{g.desired(), g.live, g.ready, g.done, g.failed, g.outdated}
	if g.master && s.Finished(app) {
		counts.Desired = 0
	}
	return counts
}

func (s ledger) Finished(app string) bool {
	a := s.app(app)
	return a != nil && a.finished()
}
