package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"covey/agent/internal/datadir"
	"covey/agent/internal/keeper"
	"covey/fsm"
	"covey/transport"
	"covey/transport/wire"
)

const (
	dialTimeout = 2 * time.Second
	// A node that is said to lead may have thousands in line. To give up on it would only lengthen the line.
	leaderDialTimeout = 6 * time.Second
	// A new leader may have thousands of nodes to greet. A rumour of a later one cuts the wait short.
	greetingTimeout = 10 * time.Second
	sendTimeout     = 10 * time.Second
	// A stopping agent waits this long for the leader to note that.
	goodbyeTimeout = time.Second
	// A node that is catching up says how far it is this often, so that it gets its vote soon.
	catchUpPing = 25 * time.Millisecond
	// Enough remembered peers that one is likely to outlive all the servers.
	othersRemembered = 8
)

var (
	errNews    = errors.New("a later leader was heard of")
	errSilence = errors.New("no answer")
)

type session struct {
	*Link
	stream *transport.Stream[wire.LeaderMessage, wire.NodeMessage]
	peer   transport.Identity
	// view is nil until the peer has shown that it leads.
	view   *wire.View
	leased bool
	// sent holds when the latest pings left, by sequence number.
	sent     [16]keeper.Instant
	sequence uint64
	ping     *time.Timer
}

// attempt runs one stream to its end, and reports whether it was with a leader.
func (l *Link) attempt(ctx context.Context, peer wire.Peer, patience time.Duration) (reached bool, err error) {
	// The stream outlasts ctx by a moment, to say goodbye.
	streaming, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()

	news := make(chan struct{})
	followed := l.followed
	wg.Go(func() {
		for {
			changed := l.Peers.Changed()
			if rumour, ok := l.Peers.Rumour(); ok && rumour != followed && rumour.Leader != peer.ID {
				close(news)
				return
			}
			select {
			case <-changed:
			case <-streaming.Done():
				return
			}
		}
	})
	s, err := l.dial(ctx, peer, patience, news)
	if err != nil {
		return false, err
	}
	defer l.Peers.LoseLeader()
	defer s.stream.Close()
	defer s.ping.Stop()

	inbox, broken := make(chan wire.LeaderMessage), make(chan error, 1)
	wg.Go(func() {
		for {
			message, err := s.stream.Receive(0)
			if err != nil {
				broken <- err
				return
			}
			select {
			case inbox <- message:
			case <-streaming.Done():
				return
			}
		}
	})
	report := sync.OnceFunc(func() { wg.Go(func() { s.report(streaming) }) })
	err = s.run(ctx, inbox, broken, news, report)
	return s.view != nil, err
}

func (l *Link) dial(ctx context.Context, peer wire.Peer, patience time.Duration, news <-chan struct{}) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		select {
		case <-news:
			cancel()
		case <-ctx.Done():
		}
	})
	conn, err := l.Credentials.Dial(ctx, transport.ProtocolNode, peer.Address, peer.ID)
	if err != nil {
		return nil, err
	}
	s := &session{Link: l, ping: time.NewTimer(time.Hour)}
	s.stream = transport.NewStream[wire.LeaderMessage, wire.NodeMessage](conn, wire.MaxNodeMessageBytes)
	s.peer, _ = transport.PeerIdentity(conn.ConnectionState())
	return s, nil
}

func (s *session) run(ctx context.Context, inbox <-chan wire.LeaderMessage, broken <-chan error, news <-chan struct{}, report func()) error {
	err := s.send(wire.NodeMessage{Hello: &wire.Hello{
		Address: s.Peers.Self.Address, Digest: s.Record.Digest(), Generation: s.Dir.Identity().Generation,
		Kinds: fsm.Kinds(), CheckAddress: !s.checkedAddress,
	}})
	silence := time.NewTimer(greetingTimeout)
	defer silence.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			s.sayGoodbye(inbox, broken)
			return ctx.Err()
		case <-news:
			return errNews
		case <-silence.C:
			return errSilence
		case err = <-broken:
		case <-s.ping.C:
			err = s.sendPing()
		case message := <-inbox:
			if err = s.handle(message); err == nil && s.view != nil {
				silence.Reset(max(5*s.view.Keepalive/2, time.Second))
				report()
			}
		}
	}
	return err
}

func (s *session) send(message wire.NodeMessage) error { return s.stream.Send(message, sendTimeout) }

func (s *session) sayGoodbye(inbox <-chan wire.LeaderMessage, broken <-chan error) {
	if s.view == nil || s.stream.Send(wire.NodeMessage{Goodbye: true}, goodbyeTimeout) != nil {
		return
	}
	for timeout := time.After(goodbyeTimeout); ; {
		select {
		case <-inbox:
		case <-broken:
			return
		case <-timeout:
			return
		}
	}
}

