package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"covey/agent/internal/leader"
	"covey/agent/internal/peers"
	"covey/placement"
	"covey/transport/wire"
)

const (
	// An election takes well under this. After it, an agent checks whether one can succeed at all.
	electionPatience = 3 * time.Second
	retryPause       = 25 * time.Millisecond
	// A replica waits this long for the leader's word before it answers from what it has.
	catchUpTimeout = time.Second
)

// route takes a request to where it is served.
func (s *Server) route(x *exchange) error {
	where := x.place
	if query := x.r.URL.Query(); x.fallback != nil && query.Has("stale") {
		if stale, err := strconv.ParseBool(query.Get("stale")); stale || err != nil {
			where = atReplica
		}
	}
	switch where {
	case atLeader:
		return s.toLeader(x)
	case atReplica:
		return s.toReplica(x)
	}
	who, err := s.identifyAnywhere(x)
	if err != nil {
		return err
	}
	return s.serveHere(x.r.Context(), x, who, nil)
}

// serveHere runs the route's function on this agent.
func (s *Server) serveHere(parent context.Context, x *exchange, who caller, term *leader.Term) error {
	if err := s.permit(who, x.access); err != nil {
		return err
	}
	if err := s.checkViewerRate(who); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(parent)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer end(nil)
	if term != nil && x.kind == wire.Lines {
		defer context.AfterFunc(term.Context, func() { end(wire.Errorf(wire.CodeNotLeader, "the leader changed")) })()
	}
	if x.proof.token != nil && x.kind != wire.Document && s.Replica.Holds() {
		wg.Go(func() { s.endOnRevocation(ctx, x.proof, end) })
	}
	c := &call{Context: ctx, caller: who, term: term, state: s.Machine.State(), requestID: x.requestID, body: x.r.Body}
	err := x.serve(c, x)
	if ctx.Err() != nil && (err != nil || x.kind == wire.Lines) && wire.CodeOf(err) == "" {
		if cause := context.Cause(ctx); wire.CodeOf(cause) != "" {
			return cause
		}
		return wire.Errorf(wire.CodeUnavailable, "the agent %s is stopping, or the request's time ran out", s.Record.Name)
	}
	return err
}

// toLeader tries whoever leads, again after each change of leader, until one gives a final answer.
func (s *Server) toLeader(x *exchange) error {
	var maybeCommitted bool
	check := time.Now().Add(electionPatience)
	for {
		office, directory := s.Office.Changed(), s.Peers.Changed()
		var pause <-chan time.Time
		if tried, err := s.tryLeader(x); tried {
			if wire.CodeOf(err) != wire.CodeNotLeader || x.started || x.upload || x.forwarded {
				return err
			}
			maybeCommitted = maybeCommitted || asWireError(err).MaybeCommitted
			pause = time.After(retryPause)
		} else if x.forwarded && !s.Replica.Elected() {
			return wire.Errorf(wire.CodeNotLeader, "%s does not lead", s.Record.Name)
		}
		select {
		case <-office:
		case <-directory:
		case <-pause:
		case <-s.retired:
			return &wire.Error{Code: errRemoved.Code, Message: errRemoved.Message, MaybeCommitted: maybeCommitted}
		case <-time.After(min(time.Until(check), time.Until(x.deadline))):
		case <-x.r.Context().Done():
		}
		var quorum peers.Quorum
		if time.Now().After(check) {
			quorum, check = s.Peers.CountVoters(x.r.Context()), time.Now().Add(electionPatience)
		}
		if quorum.Lost() || time.Now().After(x.deadline) || x.r.Context().Err() != nil {
			return noLeader(quorum, maybeCommitted)
		}
	}
}

func noLeader(quorum peers.Quorum, maybeCommitted bool) error {
	message := "no leader answered in time"
	if quorum.Lost() {
		message = fmt.Sprintf("the mesh has no leader, since %d of its %d voters cannot be reached (%s); executors keep running. "+
			"Start those agents again or, if they are gone for good, run `covey recover` on a surviving voter; `covey status --stale` still answers",
			len(quorum.Missing), quorum.Voters, strings.Join(quorum.Missing, ", "))
	}
	return &wire.Error{Code: wire.CodeUnavailable, Message: message, MaybeCommitted: maybeCommitted}
}

