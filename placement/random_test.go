package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// dice makes random meshes and histories over a few names, so that they collide often.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) nodeName() string { return fmt.Sprint("n", d.IntN(7)) }
func (d dice) appName() string  { return fmt.Sprint("app", d.IntN(6)) }

func (d dice) node(name string) Node {
	n := node(name, pick[int64](d, 2, 4, 4, 6, 8), "zone="+pick(d, "a", "b", "c"), "rack="+pick(d, "r1", "r2"))
	if d.oneIn(2) {
		n.Labels["disk"] = "ssd"
	}
	n.Capacity.MilliGPUs = pick[int64](d, 0, 0, 1, 2, 4) * Milli
	n.Capacity.Custom = map[string]int64{"licence": pick[int64](d, 0, 1, 3)}
	n.Head = d.oneIn(6)
	n.MastersOnly = n.Head && d.oneIn(2)
	return n
}

func (d dice) selector() Selector {
	return pick(d, nil, nil, nil, nil, Selector{"disk=ssd"}, Selector{"zone in (a,b)"}, Selector{"!disk", "zone=c"})
}

func (d dice) near() *Near {
	if !d.oneIn(6) {
		return nil
	}
	near := pick(d, Near{Nodes: []string{d.nodeName()}}, Near{Racks: []string{"r1"}}, Near{Nodes: []string{d.nodeName()}, Racks: []string{"r2"}})
	near.NeverRelax = d.oneIn(4)
	return &near
}

func (d dice) avoid(app string) []string {
	if other := d.appName(); other != app && d.oneIn(7) {
		return []string{other}
	}
	return nil
}

// plainGroup uses only the rules that the naive twin knows.
func (d dice) plainGroup(app string) GroupSpec {
	g := workers(d.IntN(7), pick[int64](d, 1, 1, 2, 3))
	g.Size.MemoryMiB = pick[int64](d, 256, 1024, 3072)
	g.Size.MilliGPUs = pick[int64](d, 0, 0, 0, 0, 0, 0, 300, 500, 1000, 2000)
	g.Size.Custom = map[string]int64{"licence": int64(one(d.oneIn(10)))}
	g.Strategy, g.Require, g.Avoid = pick(d, Spread, Consolidate), d.selector(), d.avoid(app)
	g.MaxPerNode, g.SpreadBy = pick(d, 0, 0, 0, 1, 2), pick(d, "", "", "zone")
	return g
}

func (d dice) group(app string) GroupSpec {
	g := d.plainGroup(app)
	g.Strategy, g.Near, g.MaxParallel = pick(d, Spread, Consolidate, Pack), d.near(), pick(d, 1, 1, 3)
	g.Restart = pick(d, RestartAlways, RestartAlways, RestartAlways, RestartOnFailure, RestartNever)
	if d.oneIn(5) {
		g.MinCount = d.IntN(g.Count + 1)
	}
	if d.oneIn(6) {
		g.TotalMilliCores = max(1, int64(g.MinCount))*g.Size.MilliCores + int64(d.IntN(6))*Milli
	}
	if d.oneIn(8) {
		g.Count = All
	}
	if d.oneIn(8) {
		g.AllCores, g.Size.MilliCores = true, 0
	}
	if d.oneIn(15) {
		g.AllMemory, g.Size.MemoryMiB = true, 0
	}
	if d.oneIn(12) {
		g.Ports = []Port{{"http", 8080}}
	}
	return g
}

func (d dice) app(name string) AppSpec {
	spec := appOf(name, d.group(name)).withPriority(pick(d, 0, 0, 1, 2))
	spec.Queue = pick(d, defaultQueue, defaultQueue, "capped")
	if d.oneIn(3) {
		spec.Groups["x"] = d.group(name)
	}
	if d.oneIn(2) {
		spec = spec.withMaster(pick(d, MasterAny, MasterColocate, MasterColocate, MasterDedicated))
		spec.Master.Require, spec.Master.Near, spec.Master.Avoid = d.selector(), d.near(), d.avoid(name)
		spec.Master.Size.MilliCores = pick[int64](d, 500, 1000, 2000)
	}
	return spec
}

// event changes the story's State or Conditions without planning. A refused edit changes nothing.
func (d dice) event(s *story) {
	app := d.appName()
	switch d.IntN(16) {
	case 0, 1, 2:
		s.ledger, _, _ = s.ApplyApp(d.app(app), s.Now)
	case 3, 4:
		s.ledger, _ = s.Scale(ScaleApp{App: app, Counts: map[string]Count{"w": {N: d.IntN(8)}}}, s.Now)
	case 5:
		s.ledger, _ = s.Scale(ScaleApp{App: app, Remove: []ExecutorID{{app, "w", d.IntN(3)}}}, s.Now)
	case 6:
		if d.oneIn(2) {
			s.ledger, _ = s.DeleteApp(app)
		} else {
			s.ledger, _ = s.RestartApp(app, s.Now)
		}
	case 7:
		if old, ok := s.App(app); ok {
			spec := old.Spec.WithDefaults()
			g := spec.Groups["w"]
			g.Size.MemoryMiB, g.AllMemory = pick[int64](d, 256, 1024, 2048), false
			spec.Groups["w"] = g
			s.ledger, _ = s.ReplaceApp(spec, s.Now)
		}
	case 8, 9, 10:
		d.nodeEvent(s)
	case 11:
		s.Now = s.Now.Add(time.Duration(d.IntN(15)) * time.Second)
	case 12:
		d.rareEvent(s)
	default:
		s.ledger = s.Observe(d.facts(s, app))
	}
}

func (d dice) rareEvent(s *story) {
	if d.oneIn(3) {
		s.ledger, _ = s.PutQueue(Queue{"capped", d.selector(), int64(4+d.IntN(12)) * Milli})
		return
	}
	silent := NodeID("id-" + d.nodeName())
	s.Paused, s.Hesitant = func(id NodeID) bool { return id == silent }, true
	if s.PausedVersion++; !d.oneIn(3) {
		s.Paused, s.Hesitant = nil, false
	}
}

func (d dice) nodeEvent(s *story) {
	name := d.nodeName()
	n, err := s.FindNode(name)
	switch kind := d.IntN(8); {
	case err != nil || kind == 0:
		n = d.node(name)
	case kind == 1:
		s.ledger, _ = s.RemoveNode(n.ID)
		return
	case n.Down || n.Drain != nil:
		n.Down, n.Drain = false, nil
	case kind < 5:
		n.Down = true
	default:
		n.Drain = &Drain{pick(d, time.Time{}, s.Now.Add(10*time.Second))}
	}
	s.ledger, _ = s.PutNode(n)
}

func (d dice) facts(s *story, app string) (facts []Fact) {
	for _, e := range slices.Collect(s.Executors(app)) {
		phase := pick(d, PhaseReady, PhaseReady, PhaseReady, PhaseBroken)
		if s.Template(e).Restart != RestartAlways && d.oneIn(2) {
			phase = pick(d, PhaseDone, PhaseFailed)
		}
		facts = append(facts, Fact{ID: e.ID, Epoch: e.Epoch, Phase: phase})
	}
	for stop := range s.StoppingOf(app) {
		facts = append(facts, Fact{ID: stop.ID, Epoch: stop.Epoch, Stopped: true})
	}
	return facts
}
