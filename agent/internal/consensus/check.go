package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// damaged is the error for a file of raft's that has lost data.
func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): if the mesh has other voters, run `covey node remove` for this node, "+
		"empty its data directory and join again; if not, found a new mesh and run `covey snapshot restore`", path, cause)
}

// checkSnapshots returns the last index that the newest snapshot covers. Raft
// would pass over one that it cannot read, and forget what that held.
func checkSnapshots(dir string, snapshots raft.SnapshotStore) (covered uint64, err error) {
	readable, err := snapshots.List()
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", dir, err)
	}
	if len(readable) > 0 {
		newest := readable[0]
		_, state, err := snapshots.Open(newest.ID)
		if err != nil {
			return 0, damaged(filepath.Join(dir, newest.ID, "state.bin"), err)
		}
		state.Close()
		covered = newest.Index
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		var term, index uint64
		if strings.HasSuffix(path, ".tmp") { // cut short by a crash, and never relied on
			_ = os.RemoveAll(path)
		} else if _, err := fmt.Sscanf(entry.Name(), "%d-%d-", &term, &index); err == nil && index > covered {
			return 0, damaged(filepath.Join(path, "meta.json"), errors.New("it cannot be read"))
		}
	}
	return covered, nil
}

// openChecked opens the log, and reads every entry that the snapshot does not cover.
func openChecked(path string, covered uint64) (db *raftboltdb.BoltStore, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // bbolt maps the file, and trusts it
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, fmt.Errorf("%v", cause))
		}
		if err != nil && db != nil {
			db.Close()
		}
	}()
	if err := checkLength(path); err != nil {
		return nil, explainOpen(path, err)
	}
	if db, err = openBolt(path); err != nil {
		return nil, explainOpen(path, err)
	}
	version, err := db.GetUint64([]byte(formatKey))
	if err != nil {
		return db, damaged(path, fmt.Errorf("its format: %w", err))
	}
	if version > format {
		return db, fmt.Errorf("%s has format %d, and this covey knows only %d: run the newer covey that wrote it", path, version, format)
	}
	last, err := db.LastIndex()
	for index := covered + 1; err == nil && index <= last; index++ {
		if err = db.GetLog(index, new(raft.Log)); err != nil {
			err = fmt.Errorf("entry %d, which no snapshot covers: %w", index, err)
		}
	}
	if err != nil {
		return db, damaged(path, err)
	}
	if version == 1 {
		return db, addTail(db, filepath.Dir(path))
	}
	return db, nil
}

// checkLength finds a truncated file. bbolt would take an empty one for new.
func checkLength(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
		}
		return nil
	})
}

// explainOpen tells a file that is damaged from one that is out of reach.
func explainOpen(path string, err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is in use: stop the agent that runs on this data directory", path)
	}
	if _, system := errors.AsType[syscall.Errno](err); system && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("open %s: %w", path, err)
	}
	return damaged(path, err)
}