func (s *session) report(ctx context.Context) {
	for report := range s.Keeper.Watch(ctx) {
		if s.send(wire.NodeMessage{Report: &report}) != nil {
			s.stream.Close()
			return
		}
	}
}

func (s *session) handle(message wire.LeaderMessage) error {
	switch {
	case message.Redirect != nil:
		return redirect{*message.Redirect}
	case s.peer.Role != wire.RoleMember:
		return errors.New("a worker claims to lead")
	case message.Refusal != nil && message.Refusal.Removed:
		return fatal{ErrRemoved}
	case message.Refusal != nil:
		return fatal{errors.New("the mesh refuses this node: " + message.Refusal.Message)}
	case message.WantRecord:
		return s.send(wire.NodeMessage{Record: &s.Record})
	}
	if message.View != nil {
		if err := s.takeView(*message.View); err != nil {
			return err
		}
	}
	if s.view == nil {
		return nil
	}
	if message.Assignments != nil {
		s.takeAssignments(*message.Assignments)
	}
	if message.Pong != nil {
		s.takePong(*message.Pong)
	}
	if message.Warning != "" {
		s.Log.Warn(message.Warning)
	}
	return nil
}

func (s *session) takeView(view wire.View) error {
	last := s.Peers.View()
	if last.Term.After(view.Term) || view.Term.Generation < s.Dir.Identity().Generation || view.Keepalive <= 0 {
		return errors.New("it has been deposed")
	}
	if err := s.Replica.Accept(view); err != nil {
		return fatal{err}
	}
	if s.view == nil {
		s.Peers.Close()
		if leader, _ := view.Server(view.Leader); view.Leader != last.Leader || !s.checkedAddress || s.complainedAt.After(s.lostAt) {
			s.Log.Info("in touch with the leader", "leader", leader.Name)
		}
	}
	s.view, s.checkedAddress = &view, true
	s.Peers.Follow(view)
	s.ping.Reset(0)
	s.remember(view)
	return nil
}

func (s *session) remember(view wire.View) {
	remembered := datadir.Peers{View: view, Others: s.Peers.Sample(othersRemembered)}
	if err := s.Dir.SavePeers(remembered); err != nil {
		s.Log.Warn("cannot remember the peers for the next start", "error", err)
	}
}

func (s *session) takeAssignments(set wire.Assignments) {
	// Copies that this set leaves out need their lease for as long as they may take to stop.
	if old := s.assignments.Swap(&set); old != nil {
		if stopTimeout, leased := leasedFor(*old); leased && time.Until(s.leaseNeededUntil) < stopTimeout {
			s.leaseNeededUntil = time.Now().Add(stopTimeout)
		}
	}
	s.Keeper.Assign(set)
	s.Assigned(set)
	wasLeased := s.leased
	if _, s.leased = leasedFor(set); s.leased && !wasLeased {
		s.ping.Reset(0)
	}
}

func (s *session) sendPing() error {
	s.sequence++
	s.sent[s.sequence%uint64(len(s.sent))] = keeper.Now()
	ping := wire.Ping{Sequence: s.sequence, WantLease: s.leased || time.Now().Before(s.leaseNeededUntil), WantCertificate: s.certificateDue()}
	next := s.view.Keepalive
	if server, listed := s.view.Server(s.Peers.Self.ID); listed && !server.Voter {
		ping.RaftIndex, next = s.Replica.LastIndex(), min(next, catchUpPing)
	}
	s.ping.Reset(next)
	return s.send(wire.NodeMessage{Ping: &ping})
}

// certificateDue holds from half of the certificate's life on. Under a skewed
// clock that may be always, so renewals are also kept apart.
func (s *session) certificateDue() bool {
	issued, expires := s.Credentials.Validity()
	half := expires.Sub(issued) / 2
	if !s.renewedAt.IsZero() && time.Since(s.renewedAt) < min(half/2, time.Hour) {
		return false
	}
	return time.Since(issued) > half || !s.Credentials.Covers(s.Peers.Self.Address)
}

func (s *session) takePong(pong wire.Pong) {
	if pong.Lease > 0 && s.sequence-pong.Sequence < uint64(len(s.sent)) {
		s.Keeper.Renew(s.sent[pong.Sequence%uint64(len(s.sent))], pong.Lease)
	}
	if pong.Certificate == nil {
		return
	}
	s.renewedAt = time.Now()
	err := s.Credentials.Renew(pong.Certificate)
	if err == nil {
		err = s.Dir.Update(func(i *datadir.Identity) { i.Certificate = pong.Certificate })
	}
	if err != nil {
		s.Log.Warn("cannot keep the renewed certificate", "error", err)
	}
}
