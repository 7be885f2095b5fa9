package placement

import (
	"fmt"
	"slices"
	"testing"
)

// largeMesh has ten executors a node asked for, in apps of the given size, and none placed yet.
func largeMesh(t testing.TB, nodes, executorsPerApp int, strategy Strategy) ledger {
	var s ledger
	var err error
	for i := range nodes {
		if s, err = s.PutNode(node(fmt.Sprintf("n%05d", i), 32, fmt.Sprint("zone=z", i%3))); err != nil {
			t.Fatal(err)
		}
	}
	for i := range nodes * 10 / executorsPerApp {
		g := workers(executorsPerApp, 1+int64(i%3))
		g.Strategy = strategy
		if s, _, err = s.ApplyApp(appOf(fmt.Sprint("app", i), g), epoch); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func BenchmarkPlanEverything(b *testing.B) {
	for _, strategy := range []Strategy{Spread, Consolidate, Pack} {
		for _, nodes := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", strategy, nodes), func(b *testing.B) {
				s := largeMesh(b, nodes, 100, strategy)
				b.ReportAllocs()
				for b.Loop() {
					if steps := new(planner).Plan(s, Conditions{Now: epoch}).Steps; len(steps) != 10*nodes {
						b.Fatalf("placed %d executors", len(steps))
					}
				}
			})
		}
	}
}

// BenchmarkAddOne scales one app by one in a plan of 10,000 nodes and 100,000 executors.
func BenchmarkAddOne(b *testing.B) {
	for _, c := range []struct {
		name                   string
		executorsPerApp, stuck int
	}{{"small-apps", 100, 0}, {"apps-on-every-node", 50_000, 0}, {"10000-apps-stuck", 100, 10_000}} {
		b.Run(c.name, func(b *testing.B) {
			s := &story{TB: b, ledger: largeMesh(b, 10_000, c.executorsPerApp, Spread), Conditions: Conditions{Now: epoch}}
			s.plan()
			for i := range c.stuck {
				s.apply(appOf(fmt.Sprint("stuck", i), workers(1, 33)))
			}
			for b.Loop() {
				s.scale("app0", c.executorsPerApp+1).expectChanges(1)
				b.StopTimer()
				s.scale("app0", c.executorsPerApp).expectChanges(1)
				b.StartTimer()
			}
		})
	}
}

// BenchmarkRebalance evens out 50,000 executors after the mesh has doubled to 10,000 nodes.
func BenchmarkRebalance(b *testing.B) {
	s := &story{TB: b, ledger: largeMesh(b, 5_000, 50_000, Spread)}
	s.plan()
	for i := range 5_000 {
		s.put(node(fmt.Sprint("new", i), 32))
	}
	for b.Loop() {
		if steps, err := s.Rebalance("", 0, s.Conditions); err != nil || len(steps) != 25_000 {
			b.Fatalf("%d moves: %v", len(steps), err)
		}
	}
}

// BenchmarkScaleStuck is the leader's work for an app that no node suits: scale, plan, and say why it waits.
func BenchmarkScaleStuck(b *testing.B) {
	for _, nodes := range []int{3, 1_000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			s := &story{TB: b, ledger: largeMesh(b, nodes, 10, Spread), Conditions: Conditions{Now: epoch}}
			s.apply(appOf("stuck", workers(1, 1).withRequire("disk=none")))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if len(s.scale("stuck", 2+i%2).Pending("stuck", s.Conditions)) != 1 {
					b.Fatal("the app does not wait")
				}
			}
		})
	}
}

// BenchmarkAdopt restores a backup onto the 50,000 executors that it was made from.
func BenchmarkAdopt(b *testing.B) {
	s := new(planner).Plan(largeMesh(b, 5_000, 100, Spread), Conditions{Now: epoch}).Next
	b.ReportAllocs()
	for b.Loop() {
		if s.Adopt(s, 0).Counts("app0", "w").Placed != 100 {
			b.Fatal("executors were lost")
		}
	}
}

// BenchmarkImport restores a plan of 5,000 nodes and 50,000 executors.
func BenchmarkImport(b *testing.B) {
	image := new(planner).Plan(largeMesh(b, 5_000, 100, Spread), Conditions{Now: epoch}).Next.Export()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := importImage(image); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkCommitAndObserve is every replica's work for 1,000 executors: verify their places, then mark them ready.
func BenchmarkCommitAndObserve(b *testing.B) {
	s := largeMesh(b, 100, 100, Spread)
	planned := new(planner).Plan(s, Conditions{Now: epoch})
	changes := slices.Concat(planned.Steps...)
	var facts []Fact
	for _, c := range changes {
		facts = append(facts, Fact{ID: c.ID, Epoch: planned.Next.record(c.ID).Epoch, Phase: PhaseReady})
	}
	b.ReportAllocs()
	for b.Loop() {
		if next, err := s.Commit(changes); err != nil || next.Observe(facts).Counts("app0", "w").Ready != 100 {
			b.Fatalf("not all are ready: %v", err)
		}
	}
}
