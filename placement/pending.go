package placement

import (
	"fmt"
	"slices"
	"time"
)

// Pending says why some of a group's executors have no place, or keep an outdated one.
type Pending struct {
	Group string `json:"group"`
	Count int    `json:"count"`
	// Reason reads like "3 wait: 2 nodes lack memory, 1 lacks label disk=ssd".
	Reason string `json:"reason"`
	// UnderWay means that nobody need act: the planner's next pass, a timer, a
	// silent node's return or the end of the app's own batch executors will make room.
	UnderWay bool `json:"under_way,omitzero"`
}

func (s ledger) Pending(app string, c Conditions) (pending []Pending) {
	a := s.app(app)
	if a == nil || a.finished() {
		return nil
	}
	trial := s.trial(app, c)
	q := inquiry{ledger: &s, Conditions: c, subject: a}
	groups := slices.Collect(a.executorGroups())
	if master := a.group(MasterGroup); master != nil {
		groups = slices.Insert(groups, 0, master)
	}
	for _, g := range groups {
		next, waiting := trial.now(g), g.waiting()
		switch {
		case waiting > next.waiting():
			pending = append(pending, Pending{g.name, waiting, waits(waiting) + ": about to be placed", true})
		case waiting > 0:
			reason, underWay := q.why(g)
			pending = append(pending, Pending{g.name, waiting, waits(waiting) + ": " + reason, underWay})
		case g.outdated > 0 && next.outdated == g.outdated && g.starting < g.spec.MaxParallel:
			reason, underWay := q.whyOutdated(g)
			pending = append(pending, Pending{g.name, g.outdated, waits(g.outdated) + " for room to be updated: " + reason, underWay})
		}
	}
	return pending
}

// trial returns a pass that has done what it can at once for one app.
func (s ledger) trial(app string, c Conditions) *pass {
	p := newPass(s, c, new(labelCache))
	p.probing = true
	if !s.settled(s.app(app)) {
		p.dropMisfits()
		p.planApp(app)
	}
	return p
}

func waits(n int) string {
	if n == 1 {
		return "1 waits"
	}
	return fmt.Sprintf("%d wait", n)
}

// inquiry works out why one app's groups wait.
type inquiry struct {
	*ledger
	Conditions
	subject *app
}

// hindrance is a host's first obstacle, those that pass with time included.
func (q inquiry) hindrance(h *host, d *demand, r reach) obstacle {
	switch o := h.obstacle(d); {
	case o != noObstacle:
		return o
	case !r.allows(h):
		return notNearYet
	case q.paused(h.ID):
		return nodeSilent
	default:
		return noObstacle
	}
}

// survey is every host's answer to one demand.
type survey struct {
	refusals census
	// room counts the copies that fit now, and soon those that will without anyone's help.
	room, soon, roomyHosts int
}

func (q inquiry) survey(g *group) (v survey) {
	d, r, most := q.demandOf(g), q.reachOf(g, q.Now), max(1, g.minimum())
	for h := range q.hosts.Values() {
		switch o := q.hindrance(h, d, r); o {
		case noObstacle:
			v.room, v.roomyHosts = v.room+h.holds(d, most), v.roomyHosts+1
		default:
			v.refusals.add(h.phrase(d, o))
			v.soon += q.afterBatch(h).holds(d, most)
		}
	}
	return v
}

// afterBatch returns the host as it will be when the app's batch executors there have finished.
func (q inquiry) afterBatch(h *host) *host {
	if q.subject.live == 0 {
		return h
	}
	after := h
	for s := range h.sharesOf(q.subject.Spec.Name) {
		for r := range s.members.Values() {
			if r.made.Restart != RestartAlways {
				after = after.without(tenant{r, s.rules})
			}
		}
	}
	return after
}

