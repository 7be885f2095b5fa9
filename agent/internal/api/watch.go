package api

import (
	"reflect"
	"time"

	"covey/agent/internal/notify"
	"covey/agent/internal/pools"
	"covey/fsm"
	"covey/transport/wire"
)

const (
	// A watcher gets at most ten documents a second.
	watchPause = 100 * time.Millisecond
	// Timers in the plan, such as near's, change an answer with no event.
	watchRefresh = time.Second
)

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

// onlyNews leaves out each document that equals the one before it.
func onlyNews[Answer any](emit func(Answer) error) func(Answer) error {
	var last *Answer
	return func(now Answer) error {
		if reflect.DeepEqual(&now, last) {
			return nil
		}
		last = &now
		return emit(now)
	}
}

func (s *Server) watchStatus(c *call, query wire.StatusQuery, emit func(wire.Status) error) error {
	emit = onlyNews(emit)
	return s.follow(c, watchPause, func(state fsm.State) (_ bool, err error) {
		var now wire.Status
		if c.term == nil {
			now, err = s.staleStatus(query)
		} else {
			now, err = c.term.Picture(state).Status(query)
		}
		if err != nil {
			return false, err
		}
		return false, emit(now)
	})
}

func (s *Server) watchPools(c *call, _ wire.None, emit func(wire.PoolList) error) error {
	emit = onlyNews(emit)
	return s.follow(c, 0, func(state fsm.State) (bool, error) { return false, emit(pools.List(state)) })
}

func (s *Server) progress(c *call, query wire.ProgressQuery, emit func(wire.Progress) error) error {
	emit = onlyNews(emit)
	return s.follow(c, 0, func(state fsm.State) (bool, error) {
		now, err := c.term.Picture(state).Progress(query, pools.Supply{State: state, Conditions: c.term.Hub.Conditions()})
		if err != nil {
			return false, err
		}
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
