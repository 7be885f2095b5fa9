package api

import (
	"reflect"
	"time"

	"covey/agent/internal/notify"
	"covey/agent/internal/pools"
	"covey/agent/internal/status"
	"covey/fsm"
	"covey/transport/wire"
)

const (
	// A watcher gets at most ten documents a second.
	watchPause = 100 * time.Millisecond
	// Timers in the plan, such as near's, change an answer with no event.
	watchRefresh = time.Second
)

func (s *Server) status(c *call, query wire.StatusQuery) (wire.Status, error) {
	if c.term == nil {
		return s.staleStatus(query)
	}
	picture, err := c.picture()
	if err != nil {
		return wire.Status{}, err
	}
	return picture.Status(query)
}

// staleStatus is what this replica last knew.
func (s *Server) staleStatus(query wire.StatusQuery) (wire.Status, error) {
	state := s.Machine.State()
	picture := status.FromReplica(state, s.Peers.View(), s.Peers.Alive)
	if term := s.Office.Current(); term != nil {
		picture = term.Picture(state)
	}
	answer, err := picture.Status(query)
	if answer.Stale = true; s.Peers.Leader() == "" {
		answer.Leader = ""
	}
	return answer, err
}

// hearsayStatus is all that a node with no state and no voter in reach can say.
func (s *Server) hearsayStatus(_ *call, query wire.StatusQuery) (wire.Status, error) {
	set, _ := s.Link.Assignments()
	return status.FromHearsay(s.Peers.Gossip.Members(), s.Peers.View(), s.Record.Name, set, query), nil
}

// follow calls look now, and again after each change, until it returns done or an error.
func (s *Server) follow(c *call, pause time.Duration, look func(fsm.State) (done bool, err error)) error {
	if c.term != nil {
		if _, err := c.term.Read(c); err != nil {
			return err
		}
	}
	for {
		var reported <-chan struct{}
		if c.term != nil {
			reported = c.term.Hub.Reported.Next()
		}
		state, changed := s.Machine.Watch()
		start := time.Now()
		if done, err := look(state); done || err != nil {
			return err
		}
		if !notify.Pace(c, start) || pause > 0 && !notify.Sleep(c, pause) {
			return c.Err()
		}
		select {
		case <-changed:
		case <-reported:
		case <-time.After(watchRefresh):
		case <-c.Done():
			return c.Err()
		}
	}
}

func (s *Server) watchStatus(c *call, query wire.StatusQuery, emit func(wire.Status) error) error {
	var last wire.Status
	return s.follow(c, watchPause, func(state fsm.State) (_ bool, err error) {
		var now wire.Status
		if c.term == nil {
			now, err = s.staleStatus(query)
		} else {
			now, err = c.term.Picture(state).Status(query)
		}
		if err != nil || reflect.DeepEqual(now, last) {
			return false, err
		}
		last = now
		return false, emit(now)
	})
}

func (s *Server) progress(c *call, query wire.ProgressQuery, emit func(wire.Progress) error) error {
	var last *wire.Progress
	return s.follow(c, 0, func(state fsm.State) (bool, error) {
		now, err := c.term.Picture(state).Progress(query, func(app string) (string, bool) {
			return pools.Supply(state, c.term.Hub.Conditions(), app)
		})
		if err != nil || reflect.DeepEqual(&now, last) {
			return false, err
		}
		last = &now
		return now.Outcome != "", emit(now)
	})
}

func (s *Server) events(c *call, query wire.EventsQuery, emit func(wire.Event) error) error {
	after := query.After
	return s.follow(c, 0, func(state fsm.State) (bool, error) {
		for event := range state.Events(after) {
			if after = event.Sequence; query.App == "" || event.App == query.App {
				if err := emit(wire.Event(event)); err != nil {
					return false, err
				}
			}
		}
		return !query.Follow, c.open()
	})
}
