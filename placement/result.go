package placement

import "slices"

// result turns the pass into steps that place no ID twice.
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
			return outcome{Steps: direct, Next: next, Unfinished: len(direct) > 0}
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
