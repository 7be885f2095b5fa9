package sessions

import (
	"context"
	"crypto/x509"
	"errors"
	"sync"
	"time"

	"covey/agent/internal/notify"
	"covey/agent/internal/planning"
	"covey/fsm"
	"covey/placement"
	"covey/transport"
	"covey/transport/wire"
)

// A node that takes no bytes for this long has lost its stream, whatever lost-after is.
const sendTimeout = 30 * time.Second

// Stream is the leader's end of a node's stream.
type Stream = transport.Stream[wire.NodeMessage, wire.LeaderMessage]

// Caller is a node that has opened a stream.
type Caller struct {
	transport.Identity
	Certificate *x509.Certificate
	Hello       wire.Hello
}

type session struct {
	node    placement.NodeID
	address string
	stream  *Stream
	bell    notify.Bell
	end     context.CancelFunc

	// Only the sender touches these.
	view *wire.View
	sent *wire.Assignments

	// The hub's lock guards these.
	unacked []sentSet
	acked   wire.Stamp
}

// sentSet is an assignment set's stamp, and the stopping copies that it leaves out.
type sentSet struct {
	stamp    wire.Stamp
	stopping []placement.Stopping
}

func (s *session) send(message wire.LeaderMessage) error { return s.stream.Send(message, sendTimeout) }

// Serve runs one node's stream until it breaks or the term ends.
func (h *Hub) Serve(term context.Context, stream *Stream, caller Caller) {
	if caller.Hello.Generation > h.Term.Generation {
		if caller.Role == wire.RoleMember && !h.Machine.State().Removed(caller.Node) {
			h.Outdated(caller.Hello.Generation)
		}
		return
	}
	ctx, cancel := context.WithCancel(term)
	s := &session{node: caller.Node, address: caller.Hello.Address, stream: stream, bell: notify.NewBell(), end: cancel}
	context.AfterFunc(ctx, func() { stream.Close() })
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()

	err := h.open(ctx, s, caller)
	defer h.detach(s)
	if err != nil {
		s.refuse(err)
		return
	}
	if caller.Hello.CheckAddress && caller.Node != h.Self {
		wg.Go(func() { h.checkAddress(ctx, s, caller.Hello.Address) })
	}
	wg.Go(func() {
		defer cancel()
		s.refuse(h.keepSupplied(ctx, s))
	})
	h.listen(ctx, s, caller)
}

func (s *session) refuse(err error) {
	if refusal, ok := errors.AsType[refused](err); ok {
		_ = s.send(wire.LeaderMessage{Refusal: &refusal.Refusal}) // the stream ends either way
	}
}

// open ends with the node's first assignments sent, so that no lease can come before them.
func (h *Hub) open(ctx context.Context, s *session, caller Caller) error {
	if err := checkRoll(h.Machine.State(), s.node, caller.Certificate); err != nil {
		return err
	}
	if err := h.checkAlone(ctx, s); err != nil {
		return err
	}
	h.attach(s)
	if err := h.register(ctx, s, caller); err != nil {
		return err
	}
	// The node may be a server whose name or address the view has yet to take from the roll.
	h.mu.Lock()
	if _, isServer := h.view.Server(s.node); isServer {
		h.updateView(h.Machine.State())
	}
	h.mu.Unlock()
	return h.supply(s)
}

func (h *Hub) attach(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.presenceOf(s.node)
	if p.session != nil {
		p.session.end()
	}
	if p.awaited {
		p.awaited, h.lastArrival = false, time.Now()
	}
	p.session, p.heard, p.quiet, p.raftIndex, p.dropped = s, time.Now(), false, 0, nil
	h.refresh(h.Machine.State(), s.node)
	h.RollChanged.Fire()
}

func (h *Hub) detach(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p, state := h.nodes[s.node], h.Machine.State()
	if p == nil || p.session != s {
		return
	}
	p.session = nil
	if _, onRoll := state.Member(s.node); !onRoll {
		h.clearReports(p)
		delete(h.nodes, s.node)
	}
	h.refresh(state, s.node)
}

func (h *Hub) listen(ctx context.Context, s *session, caller Caller) {
	for {
		message, err := s.stream.Receive(0)
		if err != nil || !h.hear(s, message.Ping) {
			return
		}
		if message.Report != nil {
			h.takeReport(s, *message.Report)
		}
		if message.Ping != nil && h.pong(ctx, s, caller, *message.Ping) != nil {
			return
		}
		if message.Goodbye {
			_, _ = h.Writer.Submit(ctx, planning.Request{Command: fsm.Rest{Node: s.node}}) // at worst the node has less time
			return
		}
	}
}

// hear restarts a node's timer, and reports whether s is still its stream. It takes h.mu.
func (h *Hub) hear(s *session, ping *wire.Ping) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.nodes[s.node]
	if p == nil || p.session != s {
		return false
	}
	p.heard = time.Now()
	if p.quiet {
		p.quiet = false
		h.refresh(h.Machine.State(), s.node)
	}
	if ping != nil && ping.RaftIndex != p.raftIndex {
		p.raftIndex = ping.RaftIndex
		if server, _ := h.view.Server(s.node); !server.Voter {
			h.RollChanged.Fire()
		}
	}
	return true
}

func (h *Hub) pong(ctx context.Context, s *session, caller Caller, ping wire.Ping) (err error) {
	pong, mesh := wire.Pong{Sequence: ping.Sequence}, h.Machine.State().Mesh
	// The check begins after the ping arrived, so any later leader starts its timers after the ping was sent.
	if ping.WantLease && h.Confirm(ctx) == nil {
		pong.Lease = lease(mesh)
	}
	if ping.WantCertificate {
		authority := transport.Authority{CertDER: mesh.CACert, KeyDER: mesh.CAKey}
		pong.Certificate, err = authority.Issue(caller.Identity, caller.Certificate.RawSubjectPublicKeyInfo, caller.Hello.Address, time.Now(), h.CertLifetime)
		if err != nil {
			h.Log.Error("cannot renew a certificate", "node", s.node, "error", err)
		}
	}
	return s.send(wire.LeaderMessage{Pong: &pong})
}
