package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const sharedPrefix = "covey-work-"

// Shared holds the directories of executors that run as another user, who
// cannot pass through the data directory.
type Shared struct {
	Path string
	// lock tells systemd-tmpfiles not to delete old files beneath Path.
	lock *os.File
}

// NewShared makes a directory with a name that nobody could have prepared, which others can enter but not list or change.
func NewShared() (*Shared, error) {
	path, err := os.MkdirTemp("/var/tmp", sharedPrefix) // on disk, where /tmp is often in memory
	if err != nil {
		if path, err = os.MkdirTemp("/tmp", sharedPrefix); err != nil {
			return nil, fmt.Errorf("make a place for executors' directories: %w", err)
		}
	}
	lock, err := os.Open(path)
	if err == nil {
		err = errors.Join(lock.Chmod(0o711), syscall.Flock(int(lock.Fd()), syscall.LOCK_SH))
	}
	if err != nil {
		_ = lock.Close()
		return nil, errors.Join(err, os.Remove(path))
	}
	return &Shared{Path: path, lock: lock}, nil
}

// Intact reports whether Path is still the directory that NewShared made.
func (s *Shared) Intact() bool {
	made, err := s.lock.Stat()
	if err != nil {
		return false
	}
	found, err := os.Lstat(s.Path)
	return err == nil && os.SameFile(made, found)
}

// Close releases the directory, and leaves it in place.
func (s *Shared) Close() { _ = s.lock.Close() }

// RemoveShared deletes what NewShared made at path, unless another user has taken the name since.
func RemoveShared(path string) error {
	var info syscall.Stat_t
	if !strings.HasPrefix(filepath.Base(path), sharedPrefix) || syscall.Lstat(path, &info) != nil || int(info.Uid) != os.Geteuid() {
		return nil
	}
	return Remove(path)
}
