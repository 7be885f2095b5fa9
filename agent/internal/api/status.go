package api

import (
	"covey/agent/internal/status"
	"covey/transport/wire"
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
