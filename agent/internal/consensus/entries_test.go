package consensus

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
)

// twinned does to a store what raft would, and the same to a map.
type twinned struct {
	*testing.T
	dir   string
	store *entryStore
	twin  map[uint64]*raft.Log
	term  uint64
}

func newTwinned(t *testing.T) *twinned {
	w := &twinned{T: t, dir: t.TempDir(), twin: map[uint64]*raft.Log{}}
	w.check(createTail(filepath.Join(w.dir, tailFile)))
	w.store = must(w.open())
	t.Cleanup(func() { w.store.Close() })
	return w
}

func (w *twinned) open() (*entryStore, error) {
	db, err := openBolt(filepath.Join(w.dir, logFile))
	w.check(err)
	s, err := openEntries(db, filepath.Join(w.dir, tailFile))
	if err != nil {
		db.Close()
	}
	return s, err
}

func (w *twinned) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *twinned) reopen() {
	w.check(w.store.Close())
	w.store = must(w.open())
}

func (w *twinned) ends() (first, last uint64) {
	if indexes := slices.Collect(maps.Keys(w.twin)); len(indexes) > 0 {
		return slices.Min(indexes), slices.Max(indexes)
	}
	return 0, 0
}

func (w *twinned) batch(first uint64, count, size int) (entries []*raft.Log) {
	w.term++
	for index := first; len(entries) < count; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: w.term, Data: bytes.Repeat([]byte{'a' + byte(w.term%26)}, size)})
	}
	return entries
}

func (w *twinned) append(entries []*raft.Log) {
	w.check(w.store.StoreLogs(entries))
	for _, entry := range entries {
		w.twin[entry.Index] = entry
	}
}

func (w *twinned) delete(first, last uint64) {
	w.check(w.store.DeleteRange(first, last))
	maps.DeleteFunc(w.twin, func(index uint64, _ *raft.Log) bool { return first <= index && index <= last })
}

// tear loses power during a write: one of the blocks that it changes stays as it was.
func (w *twinned) tear(entries []*raft.Log, random *rand.Rand) {
	path, end := filepath.Join(w.dir, tailFile), w.store.tail.end
	before := must(os.ReadFile(path))
	if !must(w.store.tail.add(entries)) {
		return
	}
	after := must(os.ReadFile(path))
	lost := end + random.IntN((w.store.tail.end-end)/blockBytes)*blockBytes
	if bytes.Equal(after[lost:][:blockBytes], before[lost:][:blockBytes]) {
		lost = end
	}
	copy(after[lost:][:blockBytes], before[lost:])
	w.check(os.WriteFile(path, after, 0o600))
	w.reopen()
}

func (w *twinned) compare() {
	first, last := w.ends()
	if gotFirst, gotLast := must(w.store.FirstIndex()), must(w.store.LastIndex()); gotFirst != first || gotLast != last {
		w.Fatalf("the log runs from %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
	for index := max(first, 1) - 1; index <= last+1; index++ {
		var got raft.Log
		err, want := w.store.GetLog(index, &got), w.twin[index]
		if want == nil && !errors.Is(err, raft.ErrLogNotFound) || want != nil && (got.Term != want.Term || !bytes.Equal(got.Data, want.Data)) {
			w.Fatalf("entry %d is of term %d (%v), want %v", index, got.Term, err, want != nil)
		}
	}
}

func TestTheLogMatchesAMapThroughRestartsAndTornWrites(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		w, random := newTwinned(t), rand.New(rand.NewPCG(seed, 0))
		for range 300 {
			first, last := w.ends()
			next := w.batch(last+1, 1+random.IntN(3), []int{1, 300, 5_000, 20_000}[random.IntN(4)])
			switch roll := random.IntN(100); {
			case roll < 75 || last == 0:
				w.append(next)
			case roll < 78:
				w.append(w.batch(last+1, 1, maxTailBatchBytes+1))
			case roll < 82: // a new leader overrules the end
				w.delete(max(first, last-min(last, random.Uint64N(6))), last)
			case roll < 84: // a snapshot covers the start, or all
				w.delete(first, min(last, first+random.Uint64N(60)))
			case roll < 85: // the leader has sent one
				w.append(w.batch(last+5, 1, 1))
			case roll < 92:
				w.tear(next, random)
			default:
				w.reopen()
			}
			w.compare()
		}
	}
}

func TestALostRecordBeforeAnotherIsDamage(t *testing.T) {
	t.Parallel()
	w := newTwinned(t)
	for index := range uint64(3) {
		w.append(w.batch(index+1, 1, 100))
	}
	w.check(w.store.Close())
	path := filepath.Join(w.dir, tailFile)
	content := must(os.ReadFile(path))
	content[2*blockBytes+recordHeadBytes+50]++
	w.check(os.WriteFile(path, content, 0o600))
	if _, err := w.open(); err == nil || !strings.Contains(err.Error(), "entry 2 is missing") {
		t.Errorf("got %v", err)
	}
}

func TestNothingIsDeletedWhileItsRecordCouldBringItBack(t *testing.T) {
	t.Parallel()
	w := newTwinned(t)
	w.append(w.batch(1, 3, 100))
	w.check(w.store.tail.file.Close())
	if err := w.store.DeleteRange(2, 3); err == nil {
		t.Error("a tail that cannot be erased went unnoticed")
	}
	w.compare()
}

func TestEntriesCanBeReadWhileTheyMove(t *testing.T) {
	t.Parallel()
	w := newTwinned(t)
	w.append(w.batch(1, 1, 1))
	ctx, done := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	defer reader.Wait()
	defer done()
	reader.Go(func() {
		for seen := uint64(1); ctx.Err() == nil; runtime.Gosched() {
			last := must(w.store.LastIndex())
			if err := w.store.GetLog(last, new(raft.Log)); err != nil || last < seen {
				t.Errorf("after entry %d, the last is %d: %v", seen, last, err)
				return
			}
			seen = last
		}
	})
	for index := range uint64(50) {
		w.append(w.batch(index+2, 1, 30_000))
	}
}
