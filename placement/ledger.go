package placement

import (
	"iter"
	"slices"

	"covey/placement/tree"
)

// ledger is the content of a State. Its methods are documented there.
type ledger struct {
	version  uint64
	epoch    uint64 // the last one given
	arrivals uint64 // the last place given in the order of arrival

	hosts    tree.Map[NodeID, *host]
	apps     tree.Map[string, *app]
	queues   tree.Map[string, queue]
	stopping tree.Map[string, tree.Map[string, Stopping]] // by app, then stoppingKey
	shapes   tree.Map[string, gpuShape]

	// The rest is derived from the above.
	names      tree.Map[string, NodeID]
	byFree     tree.Map[int64, tree.Map[string, *host]] // open hosts by free cores, then name
	heads      tree.Map[string, *host]                  // open head nodes by name
	draining   tree.Map[NodeID, struct{}]               // hosts that drain, and are not down
	misfitted  tree.Map[NodeID, struct{}]               // hosts that hold what no longer fits
	unsettled  tree.Map[string, string]                 // apps that may need a change, by turn
	priorities tree.Map[int, int]                       // executors that could be preempted
}

func (s ledger) Version() uint64 { return s.version }

func (s ledger) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for id := range s.names.Values() {
			if !yield(*s.host(id).Node) {
				return
			}
		}
	}
}

func (s ledger) Node(id NodeID) (Node, bool) {
	if h := s.host(id); h != nil {
		return *h.Node, true
	}
	return Node{}, false
}

func (s ledger) FindNode(name string) (Node, error) {
	if h := s.hostNamed(name); h != nil {
		return *h.Node, nil
	}
	return Node{}, notFound("node", name, keysOf(s.names))
}

func (s ledger) Allocated(id NodeID) Resources {
	if h := s.host(id); h != nil {
		return h.used
	}
	return Resources{}
}

func (s ledger) Apps() iter.Seq[App] {
	return func(yield func(App) bool) {
		for a := range s.apps.Values() {
			if !yield(a.App) {
				return
			}
		}
	}
}

func (s ledger) App(name string) (App, bool) {
	if a := s.app(name); a != nil {
		return a.App, true
	}
	return App{}, false
}

func (s ledger) FindApp(name string) (App, error) {
	if a, ok := s.App(name); ok {
		return a, nil
	}
	return App{}, notFound("app", name, keysOf(s.apps))
}

func (s ledger) ChangedNodes(old ledger) iter.Seq[NodeID] { return s.hosts.Diff(old.hosts) }

func (s ledger) ChangedApps(old ledger) iter.Seq[string] {
	names := slices.AppendSeq(slices.Collect(s.apps.Diff(old.apps)), s.stopping.Diff(old.stopping))
	slices.Sort(names)
	return slices.Values(slices.Compact(names))
}

func (s *ledger) host(id NodeID) *host {
	h, _ := s.hosts.Get(id)
	return h
}

func (s *ledger) hostNamed(name string) *host {
	if id, ok := s.names.Get(name); ok {
		return s.host(id)
	}
	return nil
}

func (s *ledger) app(name string) *app {
	a, _ := s.apps.Get(name)
	return a
}

func (s *ledger) group(appName, name string) *group {
	if a := s.app(appName); a != nil {
		return a.group(name)
	}
	return nil
}

func (s *ledger) record(id ExecutorID) *record {
	if g := s.group(id.App, id.Group); g != nil {
		return g.record(id.Index)
	}
	return nil
}

// roomiest yields the open hosts with at least so many cores free, most free first, then by name.
func (s *ledger) roomiest(milliCores int64) iter.Seq[*host] {
	return func(yield func(*host) bool) {
		for rank := s.byFree.Len() - 1; rank >= 0; rank-- {
			free, hosts := s.byFree.At(rank)
			if free < milliCores {
				return
			}
			for h := range hosts.Values() {
				if !yield(h) {
					return
				}
			}
		}
	}
}

// tightest is roomiest with the fewest free cores first.
func (s *ledger) tightest(milliCores int64) iter.Seq[*host] {
	return func(yield func(*host) bool) {
		for _, hosts := range s.byFree.From(milliCores) {
			for h := range hosts.Values() {
				if !yield(h) {
					return
				}
			}
		}
	}
}
