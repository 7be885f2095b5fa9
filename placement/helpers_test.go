package placement

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// story drives a State as the leader does, and checks the rules after every pass.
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

// node has 1 GiB for each core, and labels written as k=v.
func node(name string, cores int64, labels ...string) Node {
	n := Node{ID: NodeID("id-" + name), Name: name, Labels: map[string]string{},
		Capacity: Resources{MilliCores: cores * Milli, MemoryMiB: cores * 1024}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		n.Labels[key] = value
	}
	return n
}

func workers(count int, cores int64) GroupSpec {
	return GroupSpec{Count: count, Template: Template{Size: Resources{MilliCores: cores * Milli}}}
}

func appOf(name string, g GroupSpec) AppSpec {
	return AppSpec{Name: name, Groups: map[string]GroupSpec{"w": g}}
}

func (a AppSpec) withMaster(where MasterPlacement) AppSpec {
	a.Master = &MasterSpec{Placement: where}
	return a
}

func (a AppSpec) withPriority(priority int) AppSpec {
	a.Priority = priority
	return a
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

// sharedData returns a path among the outside data sets, and skips where they are absent.
func sharedData(t testing.TB, name string) string {
	path := filepath.Join("..", "..", "shared", "data", name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the data set %s is absent", path)
	}
	return path
}