func (s *Server) tryLeader(x *exchange) (tried bool, err error) {
	ctx := x.r.Context()
	if x.kind == wire.Document && !x.upload {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, x.deadline)
		defer cancel()
	}
	if term := s.Office.Current(); term != nil {
		select {
		case <-term.Gathered():
		case <-ctx.Done():
			return true, wire.Errorf(wire.CodeNotLeader, "the leader is not ready")
		}
		who, err := x.proof.identify(s.Machine.State())
		if err != nil {
			return true, err
		}
		return true, s.serveHere(ctx, x, who, term)
	}
	id := s.Peers.Leader()
	if x.forwarded || id == "" || id == s.Peers.Self.ID {
		return false, nil
	}
	// A host that loses power closes no connection, so the attempt ends when this node's stream leaves it.
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		defer cancel()
		for changed := s.Peers.Changed(); s.Peers.Leader() == id; changed = s.Peers.Changed() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	return true, s.relay(ctx, x, id)
}

// toReplica serves a request here if this node holds the state, and else at the first server that answers.
func (s *Server) toReplica(x *exchange) error {
	if s.holdsState() {
		s.catchUp(x.r.Context())
		who, err := x.proof.identify(s.Machine.State())
		if err != nil {
			return err
		}
		return s.serveHere(x.r.Context(), x, who, nil)
	}
	if x.forwarded {
		return wire.Errorf(wire.CodeNotLeader, "%s holds no state", s.Record.Name)
	}
	for _, id := range s.otherServers() {
		err := s.relay(x.r.Context(), x, id)
		// What may have been done is not tried again: a command run through exec has no request id.
		if wire.CodeOf(err) != wire.CodeNotLeader || x.started || x.upload || asWireError(err).MaybeCommitted {
			return err
		}
	}
	if x.fallback != nil && x.proof.actor != "" {
		return x.fallback(&call{Context: x.r.Context()}, x)
	}
	return errNoReplica
}

var errNoReplica = wire.Errorf(wire.CodeUnavailable, "no voter can be reached, and this node holds no copy of the mesh's state")

func (s *Server) holdsState() bool {
	server, _ := s.Peers.View().Server(s.Peers.Self.ID)
	return s.Replica.Holds() && (server.Voter || s.Office.Current() != nil)
}

// otherServers lists the voters but this node, those believed alive first.
func (s *Server) otherServers() []placement.NodeID {
	var alive, rest []placement.NodeID
	for _, server := range s.Peers.View().Servers {
		switch {
		case server.ID == s.Peers.Self.ID || !server.Voter:
		case server.ID == s.Peers.Leader():
			alive = append([]placement.NodeID{server.ID}, alive...)
		case s.Peers.Alive(server.ID):
			alive = append(alive, server.ID)
		default:
			rest = append(rest, server.ID)
		}
	}
	return append(alive, rest...)
}

// catchUp lets this node's state reach the leader's, so that it knows what was just applied or revoked.
func (s *Server) catchUp(ctx context.Context) {
	id := s.Peers.Leader()
	if id == "" || id == s.Peers.Self.ID {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	theirs, err := peers.Call(ctx, s.Peers, id, askIndex, wire.None{})
	for state, changed := s.Machine.Watch(); err == nil && state.Index < theirs.Index; state, changed = s.Machine.Watch() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// identifyAnywhere checks a proof for a route that this agent serves itself, with a voter's help if it must.
func (s *Server) identifyAnywhere(x *exchange) (caller, error) {
	if x.proof.token == nil {
		return x.proof.identify(s.Machine.State())
	}
	if s.holdsState() {
		s.catchUp(x.r.Context())
		return x.proof.identify(s.Machine.State())
	}
	for _, id := range s.otherServers() {
		who, err := peers.Call(x.r.Context(), onBehalf{s.Peers, x}, id, askCaller, wire.None{})
		if code := wire.CodeOf(err); err == nil || code != "" && code != wire.CodeNotLeader {
			return who, err
		}
	}
	return caller{}, errNoReplica
}

// onBehalf sends requests with the proof that came with an exchange.
type onBehalf struct {
	via http.RoundTripper
	x   *exchange
}

func (o onBehalf) RoundTrip(request *http.Request) (*http.Response, error) {
	o.x.proof.present(request.Header)
	request.Header.Set(requestIDHeader, o.x.requestID)
	request.Header.Set(wire.PatienceHeader, time.Until(o.x.deadline).String())
	return o.via.RoundTrip(request)
}
