package consensus

import (
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"covey/agent/internal/notify"
	"covey/agent/internal/voters"
	"covey/placement"
)

// Server is a node in raft's configuration.
type Server = voters.Server

// standing is this node's place in raft at one moment.
type standing struct {
	leader  placement.NodeID
	leading bool
	term    uint64
	servers []Server
}

func (s standing) leads(term uint64) bool { return s.leading && s.term == term }

func (s standing) has(id placement.NodeID) bool {
	return slices.ContainsFunc(s.servers, func(server Server) bool { return server.ID == id })
}

func (s standing) votes(id placement.NodeID) bool {
	return slices.Contains(s.servers, Server{ID: id, Voter: true})
}

// board publishes the latest standing to any number of readers.
type board struct {
	mu      sync.Mutex
	now     standing
	changed notify.Signal
	closed  bool
}

// read returns the standing, and a channel that is closed when it changes.
func (b *board) read() (standing, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.now, b.changed.Next()
}

// post looks under the lock, so that an earlier look never replaces a later one.
func (b *board) post(look func() standing) standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return b.now
	}
	next := look()
	if next.leader != b.now.leader || next.leading != b.now.leading || next.term != b.now.term || !slices.Equal(next.servers, b.now.servers) {
		b.replace(next)
	}
	return b.now
}

func (b *board) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.replace(standing{term: b.now.term, servers: b.now.servers})
}

func (b *board) replace(next standing) {
	b.now = next
	b.changed.Fire()
}

// refresh brings the board up to date with raft.
func (r *Raft) refresh() standing {
	return r.board.post(func() standing {
		// A term is read on both sides of the state, so that leading is never credited to the wrong one.
		now := standing{term: r.raft.CurrentTerm()}
		now.leading = r.raft.State() == raft.Leader && r.raft.CurrentTerm() == now.term
		_, leader := r.raft.LeaderWithID()
		now.leader = placement.NodeID(leader)
		for _, server := range r.raft.GetConfiguration().Configuration().Servers {
			now.servers = append(now.servers, Server{ID: placement.NodeID(server.ID), Voter: server.Suffrage == raft.Voter})
		}
		return now
	})
}

// Leader returns the leader that this node knows of.
func (r *Raft) Leader() (placement.NodeID, bool) {
	now, _ := r.board.read()
	return now.leader, now.leader != ""
}

// Term returns raft's current term.
func (r *Raft) Term() uint64 { return r.raft.CurrentTerm() }

// LastIndex returns the index of the last entry on this node's disk, committed or not.
func (r *Raft) LastIndex() uint64 { return r.raft.LastIndex() }

// Servers returns the latest configuration that this node has, committed or not.
func (r *Raft) Servers() []Server { return slices.Clone(r.refresh().servers) }

// Changed returns a channel that is closed at the next change of leader, term
// or servers, or by Close. Take it before reading them, and anew after each change.
func (r *Raft) Changed() <-chan struct{} {
	_, changed := r.board.read()
	return changed
}
