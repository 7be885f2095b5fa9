package placement

import "time"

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
	return Result{Steps: planned.Steps, Next: seal(planned.Next), WakeAt: planned.WakeAt}
}

// DrainBlocker says why a draining node cannot be emptied, or returns "" if nothing stands in the way.
//
//go:noinline
func (s State) DrainBlocker(id NodeID, c Conditions) string { return open(s).DrainBlocker(id, c) }

// Explain explains one app.
//
//go:noinline
func (s State) Explain(app string, c Conditions) (Explanation, error) {
	return open(s).Explain(app, c)
}

// Warnings names the app's rules that cannot be kept as written.
//
//go:noinline
func (s State) Warnings(app string) []string { return open(s).Warnings(app) }

// NodesNeeded returns the fewest more nodes like shape with which the planner
// places as many waiting executors as it could with atMost. A group under
// count: all asks for none. Nor does a group that near only delays.
//
//go:noinline
func (s State) NodesNeeded(shape Node, atMost int, c Conditions) int {
	return open(s).NodesNeeded(shape, atMost, c)
}

// Pending returns the app's groups that wait, the master's first.
//
//go:noinline
func (s State) Pending(app string, c Conditions) []Pending { return open(s).Pending(app, c) }

// Rebalance returns moves that restore the strategy of one app, or of all if
// app is "": they even out spread groups, and free nodes under the others. Each
// move is needed for that, and none goes farther from the group's data.
// maxMoves bounds their number; zero sets no limit.
//
//go:noinline
func (s State) Rebalance(app string, maxMoves int, c Conditions) ([]Step, error) {
	return open(s).Rebalance(app, maxMoves, c)
}
