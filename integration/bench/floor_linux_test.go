package bench

import (
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"covey/integration/internal/testmesh"
)

// About the size of a scale's entry.
const floorEntryBytes = 256

// floors are what any system of this kind must spend.
type floors struct {
	startHundred, commit, commitRate samples
}

// measureFloors runs bare raft as three voters in this process: plain TCP, synced boltdb, and a state that does nothing.
func measureFloors(b *testing.B, program *sleeper) (f floors) {
	f.startHundred = repeat(9, func() float64 { return program.startDirectly(100) })

	var members raft.Configuration
	var voters []*raft.Raft
	for _, id := range []raft.ServerID{"a", "b", "c"} {
		dir, config := b.TempDir(), raft.DefaultConfig()
		config.LocalID, config.Logger = id, hclog.NewNullLogger()
		store, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
		check(b, err)
		defer store.Close()
		cache, err := raft.NewLogCache(512, store)
		check(b, err)
		network, err := raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
		check(b, err)
		voter, err := raft.NewRaft(config, emptyState{}, cache, store, raft.NewDiscardSnapshotStore(), network)
		check(b, err)
		defer func() { check(b, voter.Shutdown().Error()) }()
		voters, members.Servers = append(voters, voter), append(members.Servers, raft.Server{ID: id, Address: network.LocalAddr()})
	}
	leader := voters[0]
	check(b, leader.BootstrapCluster(members).Error())
	commit := func(int, int) error { return leader.Apply(make([]byte, floorEntryBytes), time.Minute).Error() }
	testmesh.Eventually(b, "bare raft has a leader", func() error { return commit(0, 0) })
	f.commit, f.commitRate = measureWrites(b, commit)
	return f
}

type emptyState struct{}

func (emptyState) Apply(*raft.Log) any                 { return nil }
func (emptyState) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (emptyState) Restore(io.ReadCloser) error         { return errors.ErrUnsupported }
