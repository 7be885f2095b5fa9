package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// story drives a State as the leader does, and commits every pass.
type story struct {
	testing.TB
	ledger
	Conditions
	planner planner
	last    outcome
}

func newStory(t testing.TB, nodes ...Node) *story {
	s := &story{TB: t, Conditions: Conditions{Now: epoch}}
	for _, n := range nodes {
		s.put(n)
	}
	return s
}

func threeNodes(t *testing.T, cores int64) *story {
	return newStory(t, node("a", cores), node("b", cores), node("c", cores))
}

func (s *story) edited(next ledger, err error) *story {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
	s.ledger = next
	return s.plan()
}

func (s *story) plan() *story {
	s.Helper()
	s.last = s.planner.Plan(s.ledger, s.Conditions)
	next, err := s.Commit(slices.Concat(s.last.Steps...))
	if err != nil {
		s.Fatal(err)
	}
	s.ledger = next
	return s
}

func (s *story) put(n Node) *story { s.Helper(); return s.edited(s.PutNode(n)) }

func (s *story) changeNode(name string, change func(*Node)) *story {
	s.Helper()
	n, err := s.FindNode(name)
	if err != nil {
		s.Fatal(err)
	}
	change(&n)
	return s.put(n)
}

func (s *story) apply(spec AppSpec) *story {
	s.Helper()
	next, _, err := s.ApplyApp(spec, s.Now)
	return s.edited(next, err)
}

func (s *story) scale(app string, count int) *story {
	s.Helper()
	return s.edited(s.Scale(ScaleApp{App: app, Counts: map[string]Count{"": {N: count}}}, s.Now))
}

func (s *story) after(d time.Duration) *story {
	s.Helper()
	s.Now = s.Now.Add(d)
	return s.plan()
}

func (s *story) pause(names ...string) *story {
	s.Paused = func(id NodeID) bool { return slices.Contains(names, strings.TrimPrefix(string(id), "id-")) }
	s.Hesitant = len(names) > 0
	s.PausedVersion++
	return s.plan()
}

func (s *story) rebalance(app string, maxMoves, wantMoves int) *story {
	s.Helper()
	steps, err := s.Rebalance(app, maxMoves, s.Conditions)
	if moves := slices.Concat(steps...); err != nil || len(moves) != wantMoves {
		s.Fatalf("Rebalance = %v, %v; want %d moves", moves, err, wantMoves)
	}
	return s.edited(s.Commit(slices.Concat(steps...)))
}

// report has the named copies, or all unfinished ones of the app, reach a phase.
func (s *story) report(app string, phase Phase, ids ...string) *story {
	s.Helper()
	var facts []Fact
	for e := range s.Executors(app) {
		if len(ids) == 0 || slices.Contains(ids, e.ID.String()) {
			facts = append(facts, Fact{ID: e.ID, Epoch: e.Epoch, Phase: phase})
		}
	}
	return s.edited(s.Observe(facts), nil)
}

// layout reads like "a:M2 b:1": the master and two executors on a, one on b.
func (s *story) layout(app string) string {
	var parts []string
	for n := range s.Nodes() {
		h, text := s.host(n.ID), ""
		if master, ok := s.Executor(MasterID(app)); ok && master.Node == n.ID {
			text = "M"
		}
		if count := h.executorsOf(app); count > 0 {
			text += fmt.Sprint(count)
		}
		if text != "" {
			parts = append(parts, n.Name+":"+text)
		}
	}
	return strings.Join(parts, " ")
}

func (s *story) expect(app, layout string) *story {
	s.Helper()
	if got := s.layout(app); got != layout {
		s.Fatalf("%s is laid out as %q, want %q; pending: %v", app, got, layout, s.Pending(app, s.Conditions))
	}
	return s
}

func (s *story) expectPending(app, reason string, underWay bool) *story {
	s.Helper()
	pending := s.Pending(app, s.Conditions)
	if !slices.ContainsFunc(pending, func(p Pending) bool { return p.Reason == reason && p.UnderWay == underWay }) {
		s.Fatalf("pending = %+v, want %q, under way %t", pending, reason, underWay)
	}
	return s
}

func (s *story) expectChanges(n int) *story {
	s.Helper()
	if got := slices.Concat(s.last.Steps...); len(got) != n {
		s.Fatalf("%d changes, want %d: %v", len(got), n, got)
	}
	return s
}

// expectCores takes the cores of a group on each node, as in "a:3 b:4".
func (s *story) expectCores(app, group, want string) *story {
	s.Helper()
	cores := map[string]int64{}
	for e := range s.Executors(app) {
		if e.ID.Group == group && !s.host(e.Node).Down {
			cores[s.NodeName(e)] += e.Size.MilliCores
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(cores)) {
		parts = append(parts, name+":"+milliText(cores[name]))
	}
	if got := strings.Join(parts, " "); got != want {
		s.Fatalf("%s.%s has cores %q, want %q; pending: %v", app, group, got, want, s.Pending(app, s.Conditions))
	}
	return s
}

func (s *story) expectNothingPending(app string) *story {
	s.Helper()
	if pending := s.Pending(app, s.Conditions); len(pending) > 0 {
		s.Fatalf("pending = %+v, want none", pending)
	}
	return s
}

func (s *story) expectCounts(app string, want GroupCounts) *story {
	s.Helper()
	if got := s.Counts(app, "w"); got != want {
		s.Fatalf("counts = %+v, want %+v", got, want)
	}
	return s
}

func (s *story) expectBlocker(name, want string) *story {
	s.Helper()
	if got := s.DrainBlocker(NodeID("id-"+name), s.Conditions); got != want {
		s.Fatalf("the drain is blocked by %q, want %q", got, want)
	}
	return s
}
