package consensus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"covey/agent/internal/disk"
)

const (
	logFile      = "raft.db"
	tailFile     = "raft.tail"
	snapshotsDir = "snapshots" // raft's choice
	// The log's name while Wipe is at work, so that Open can finish after a crash.
	wipingFile = "raft.db.wiping"

	formatKey = "covey-format"
	// Format 1 had no tail.
	format = 2

	// An older snapshot is of no use once the log behind the newer one is gone.
	snapshotsKept = 1
	// bbolt would wait for ever for a file that another process holds.
	lockTimeout = time.Second
)

// Wipe deletes a closed server's log and snapshots, and nothing else in dir.
// Within a generation, the server must afterwards be opened with its Fence.
func Wipe(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Rename(filepath.Join(dir, logFile), filepath.Join(dir, wipingFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Each step reaches the disk before the next, or a loss of power could leave half a log.
	for _, name := range []string{snapshotsDir, tailFile, wipingFile} {
		if err := disk.SyncDir(dir); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return disk.SyncDir(dir)
}

// openStore opens or makes the files in dir, having checked all that raft would panic on.
func openStore(open context.Context, dir string, log hclog.Logger) (*store, error) {
	if _, err := os.Stat(filepath.Join(dir, wipingFile)); err == nil {
		if err := Wipe(dir); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, snapshotsDir), 0o700); err != nil {
		return nil, err
	}
	s := &store{path: filepath.Join(dir, logFile), open: open, log: newQuietLog(log)}
	var err error
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, snapshotsKept, s.log); err != nil {
		return nil, fmt.Errorf("open the snapshots in %s: %w", dir, err)
	}
	covered, err := checkSnapshots(filepath.Join(dir, snapshotsDir), s.snapshots)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		if covered > 0 {
			return nil, damaged(s.path, errors.New("it is missing"))
		}
		if err := createLog(s.path); err != nil {
			return nil, fmt.Errorf("create %s: %w", s.path, err)
		}
	}
	db, err := openChecked(s.path, covered)
	if err != nil {
		return nil, err
	}
	tailPath := filepath.Join(dir, tailFile)
	if s.entryStore, err = openEntries(db, tailPath); err != nil {
		db.Close()
		return nil, explainOpen(tailPath, err)
	}
	return s, nil
}

// createLog makes the file appear whole and after its tail, so that an empty or a lone one can only mean damage.
func createLog(path string) error {
	if err := createTail(filepath.Join(filepath.Dir(path), tailFile)); err != nil {
		return err
	}
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := openBolt(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(db.SetUint64([]byte(formatKey), format), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

// addTail takes a log from format 1 to 2. Until the number is written, it may be done again.
func addTail(db *raftboltdb.BoltStore, dir string) error {
	if err := createTail(filepath.Join(dir, tailFile)); err != nil {
		return err
	}
	return db.SetUint64([]byte(formatKey), format)
}

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		BoltOptions:             &bbolt.Options{Timeout: lockTimeout, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
}
