package sessions

import (
	"context"
	"slices"
	"time"

	"covey/agent/internal/notify"
	"covey/agent/internal/planning"
	"covey/fsm"
	"covey/placement"
)

// An agent that announced its stop has this many times lost-after to restart in.
const restingFactor = 6

// allowance is how long a node may be silent. It is longer than any lease that its processes can run under.
func allowance(state fsm.State, member fsm.Member) time.Duration {
	allowed := state.Mesh.LostAfter
	if member.Resting {
		allowed *= restingFactor
	}
	if state.Mesh.FormerLostAfter > allowed && mayUseLease(state.Plan, member.Node.ID) {
		return state.Mesh.FormerLostAfter
	}
	return allowed
}

func mayUseLease(plan placement.State, node placement.NodeID) bool {
	for range plan.StoppingOn(node) {
		return true // the plan no longer has its template
	}
	for executor := range plan.OnNode(node) {
		if plan.Template(executor).OnPartition == placement.PartitionStop {
			return true
		}
	}
	return false
}

// watchSilence pauses nodes that miss a keepalive, and marks down those silent for too long.
func (h *Hub) watchSilence(term context.Context) {
	var former time.Duration
	var formerSince time.Time
	lostAfter := h.Machine.State().Mesh.LostAfter
	for due := time.Now(); ; {
		start, state := time.Now(), h.Machine.State()
		deaf := start.Sub(due)
		if state.Mesh.LostAfter < lostAfter {
			deaf = lostAfter // nodes have been as silent as the old value let them, so all timers start afresh
		}
		lostAfter = state.Mesh.LostAfter
		overdue, next := h.scan(state, deaf)
		if len(overdue) > 0 {
			_, _ = h.Writer.Submit(term, planning.Request{Decide: h.condemn(overdue)}) // the next scan tries again
		}
		// Leases are given under the new value from the moment it is seen here.
		if sum := state.Mesh.FormerLostAfter + state.Mesh.LostAfter; sum != former {
			former, formerSince = sum, start
		} else if state.Mesh.FormerLostAfter != 0 && start.Sub(formerSince) > state.Mesh.FormerLostAfter {
			_, _ = h.Writer.Submit(term, planning.Request{Decide: settleLostAfter(state.Mesh)})
		}
		if len(overdue) == 0 && !notify.Pace(term, start) {
			return
		}
		due = time.Now().Add(max(time.Until(next), 10*time.Millisecond))
		select {
		case <-term.Done():
			return
		case <-h.timersMoved:
		case <-time.After(time.Until(due)):
		}
	}
}

func settleLostAfter(seen fsm.Mesh) func(fsm.State) (fsm.Command, error) {
	return func(state fsm.State) (fsm.Command, error) {
		if state.Mesh.LostAfter != seen.LostAfter || state.Mesh.FormerLostAfter != seen.FormerLostAfter {
			return nil, nil
		}
		return fsm.SettleLostAfter{}, nil
	}
}

// scan returns the nodes that are due to be marked down, and when to look again. It takes h.mu.
func (h *Hub) scan(state fsm.State, late time.Duration) (overdue []placement.NodeID, next time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, beat := time.Now(), keepalive(state.Mesh)
	next = now.Add(beat)
	for id, p := range h.nodes {
		// While this process itself stood still, it could hear nobody.
		if late > beat {
			p.heard = p.heard.Add(min(late, now.Sub(p.heard)))
		}
		if now.Sub(p.heard) < 2*beat {
			continue
		}
		p.quiet = true
		h.refresh(state, id)
		if node, inPlan := state.Plan.Node(id); !inPlan || node.Down {
			continue
		}
		member, _ := state.Member(id)
		deadline := p.heard.Add(allowance(state, member))
		// While others are still arriving, this node may only be further back in the line.
		if lineEnd := h.lastArrival.Add(beat); p.awaited && lineEnd.After(deadline) {
			deadline = lineEnd
		}
		if !deadline.After(now) {
			overdue = append(overdue, id)
		} else if deadline.Before(next) {
			next = deadline
		}
	}
	slices.Sort(overdue)
	return overdue, next
}

// condemn decides inside the writer, and ends the nodes' streams as it does. A
// node that speaks up later must register, which the writer puts after this
// command; so no lease is ever given for a copy that is being placed elsewhere.
func (h *Hub) condemn(overdue []placement.NodeID) func(fsm.State) (fsm.Command, error) {
	return func(state fsm.State) (fsm.Command, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		var down fsm.MarkDown
		for _, id := range overdue {
			member, _ := state.Member(id)
			p := h.nodes[id]
			if p == nil || time.Since(p.heard) < allowance(state, member) {
				continue
			}
			if p.session != nil {
				p.session.end()
				p.session = nil
			}
			h.Log.Warn("node is down", "node", member.Node.Name, "silent_for", time.Since(p.heard).Round(100*time.Millisecond))
			down.Nodes = append(down.Nodes, id)
		}
		if len(down.Nodes) == 0 {
			return nil, nil
		}
		return down, nil
	}
}
