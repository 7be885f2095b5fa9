package placement

import (
	"encoding/binary"
	"iter"

	"covey/placement/tree"
)

// App is an app as the mesh holds it.
type App struct {
	// Spec is the current one, with scaled counts.
	Spec AppSpec `json:"spec"`
	// Version grows by one with each change to Spec.
	Version uint64 `json:"version"`
}

// app is an App with its groups and its place in line.
type app struct {
	App
	arrival uint64
	turn    string
	groups  tree.Map[string, *group] // the master's too

	// These sum over the groups of executors, so that no change need visit them all.
	open       tree.Map[string, struct{}] // groups that may need a change
	live       int
	once       int // live copies that may not run twice
	ended      int
	unfinished int // groups
}

// turnOf sorts apps in the order in which they are served: priority, then arrival.
func turnOf(priority int, arrival uint64) string {
	key := binary.BigEndian.AppendUint32(nil, uint32(maxPriority-priority))
	return string(binary.BigEndian.AppendUint64(key, arrival))
}

func (a *app) group(name string) *group {
	g, _ := a.groups.Get(name)
	return g
}

func (a *app) executorGroups() iter.Seq[*group] {
	return func(yield func(*group) bool) {
		for g := range a.groups.Values() {
			if !g.master && !yield(g) {
				return
			}
		}
	}
}

func (a *app) finished() bool { return a.ended > 0 && a.unfinished == 0 }

func (a *app) colocated() bool {
	return a.Spec.Master != nil && a.Spec.Master.Placement == MasterColocate
}

// masterRecord returns the master's copy, or nil.
func (a *app) masterRecord() *record {
	if g := a.group(MasterGroup); g != nil {
		return g.record(0)
	}
	return nil
}

// sumOut takes a group out of the app's sums. It comes before any change to the group.
func (a *app) sumOut(g *group) { a.sum(g, -1) }

// sumIn stores a changed or new group.
func (a *app) sumIn(b *tree.Batch, g *group) {
	a.groups = a.groups.SetIn(b, g.name, g)
	a.open = mark(b, a.open, g.name, !g.master && !g.settled())
	a.sum(g, +1)
}

func (a *app) sum(g *group, sign int) {
	if !g.master {
		a.live += sign * g.live
		a.once += sign * g.once
		a.ended += sign * g.finished()
		a.unfinished += sign * one(g.live+g.lost.Len()+g.missing() > 0)
	}
}

// settled reports whether the planner can have nothing to do for the app.
func (s *ledger) settled(a *app) bool {
	master := a.group(MasterGroup)
	switch {
	case a.open.Len() > 0:
		return false
	case master == nil:
		return true
	case a.finished():
		return master.records.Len() == 0
	default:
		return master.settled() && !s.lonely(a)
	}
}

// masterHost returns the live host of the app's master, or nil.
func (s *ledger) masterHost(a *app) *host {
	if r := a.masterRecord(); r != nil && r.standing != onDownNode {
		return s.host(r.Node)
	}
	return nil
}

// lonely reports whether a colocated master has a node, but none of the executors that its app wants.
func (s *ledger) lonely(a *app) bool {
	if !a.colocated() || a.unfinished == 0 {
		return false
	}
	h := s.masterHost(a)
	return h != nil && h.executorsOf(a.Spec.Name) == 0
}

// lastCompanion reports whether r is the only executor beside its colocated master.
func (s *ledger) lastCompanion(r *record) bool {
	a := s.app(r.ID.App)
	if !a.colocated() || r.ID.IsMaster() {
		return false
	}
	h := s.masterHost(a)
	return h != nil && h.ID == r.Node && h.executorsOf(r.ID.App) == 1
}
