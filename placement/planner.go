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

func (c Conditions) paused(h *host) bool { return c.Paused != nil && c.Paused(h.ID) }

// Result is the outcome of one pass.
type Result struct {
	// Steps places no ID twice, and any prefix of it can be committed.
	Steps []Step
	// Next is the State after all steps in one Commit.
	Next State
	// WakeAt is when time alone next changes the answer; zero if it never does.
	WakeAt time.Time
}

// Planner remembers why apps wait, so that a pass costs about the size of what
// changed since the last. It never alters a result, whatever State it is given
// next. The zero value is ready for use by one goroutine.
type Planner struct {
	room   *waitingRoom
	labels labelCache
}

// Plan returns the changes that bring the plan as close to its specs as the
// rules allow. It always serves the first app, by priority and then arrival,
// for which anything can be done, until there is none.
func (pl *Planner) Plan(s State, c Conditions) Result {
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

func (p *pass) result(start State) Result {
	steps := p.steps()
	if len(steps) == 0 {
		return Result{Next: start}
	}
	detour := len(steps)
	if p.departures > 0 {
		detour = firstDetour(steps)
	}
	if detour == len(steps) {
		return Result{Steps: steps, Next: p.done()}
	}
	// If no shortcut can be committed, the rest is left to the next pass.
	for _, direct := range [][]Step{shortcut(start, steps, false), shortcut(start, steps, true), steps[:detour]} {
		if next, err := start.Commit(slices.Concat(direct...)); err == nil {
			return Result{Steps: direct, Next: next}
		}
	}
	return Result{Next: start}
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
func shortcut(start State, steps []Step, vacating bool) (direct []Step) {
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