// capReached names the cap that allows the group no further executor, or returns "".
func (q inquiry) capReached(g *group) string {
	needed, queue := g.leastCores()*int64(max(1, g.minimum())), q.queue(g.queue)
	switch {
	case g.coresLeft() < g.leastCores():
		return fmt.Sprintf("the group has %s of its total_cores %s", milliText(g.liveCores), milliText(g.spec.TotalMilliCores))
	case q.queueAllows(g) < needed:
		return fmt.Sprintf("queue %s has %s of its %s in use", g.queue, milliText(queue.usedCores), coresText(queue.MaxMilliCores))
	default:
		return ""
	}
}

func (q inquiry) why(g *group) (reason string, underWay bool) {
	if reached := q.capReached(g); reached != "" {
		return reached, g.live > 0 && g.current.Restart != RestartAlways
	}
	if conflict := q.nearConflict(g); conflict != "" && g.only != nil {
		return conflict + ", and relax_after is never", false
	}
	v, minimum := q.survey(g), g.minimum()
	if v.room >= max(1, minimum) {
		return q.whyNotInFreeRoom(g, v)
	}
	reason, underWay = v.refusals.String(), v.room+v.soon >= max(1, minimum)
	if minimum > 1 {
		reason = fmt.Sprintf("min_count is %d, and there is room for %d", minimum, v.room)
		if len(v.refusals) > 0 {
			reason += "; " + v.refusals.String()
		}
	}
	if at := q.reachOf(g, q.Now).widensAt; !at.IsZero() && underWay {
		reason += fmt.Sprintf("; near relaxes in %s", (at.Sub(q.Now) + time.Second - 1).Truncate(time.Second))
	}
	return reason, underWay
}

// whyNotInFreeRoom explains a group that would fit, were it not for the rest of its app.
func (q inquiry) whyNotInFreeRoom(g *group, v survey) (reason string, underWay bool) {
	a := q.subject
	underWay = q.startsLater()
	if !g.master && a.Spec.Master != nil && q.masterHost(a) == nil && q.survey(a.group(MasterGroup)).room == 0 {
		return "the master has no place", underWay
	}
	p := newPass(*q.ledger, q.Conditions, new(labelCache))
	p.starting = true
	switch seated := p.seatMaster(a.Spec.Name); {
	case !seated && a.colocated():
		v.refusals.addMany(lacks("room for both the colocated master and an executor"), v.roomyHosts)
		return v.refusals.String(), underWay
	case !seated && !g.master:
		return "the master has no place", underWay
	}
	if g.spec.Count == All && len(p.drainPlaces(g.priority)) > 0 {
		return "the free room is kept for a drain", underWay
	}
	for other := range a.executorGroups() {
		if other.minimum() > 0 && other != g {
			return fmt.Sprintf("it starts with the min_count %d of group %s, and they do not all fit", other.minimum(), other.name), underWay
		}
	}
	if g.minimum() > 0 {
		return fmt.Sprintf("min_count is %d, and so many do not fit beside the master", g.minimum()), underWay
	}
	if q.Hesitant {
		return "a nearer node is unreachable", true
	}
	return fmt.Sprintf("queue %s has too few of its %s left", g.queue, coresText(q.queue(g.queue).MaxMilliCores)), underWay
}

// startsLater reports whether the app gets further once every timer has run out and no node is silent.
func (q inquiry) startsLater() bool {
	later := q.trial(q.subject.Spec.Name, Conditions{Now: q.Now.Add(2 * maxDuration)})
	return slices.ContainsFunc(later.changes, func(c Change) bool { return c.Op == OpPlace && c.Cause != CauseDrain })
}

func (q inquiry) whyOutdated(g *group) (reason string, underWay bool) {
	for _, r := range g.recordsIn(g.stale) {
		if q.paused(r.Node) {
			return "node " + q.host(r.Node).Name + " is unreachable", true
		}
	}
	v := q.survey(g)
	if v.room == 0 {
		return v.refusals.String(), v.soon > 0
	}
	if reached := q.capReached(g); reached != "" {
		return reached, false
	}
	return "no node has room for both the colocated master and an executor", false
}
