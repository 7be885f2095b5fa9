package sessions

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"covey/transport/wire"
)

const (
	// How many assignment sets a node may be behind before the oldest are no longer told apart.
	maxUnackedSets = 64
	// While more nodes than this wait to be told what to run, recording what the others report can wait.
	longBacklog = 64
)

func (h *Hub) keepSupplied(ctx context.Context, s *session) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.bell:
		}
		if err := h.supply(s); err != nil {
			return err
		}
	}
}

// supply sends the view and the assignments, each only if it is news. It takes h.mu.
func (h *Hub) supply(s *session) error {
	message, err := h.newsFor(s)
	if err != nil || message.View == nil && message.Assignments == nil {
		return err
	}
	return s.send(message)
}

// newsFor takes its turn. Thousands of senders that were all ready to run would
// stand between raft and a processor for longer than followers wait for a heartbeat.
func (h *Hub) newsFor(s *session) (message wire.LeaderMessage, err error) {
	h.backlog.Add(1)
	h.turn <- struct{}{}
	defer func() {
		if <-h.turn; h.backlog.Add(-1) == longBacklog {
			h.Writer.Wake() // for the reports that settle held back
		}
	}()
	state := h.Machine.State()
	if state.Removed(s.node) {
		return message, errRemoved
	}
	if _, inPlan := state.Plan.Node(s.node); !inPlan {
		return message, errors.New("the node must register again")
	}
	if set := Assignments(state, s.node); s.sent == nil || !reflect.DeepEqual(set.Groups, s.sent.Groups) {
		s.sent, message.Assignments = &set, &set
	}
	stopping := slices.Collect(state.Plan.StoppingOn(s.node))

	h.mu.Lock()
	defer h.mu.Unlock()
	if s.view != h.view {
		s.view, message.View = h.view, h.view
	}
	if len(stopping) > 0 {
		s.unacked = append(s.unacked[max(0, len(s.unacked)-maxUnackedSets):], sentSet{s.sent.Stamp, stopping})
		// A copy that came and went between two sets is confirmed by a report that is already here.
		if s.sent.Stamp.Compare(s.acked) <= 0 {
			h.settle(s)
		}
	}
	return message, nil
}
