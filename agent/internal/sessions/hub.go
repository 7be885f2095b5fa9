// Package sessions is the leader's end of every node's stream. It sends each
// node its assignments, keeps what the nodes report, and notices silence.
package sessions

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"covey/agent/internal/notify"
	"covey/agent/internal/planning"
	"covey/agent/internal/voters"
	"covey/fsm"
	"covey/placement"
	"covey/placement/tree"
	"covey/transport/wire"
)

// Config is what a Hub works with.
type Config struct {
	Self    placement.NodeID
	Term    wire.Term
	Machine *fsm.Machine
	Writer  *planning.Writer
	// Confirm checks with a quorum that this node still leads.
	Confirm func(context.Context) error
	// Gossiped returns a node's record, if gossip has brought it.
	Gossiped func(placement.NodeID) *wire.NodeRecord
	// Reach tries to connect to a node at an address.
	Reach func(ctx context.Context, id placement.NodeID, address string) error
	// Outdated is told of a later generation that a member has seen.
	Outdated     func(generation uint64)
	CertLifetime time.Duration
	Log          hclog.Logger
}

// Hub lasts for one term. A new leader starts every node's timer afresh.
type Hub struct {
	Config
	// Reported fires when a node reports, or its presence changes.
	Reported notify.Signal
	// RollChanged fires when something changes that bears on who should vote or be forgotten.
	RollChanged notify.Signal
	timersMoved notify.Bell
	// first is the state that the hub was built from. The writer may commit before broadcast starts.
	first        fsm.State
	firstChanged <-chan struct{}
	// turn is held by the sender that is working out its node's news, and backlog counts it and those in line.
	turn    chan struct{}
	backlog atomic.Int32

	mu      sync.Mutex
	nodes   map[placement.NodeID]*presence
	servers []voters.Server
	view    *wire.View
	// lastArrival is when an awaited node last came.
	lastArrival time.Time
	// paused holds the nodes that are not down, yet do not answer.
	paused        tree.Map[placement.NodeID, struct{}]
	pausedVersion uint64
	// unsettled holds the nodes whose reports may hold facts that the plan lacks.
	unsettled map[placement.NodeID]struct{}
	running   map[groupKey]int
	restarts  uint64
}

// presence is what the leader knows of one node beyond the plan.
type presence struct {
	heard   time.Time
	session *session
	// awaited means on the roll since before this term, and not yet heard in it.
	awaited bool
	// quiet means a missed keepalive, or gossip's word that the node is gone.
	quiet     bool
	raftIndex uint64
	reports   map[wire.CopyID]wire.CopyReport
	// dropped are copies that the node is known to have been told to stop.
	dropped []placement.Stopping
}

// NewHub returns a hub in which every node is paused until its stream arrives.
func NewHub(config Config, servers []voters.Server) *Hub {
	h := &Hub{
		Config: config, timersMoved: notify.NewBell(), turn: make(chan struct{}, 1), servers: servers,
		nodes: map[placement.NodeID]*presence{}, unsettled: map[placement.NodeID]struct{}{}, running: map[groupKey]int{},
	}
	h.first, h.firstChanged = h.Machine.Watch()
	state := h.first
	for member := range state.Members() {
		h.presenceOf(member.Node.ID).awaited = true
		h.refresh(state, member.Node.ID)
	}
	h.updateView(state)
	return h
}

// Run keeps nodes supplied and watched until the term ends.
func (h *Hub) Run(term context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { h.broadcast(term) })
	wg.Go(func() { h.watchSilence(term) })
	wg.Wait()
}

// presenceOf needs h.mu, as do all unexported methods that say nothing else.
func (h *Hub) presenceOf(id placement.NodeID) *presence {
	p := h.nodes[id]
	if p == nil {
		p = &presence{heard: time.Now()}
		h.nodes[id] = p
	}
	return p
}

func (p *presence) answers() bool { return p != nil && p.session != nil && !p.quiet }

// refresh brings a node's place in the paused set up to date.
func (h *Hub) refresh(state fsm.State, id placement.NodeID) {
	node, inPlan := state.Plan.Node(id)
	pause := inPlan && !node.Down && !h.nodes[id].answers()
	if _, was := h.paused.Get(id); was == pause {
		return
	}
	if pause {
		h.paused = h.paused.Set(id, struct{}{})
	} else {
		h.paused = h.paused.Delete(id)
	}
	h.pausedVersion++
	h.Writer.Wake()
	h.Reported.Fire()
	h.RollChanged.Fire()
}

// Conditions are what the planner must know beyond the plan, as of now.
func (h *Hub) Conditions() placement.Conditions {
	h.mu.Lock()
	defer h.mu.Unlock()
	paused := h.paused
	return placement.Conditions{
		Now: time.Now().UTC(), Hesitant: paused.Len() > 0, PausedVersion: h.pausedVersion,
		Paused: func(id placement.NodeID) bool {
			_, ok := paused.Get(id)
			return ok
		},
	}
}

// Missing counts the nodes that are not down, yet do not answer.
func (h *Hub) Missing() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.paused.Len()
}

// Contact is how a node's stream stands.
type Contact struct {
	Answers bool
	// RaftIndex is the end of its log, once it knows that it holds one.
	RaftIndex uint64
}

// Contact tells how a node's stream stands.
func (h *Hub) Contact(id placement.NodeID) Contact {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.nodes[id]; p.answers() {
		return Contact{Answers: true, RaftIndex: p.raftIndex}
	}
	return Contact{}
}

// Suspect pauses placements on a node that gossip has given up on, until its stream is next heard.
func (h *Hub) Suspect(id placement.NodeID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.nodes[id]; p != nil {
		p.quiet = true
		h.refresh(h.Machine.State(), id)
	}
}
