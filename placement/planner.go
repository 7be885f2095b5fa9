package placement

import (
	"slices"
	"time"
)

// Conditions are what the planner knows beside the State.
type Conditions struct {
	Now time.Time
	// Paused, which may be nil, tells the silent nodes. They get nothing new, and keep what they have.
	Paused func(NodeID) bool
	// Hesitant means that some node is paused. What would fit there then neither preempts nor relaxes.
	Hesitant bool
	// PausedVersion changes whenever Paused's answers do.
	PausedVersion uint64
}

func (c Conditions) paused(id NodeID) bool { return c.Paused != nil && c.Paused(id) }

// outcome is a Result within this package.
type outcome struct {
	Steps  []Step
	Next   ledger
	WakeAt time.Time
}

// planner is the content of a Planner.
type planner struct {
	room   *waitingRoom
	labels labelCache
}

func (pl *planner) Plan(s ledger, c Conditions) outcome {
	p := newPass(s, c, &pl.labels)
	p.dropMisfits()
	if pl.room == nil || !pl.room.resume(p.snapshot(), c) {
		pl.room = newWaitingRoom(p.snapshot(), c)
	}
	room := pl.room

	// Room that is given up is freed first, so that it goes to whoever is first in line.
	for _, name := range room.called() {
		p.shed(name)
	}
	room.advance(p.snapshot(), true)

	for name, ok := room.next(); ok; name, ok = room.next() {
		before, departures := len(p.changes), p.departures
		p.wait = wait{}
		p.planApp(name)
		if len(p.changes) == before {
			room.seat(name, p.wait)
			continue
		}
		room.advance(p.snapshot(), p.departures > departures || p.app(name).colocated())
		room.call(name)
	}
	result := p.result(s)
	result.WakeAt = room.nextTimer()
	return result
}

func (p *pass) result(start ledger) outcome {
	steps := p.steps()
	if len(steps) == 0 {
		return outcome{Next: start}
	}
	detour := len(steps)
	if p.departures > 0 {
		detour = firstDetour(steps)
	}
	if detour == len(steps) {
		return outcome{Steps: steps, Next: p.done()}
	}
	// If no shortcut can be committed, the rest is left to the next pass.
	for _, direct := range [][]Step{shortcut(start, steps, false), shortcut(start, steps, true), steps[:detour]} {
		if next, err := start.Commit(slices.Concat(direct...)); err == nil {
			return outcome{Steps: direct, Next: next}
		}
	}
	return outcome{Next: start}
}

// firstDetour returns the first step that undoes a placement of the same pass, or the number of steps.
func firstDetour(steps []Step) int {
	placed := map[ExecutorID]bool{}
	for i, step := range steps {
		for _, c := range step {
			if placed[c.ID] {
				return i
			}
			placed[c.ID] = c.Op == OpPlace
		}
	}
	return len(steps)
}

// shortcut leaves out the placements that a later change undoes. If vacating, the copies that they replaced still go at that point.
func shortcut(start ledger, steps []Step, vacating bool) (direct []Step) {
	remaining := map[ExecutorID]int{}
	for _, c := range slices.Concat(steps...) {
		remaining[c.ID]++
	}
	gone := map[ExecutorID]bool{}
	for _, step := range steps {
		var kept Step
		for _, c := range step {
			if remaining[c.ID]--; c.Op == OpPlace && remaining[c.ID] > 0 {
				if !vacating {
					continue
				}
				c = Change{Op: OpRemove, ID: c.ID, Cause: c.Cause}
			}
			if c.Op != OpRemove || !gone[c.ID] && start.record(c.ID) != nil {
				kept = append(kept, c)
			}
			gone[c.ID] = true
		}
		if len(kept) > 0 {
			direct = append(direct, kept)
		}
	}
	return direct
}
