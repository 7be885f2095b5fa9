package fsm

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"
)

// Machine is the state as raft drives it. It is safe for concurrent use.
type Machine struct {
	mu      sync.Mutex
	state   State
	changed chan struct{}
	halt    error
	halted  chan struct{}
}

// NewMachine returns a machine with an empty state.
func NewMachine() *Machine {
	return &Machine{changed: make(chan struct{}), halted: make(chan struct{})}
}

// State returns the latest state.
func (m *Machine) State() State {
	state, _ := m.Watch()
	return state
}

// Watch returns the latest state, and a channel that is closed when there is a later one.
func (m *Machine) Watch() (State, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state, m.changed
}

// Halted is closed when the machine meets something from a newer release. It
// applies nothing from then on, since going on would let it drift from its peers.
func (m *Machine) Halted() <-chan struct{} { return m.halted }

// Err says why the machine halted, if it did.
func (m *Machine) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.halt
}

// Refusals is Apply's answer: one error for each Txn of the entry, nil where it applied.
type Refusals []error

// Apply applies one committed entry. It answers with Refusals, or with an error for the whole entry.
func (m *Machine) Apply(log *raft.Log) any {
	if err := m.Err(); err != nil {
		return err
	}
	state := m.State()
	txns, err := decodeEntry(log.Data)
	if err != nil {
		return m.check(err)
	}
	refusals := make(Refusals, len(txns))
	for i, txn := range txns {
		state, refusals[i] = executeGuarded(state, txn)
		if errors.Is(refusals[i], ErrNewerFormat) {
			return m.check(refusals[i])
		}
	}
	state.Index = log.Index
	m.publish(state)
	return refusals
}

// executeGuarded turns a panic into a refusal. States are immutable, so nothing
// is half done, and one bad entry cannot crash every replica at each restart.
func executeGuarded(state State, txn Txn) (next State, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			next, err = state, fmt.Errorf("apply %s: internal fault: %v", txn.Kind, cause)
		}
	}()
	next, _, err = state.Execute(txn)
	return next, err
}

// Snapshot captures the latest state, which later entries cannot touch.
func (m *Machine) Snapshot() (raft.FSMSnapshot, error) {
	return captured{m.State()}, m.Err()
}

// Restore replaces the state with a snapshot's.
func (m *Machine) Restore(snapshot io.ReadCloser) error {
	defer snapshot.Close()
	state, err := ReadSnapshot(snapshot)
	if err != nil {
		return m.check(err)
	}
	m.publish(state)
	return nil
}

// Reset empties the machine, for a node whose raft state is wiped or replayed.
func (m *Machine) Reset() { m.publish(State{}) }

func (m *Machine) publish(state State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	close(m.changed)
	m.changed = make(chan struct{})
}

// check halts the machine if err is of a newer format, and returns err.
func (m *Machine) check(err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halt == nil && errors.Is(err, ErrNewerFormat) {
		m.halt = err
		close(m.halted)
	}
	return err
}

type captured struct{ state State }

func (c captured) Persist(sink raft.SnapshotSink) error {
	if err := c.state.WriteSnapshot(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (captured) Release() {}
