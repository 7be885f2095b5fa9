package placement

import (
	"iter"
	"slices"

	"covey/placement/tree"
)

// State is the nodes, queues and apps of a mesh with their packing plan. It is
// immutable: an edit returns a new State that shares most of the old one. The
// maps and slices that it hands out are shared too, and must not be changed.
// The zero value is an empty mesh.
type State struct {
	version  uint64
	epoch    uint64 // the last one given
	arrivals uint64 // the last place given in the order of arrival

	hosts    tree.Map[NodeID, *host]
	apps     tree.Map[string, *app]
	queues   tree.Map[string, queue]
	stopping tree.Map[string, tree.Map[string, Stopping]] // by app, then stoppingKey
	shapes   tree.Map[string, Shape]

	// The rest is derived from the above.
	names      tree.Map[string, NodeID]
	byFree     tree.Map[int64, tree.Map[string, *host]] // open hosts by free cores, then name
	heads      tree.Map[string, *host]                  // open head nodes by name
	misfitted  tree.Map[NodeID, struct{}]               // hosts that hold what no longer fits
	unsettled  tree.Map[string, string]                 // apps that may need a change, by turn
	priorities tree.Map[int, int]                       // executors that could be preempted
}

// Version is the plan version. It grows by one with each edit or commit that
// changes anything, and when an executor finishes.
func (s State) Version() uint64 { return s.version }

// Nodes yields every node by name.
func (s State) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for id := range s.names.Values() {
			if !yield(*s.host(id).Node) {
				return
			}
		}
	}
}

// Node returns the node with an ID.
func (s State) Node(id NodeID) (Node, bool) {
	if h := s.host(id); h != nil {
		return *h.Node, true
	}
	return Node{}, false
}

// FindNode returns the node with a name, or an ErrNotFound.
func (s State) FindNode(name string) (Node, error) {
	if h := s.hostNamed(name); h != nil {
		return *h.Node, nil
	}
	return Node{}, notFound("node", name, keysOf(s.names))
}

// Allocated returns what the plan has given away on a node.
func (s State) Allocated(id NodeID) Resources {
	if h := s.host(id); h != nil {
		return h.used
	}
	return Resources{}
}

// Apps yields every app by name.
func (s State) Apps() iter.Seq[App] {
	return func(yield func(App) bool) {
		for a := range s.apps.Values() {
			if !yield(a.App) {
				return
			}
		}
	}
}

// App returns the app with a name.
func (s State) App(name string) (App, bool) {
	if a := s.app(name); a != nil {
		return a.App, true
	}
	return App{}, false
}

// FindApp returns the app with a name, or an ErrNotFound.
func (s State) FindApp(name string) (App, error) {
	if a, ok := s.App(name); ok {
		return a, nil
	}
	return App{}, notFound("app", name, keysOf(s.apps))
}

// ChangedNodes yields the nodes whose record, executors or stopping copies may
// differ from old's, removed nodes and those of copies no longer Held included.
func (s State) ChangedNodes(old State) iter.Seq[NodeID] { return s.hosts.Diff(old.hosts) }

// ChangedApps yields the apps whose spec, executors or stopping copies may
// differ from old's, deleted apps included.
func (s State) ChangedApps(old State) iter.Seq[string] {
	names := slices.AppendSeq(slices.Collect(s.apps.Diff(old.apps)), s.stopping.Diff(old.stopping))
	slices.Sort(names)
	return slices.Values(slices.Compact(names))
}

func (s *State) host(id NodeID) *host {
	h, _ := s.hosts.Get(id)
	return h
}

func (s *State) hostNamed(name string) *host {
	if id, ok := s.names.Get(name); ok {
		return s.host(id)
	}
	return nil
}

func (s *State) app(name string) *app {
	a, _ := s.apps.Get(name)
	return a
}

func (s *State) group(appName, name string) *group {
	if a := s.app(appName); a != nil {
		return a.group(name)
	}
	return nil
}

func (s *State) record(id ExecutorID) *record {
	if g := s.group(id.App, id.Group); g != nil {
		r, _ := g.records.Get(id.Index)
		return r
	}
	return nil
}

// roomiest yields the open hosts with at least so many cores free, most free first, then by name.
func (s *State) roomiest(milliCores int64) iter.Seq[*host] {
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
func (s *State) tightest(milliCores int64) iter.Seq[*host] {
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

func keysOf[V any](m tree.Map[string, V]) []string {
	keys := make([]string, 0, m.Len())
	for key := range m.All() {
		keys = append(keys, key)
	}
	return keys
}
