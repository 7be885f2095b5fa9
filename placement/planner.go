package placement

import "time"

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

// Result is the outcome of one pass.
type Result struct {
	// Steps places no ID twice, and any prefix of it can be committed.
	Steps []Step
	// Next is the State after all steps in one Commit.
	Next State
	// WakeAt is when time alone next changes the answer; zero if it never does.
	WakeAt time.Time
	// Unfinished means that a pass over Next may find more to do, or another WakeAt. It is never set without Steps.
	Unfinished bool
}

// Planner remembers why apps wait, so that a pass costs about the size of what
// changed since the last. It never alters a result, whatever State it is given
// next. The zero value is ready for use by one goroutine.
type Planner struct{ content sealed }

// Plan returns the changes that bring the plan as close to its specs as the
// rules allow. It always serves the first app, by priority and then arrival,
// for which anything can be done, until there is none.
//
//go:noinline
func (pl *Planner) Plan(s State, c Conditions) Result {
	if pl.content == nil {
		pl.content = new(planner)
	}
	planned := pl.content.(*planner).Plan(*open(s), c)
	return Result{Steps: planned.Steps, Next: seal(planned.Next), WakeAt: planned.WakeAt, Unfinished: planned.Unfinished}
}

// outcome is a Result before its State is sealed.
type outcome struct {
	Steps      []Step
	Next       ledger
	WakeAt     time.Time
	Unfinished bool
}

// planner is the content of a Planner.
type planner struct {
	room    *waitingRoom
	labels  labelCache
	unpaced bool // as in pass
}

func (pl *planner) Plan(s ledger, c Conditions) outcome {
	p := newPass(s, c, &pl.labels)
	p.unpaced = pl.unpaced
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
