package placement

import (
	"cmp"
	"fmt"
)

func (s ledger) DrainBlocker(id NodeID, c Conditions) string {
	h := s.host(id)
	if h == nil || h.Drain == nil || h.Down {
		return ""
	}
	for held := range h.shares.Values() {
		if why := (inquiry{&s, c, s.app(held.app)}).whyStays(held); why != "" {
			return why
		}
	}
	return ""
}

func (q inquiry) whyStays(held share) string {
	g := q.subject.group(held.name)
	_, first := held.members.At(0)
	trial := q.trial(g.app, q.Conditions)
	if trial.now(g).draining.Len() < g.draining.Len() {
		return ""
	}
	for r := range held.members.Values() {
		if r.runsOnce() {
			return fmt.Sprintf("%s has restart: never, so the drain waits for it to finish", r.ID)
		}
	}
	if g.master && q.subject.once > 0 {
		return fmt.Sprintf("%s stays until its executors with restart: never have finished", first.ID)
	}
	if !g.master && g.arriving >= g.spec.MaxParallel {
		for _, r := range g.recordsIn(g.failing) {
			if r.moved && r.Phase == PhaseBroken && r.standing == onOpenNode {
				return fmt.Sprintf("%s waits for %s, which was moved and does not stay up", first.ID, r.ID)
			}
		}
		return ""
	}
	switch v := q.survey(g); {
	case v.room == 0:
		return fmt.Sprintf("no room for %s: %s", first.ID, v.refusals)
	case g.master && q.subject.colocated() || q.lastCompanion(first):
		return fmt.Sprintf("no other node has room for both %s and an executor", MasterID(g.app))
	default:
		return fmt.Sprintf("no room for %s: %s", first.ID, cmp.Or(q.capReached(g), "a nearer node is unreachable"))
	}
}
