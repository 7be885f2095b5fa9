package consensus

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// A lasting fault, such as a full disk, is logged this often.
const repeatAfter = time.Minute

// routineErrors begin what raft calls errors in the course of an ordinary
// restart, join or election. A peer that stays silent gets one warning of ours.
var routineErrors = []string{
	"failed to accept connection",
	"failed to appendEntries",
	"failed to decode incoming command",
	"failed to flush response",
	"failed to get log",
	"failed to heartbeat",
	"failed to install snapshot",
	"failed to make requestVote",
	"failed to send snapshot",
	"peer has newer term",
}

// The one warning of raft's that an operator needs.
const lostQuorum = "failed to contact quorum"

// quietLog passes on raft's real troubles, seldom, and turns the rest into debug lines.
type quietLog struct {
	hclog.Logger

	mu   sync.Mutex
	last map[string]time.Time // by message, of which raft has a few dozen
}

func newQuietLog(log hclog.Logger) *quietLog {
	return &quietLog{Logger: log, last: map[string]time.Time{}}
}

func (l *quietLog) With(args ...any) hclog.Logger { return newQuietLog(l.Logger.With(args...)) }

func (l *quietLog) Info(message string, args ...any) { l.Debug(message, args...) }

func (l *quietLog) Warn(message string, args ...any) {
	l.emit(hclog.Warn, strings.HasPrefix(message, lostQuorum), message, args)
}

func (l *quietLog) Error(message string, args ...any) {
	routine := slices.ContainsFunc(routineErrors, func(start string) bool { return strings.HasPrefix(message, start) })
	l.emit(hclog.Error, !routine, message, args)
}

func (l *quietLog) emit(level hclog.Level, matters bool, message string, args []any) {
	l.mu.Lock()
	if matters && time.Since(l.last[message]) > repeatAfter {
		l.last[message] = time.Now()
	} else {
		level = hclog.Debug
	}
	l.mu.Unlock()
	l.Log(level, message, args...)
}
