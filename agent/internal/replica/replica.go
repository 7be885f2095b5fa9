// Package replica runs a member's copy of the raft log, and replaces it when the mesh has moved on without it.
package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"covey/agent/internal/consensus"
	"covey/agent/internal/datadir"
	"covey/agent/internal/notify"
	"covey/agent/internal/peers"
	"covey/fsm"
	"covey/transport/wire"
)

const (
	// A stopping agent saves its state, so that it can answer --stale after a restart with no quorum.
	partingSnapshotTimeout = 2 * time.Second
	// A hand-over that takes longer is no quicker than an election.
	handOverTimeout = time.Second
)

// Config is what a Replica works with.
type Config struct {
	// Raft lacks the fields that the Replica fills: Dir, ID, Generation, Fence, FSM and NewerGeneration.
	Raft    consensus.Config
	Dir     *datadir.Dir
	Machine *fsm.Machine
	Peers   *peers.Directory
	// Lead is run for each term that this node wins.
	Lead func(term context.Context, log *consensus.Raft, number wire.Term)
}

// Replica is idle on a worker, which never holds the log. It is safe for concurrent use.
type Replica struct {
	config Config
	newest atomic.Uint64
	bell   notify.Bell
	failed chan error

	// mu is held while raft is closed and opened again.
	mu      sync.Mutex
	current atomic.Pointer[consensus.Raft]
	stop    func()
	closed  bool
}

// New returns a replica that has not been opened.
func New(config Config) *Replica {
	return &Replica{config: config, bell: notify.NewBell(), failed: make(chan error, 1), stop: func() {}}
}

// Open starts raft on what the data directory holds. A founder's first start also bootstraps it.
func (r *Replica) Open() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.config.Dir.Identity().Role != wire.RoleMember {
		return nil
	}
	return r.open()
}

func (r *Replica) raftConfig() consensus.Config {
	config, identity := r.config.Raft, r.config.Dir.Identity()
	config.Dir, config.ID, config.Generation = r.config.Dir.RaftDir(), identity.ID, identity.Generation
	config.FSM, config.NewerGeneration, config.Fence = r.config.Machine, r.Outdated, identity.Fence
	return config
}

func (r *Replica) open() error {
	if err := r.finishRecovery(); err != nil {
		return err
	}
	config, identity := r.raftConfig(), r.config.Dir.Identity()
	log, err := consensus.Open(config)
	if halt := r.config.Machine.Err(); err != nil && halt != nil {
		return newerError(halt)
	}
	if err != nil {
		return err
	}
	switch {
	case log.HasState():
	case identity.HoldsLog:
		err = fmt.Errorf("this voter's log in %s is missing or empty; %s", config.Dir, r.config.Dir.StartOver())
	case identity.FoundingKey != nil:
		err = log.Bootstrap()
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}

	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.watchLeader(ctx, log, config.Generation) })
	wg.Go(func() {
		log.Lead(ctx, func(term context.Context) {
			r.config.Lead(term, log, wire.Term{Generation: config.Generation, Number: log.Term()})
		})
	})
	r.current.Store(log)
	r.stop = func() {
		r.current.Store(nil)
		cancel()
		wg.Wait()
		if err := log.Close(); err != nil {
			config.Log.Warn("cannot close the raft log", "error", err)
		}
		r.stop = func() {}
	}
	return nil
}

func (r *Replica) watchLeader(ctx context.Context, log *consensus.Raft, generation uint64) {
	for {
		changed := log.Changed()
		if leader, ok := log.Leader(); ok {
			r.config.Peers.Hear(peers.Rumour{Leader: leader, Term: wire.Term{Generation: generation, Number: log.Term()}})
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

func newerError(halt error) error {
	return fmt.Errorf("this agent stops rather than drift from the mesh: it met a %w; upgrade covey on this host", halt)
}

// Run stands down when a later generation is met. It returns an error if the replica cannot go on.
func (r *Replica) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-r.failed:
			return err
		case <-r.config.Machine.Halted():
			return newerError(r.config.Machine.Err())
		case <-r.bell:
			r.mu.Lock()
			err := r.enter(r.newest.Load())
			r.mu.Unlock()
			if err != nil {
				return err
			}
		}
	}
}

// Close stops raft for good.
func (r *Replica) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if log := r.current.Load(); log != nil && log.HasState() && r.config.Machine.Err() == nil {
		handOver, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		log.StepAside(handOver)
		ctx, cancel := context.WithTimeout(context.Background(), partingSnapshotTimeout)
		defer cancel()
		_ = log.Snapshot(ctx) // the log holds everything without it
	}
	r.closed = true
	r.stop()
}

// Outdated takes a member's word that there is a later generation. It never blocks.
func (r *Replica) Outdated(generation uint64) {
	for seen := r.newest.Load(); generation > seen && !r.newest.CompareAndSwap(seen, generation); {
		seen = r.newest.Load()
	}
	r.bell.Ring()
}

// LastIndex returns the end of this node's log.
func (r *Replica) LastIndex() uint64 {
	if log := r.current.Load(); log != nil {
		return log.LastIndex()
	}
	return 0
}

// Elected reports whether raft has made this node leader, though its term may not have begun yet.
func (r *Replica) Elected() bool {
	if log := r.current.Load(); log != nil {
		leader, _ := log.Leader()
		return leader == r.config.Peers.Self.ID
	}
	return false
}

// Holds reports whether this node keeps the mesh's state.
func (r *Replica) Holds() bool {
	return r.current.Load() != nil && r.config.Machine.State().Mesh.ID != ""
}
