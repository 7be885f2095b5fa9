package consensus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"covey/agent/internal/notify"
)

const (
	// After a failed write a node stays out of elections for this long, which lets another win.
	abstainFor = 5 * time.Second
	// The wait between attempts at a write that must not fail.
	writeRetry = 250 * time.Millisecond
	// Where raft keeps its term. It panics if this key cannot be written.
	termKey = "CurrentTerm"
)

// store is raft's log and its memory of votes, made safe for a disk that fills.
type store struct {
	*entryStore
	snapshots *raft.FileSnapshotStore
	path      string
	open      context.Context
	log       hclog.Logger

	lastFailure          atomic.Pointer[time.Time]
	bytesSinceCompaction atomic.Int64
	// overruled means that the log's end was deleted, and its replacement is not yet stored.
	overruled atomic.Bool
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs holds raft still, rather than fail, after the log's end was deleted:
// raft would go on believing in the deleted entries, and never take others in their place.
func (s *store) StoreLogs(entries []*raft.Log) error {
	for err := s.entryStore.StoreLogs(entries); err != nil; err = s.entryStore.StoreLogs(entries) {
		if s.failed(err); !s.overruled.Load() || !notify.Sleep(s.open, writeRetry) {
			return err
		}
	}
	s.overruled.Store(false)
	s.bytesSinceCompaction.Add(int64(dataBytes(entries)))
	return nil
}

func (s *store) DeleteRange(first, last uint64) error {
	oldest, err := s.FirstIndex()
	if err == nil {
		err = s.entryStore.DeleteRange(first, last)
	}
	switch {
	case err != nil:
	case first > oldest:
		s.overruled.Store(true)
	default:
		s.bytesSinceCompaction.Store(0)
	}
	return err
}

// SetUint64 never fails to save a term: it holds raft still until the disk
// takes it, which to the others looks like a node that is down. It gives up
// only once raft is closed and can tell nobody of that term.
func (s *store) SetUint64(key []byte, value uint64) error {
	if string(key) != termKey {
		return s.BoltStore.SetUint64(key, value)
	}
	if saved, _ := s.GetUint64(key); saved == value { // zero if there is none
		return nil
	}
	for {
		err := s.BoltStore.SetUint64(key, value)
		if err == nil || s.open.Err() != nil {
			return nil
		}
		s.failed(err)
		notify.Sleep(s.open, writeRetry)
	}
}

func (s *store) failed(err error) {
	s.lastFailure.Store(new(time.Now()))
	s.log.Error("cannot write raft's log, so this node will not lead; free space on its disk", "file", s.path, "error", err)
}

func (s *store) failedLately() bool {
	last := s.lastFailure.Load()
	return last != nil && time.Since(*last) < abstainFor
}
