package consensus

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Larger batches go straight to boltdb: writing them twice would cost more than its second wait.
const maxTailBatchBytes = 64 << 10

// entryStore is boltdb, with the newest entries in the tail until that is full.
// Either file alone is synced by a write, and together they are the log.
type entryStore struct {
	*raftboltdb.BoltStore
	tail *tail

	writing sync.Mutex
	// newest are the tail's entries. They follow boltdb's last, and leave only once it has them.
	newest atomic.Pointer[[]*raft.Log]
}

// openEntries takes over an open boltdb, unless it fails.
func openEntries(db *raftboltdb.BoltStore, tailPath string) (*entryStore, error) {
	// A process that was killed in a write leaves what can be read, but might not outlast the power.
	last, err := db.LastIndex()
	if err := errors.Join(err, db.Sync()); err != nil {
		return nil, err
	}
	tail, newest, err := openTail(tailPath, last)
	if err != nil {
		return nil, err
	}
	s := &entryStore{BoltStore: db, tail: tail}
	s.newest.Store(&newest)
	return s, nil
}

func (s *entryStore) Close() error { return errors.Join(s.tail.file.Close(), s.BoltStore.Close()) }

func (s *entryStore) FirstIndex() (uint64, error) {
	newest := *s.newest.Load()
	first, err := s.BoltStore.FirstIndex()
	if first == 0 && len(newest) > 0 {
		first = newest[0].Index
	}
	return first, err
}

func (s *entryStore) LastIndex() (uint64, error) {
	if newest := *s.newest.Load(); len(newest) > 0 {
		return newest[len(newest)-1].Index, nil
	}
	return s.BoltStore.LastIndex()
}

func (s *entryStore) GetLog(index uint64, entry *raft.Log) error {
	if newest := *s.newest.Load(); len(newest) > 0 && index >= newest[0].Index && index-newest[0].Index < uint64(len(newest)) {
		*entry = *newest[index-newest[0].Index]
		return nil
	}
	return s.BoltStore.GetLog(index, entry)
}

func (s *entryStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *entryStore) StoreLogs(entries []*raft.Log) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	last, err := s.LastIndex()
	if err != nil || len(entries) == 0 {
		return err
	}
	all := slices.Concat(*s.newest.Load(), entries)
	// The entries after a snapshot from the leader leave a gap, which the tail would take for damage.
	if entries[0].Index == last+1 && dataBytes(entries) <= maxTailBatchBytes {
		fits, err := s.tail.add(entries)
		if fits {
			s.newest.Store(&all)
		}
		if fits || err != nil {
			return err
		}
	}
	return s.settle(all)
}

func (s *entryStore) DeleteRange(first, last uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	settled, err := s.BoltStore.LastIndex()
	if err != nil {
		return err
	}
	if last < settled { // the tail still follows on, and a full disk gets room without first needing some
		return s.BoltStore.DeleteRange(first, last)
	}
	if newest := *s.newest.Load(); len(newest) > 0 {
		if err := s.settle(newest); err != nil {
			return err
		}
	}
	if err := s.tail.erase(); err != nil {
		return err
	}
	return s.BoltStore.DeleteRange(first, last)
}

// settle writes entries, which include all of the tail's, to boltdb. That alone spends the tail's records.
func (s *entryStore) settle(entries []*raft.Log) error {
	if err := s.BoltStore.StoreLogs(entries); err != nil {
		s.tail.seal() // boltdb may have them after all, and then new records would pass for spent
		return err
	}
	s.newest.Store(new([]*raft.Log))
	s.tail.rewind()
	return nil
}

func dataBytes(entries []*raft.Log) (total int) {
	for _, entry := range entries {
		total += len(entry.Data)
	}
	return total
}
