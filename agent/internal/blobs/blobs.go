// Package blobs keeps shipped files by digest, outside the raft log.
//
// An upload is acknowledged once two members hold it. After that, every node
// pulls what it needs: a voter each file that a spec or a kept revision names,
// and any node those of its own executors. What a node has not needed for a while, it deletes.
package blobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"covey/agent/internal/notify"
	"covey/agent/internal/peers"
	"covey/fsm"
	"covey/placement"
	"covey/transport/wire"
)

// Beside the servers, each search asks this many other nodes, which may hold a last copy for their executors.
const strangersAsked = 8

// Config is what Files works with.
type Config struct {
	Dir     string
	Machine *fsm.Machine
	Peers   *peers.Directory
	// Grace is how long a file stays once nothing needs it. It covers the time between an upload and its apply.
	Grace time.Duration
	Log   hclog.Logger
}

// Files is one node's part in keeping the mesh's files. It is safe for concurrent use.
type Files struct {
	Config
	store    *store
	assigned atomic.Pointer[wire.Assignments]
	// recheck makes Run look at the disk again.
	recheck notify.Bell
}

// New clears away what an earlier run left half written. Nothing is fetched or collected until Run.
func New(config Config) *Files {
	return &Files{Config: config, store: newStore(config.Dir, config.Peers.Self.Name), recheck: notify.NewBell()}
}

// Put stores content, which must have the digest, here and on a second member. Size is negative where it is not known.
func (f *Files) Put(ctx context.Context, digest string, size int64, content io.Reader) (wire.FileInfo, error) {
	if err := checkDigest(digest); err != nil {
		return wire.FileInfo{}, err
	}
	size, err := f.store.put(digest, size, content)
	if err != nil {
		return wire.FileInfo{}, err
	}
	f.recheck.Ring() // executors here may be waiting for it
	return f.double(ctx, wire.FileInfo{Digest: digest, Bytes: size, Copies: 1})
}

// Secure makes a file that the mesh holds as safe as Put would. If none does, the error is CodeNotFound.
func (f *Files) Secure(ctx context.Context, digest string) (wire.FileInfo, error) {
	if err := checkDigest(digest); err != nil {
		return wire.FileInfo{}, err
	}
	size, err := f.obtain(ctx, digest)
	if err != nil {
		return wire.FileInfo{}, err
	}
	return f.double(ctx, wire.FileInfo{Digest: digest, Bytes: size, Copies: 1})
}

// Open returns a file's content, which it first fetches if this node lacks it.
// Reading ends with an error if the content does not have the digest.
func (f *Files) Open(ctx context.Context, digest string) (io.ReadCloser, error) {
	if err := checkDigest(digest); err != nil {
		return nil, err
	}
	if _, err := f.obtain(ctx, digest); err != nil {
		return nil, err
	}
	return f.OpenHere(digest)
}

// Check refuses files that the mesh lacks, and keeps the others for another grace period.
func (f *Files) Check(ctx context.Context, files []placement.File) error {
	for _, file := range files {
		size, held := f.store.claim(file.Digest)
		if !held || size != file.Bytes {
			holders := f.holders(ctx, file.Digest)
			if len(holders) == 0 && !held {
				return wire.Errorf(wire.CodeInvalid, "the mesh does not hold the file %s (digest %s); ship it first, as `covey apply` does", file.Name, file.Digest)
			}
			if !slices.ContainsFunc(holders, func(h holder) bool { return h.bytes == file.Bytes }) {
				return wire.Errorf(wire.CodeInvalid, "the file %s (digest %s) does not have the %d bytes that the app states", file.Name, file.Digest, file.Bytes)
			}
		}
	}
	return nil
}

// obtain makes sure that this node holds a sound copy.
func (f *Files) obtain(ctx context.Context, digest string) (int64, error) {
	if size, sound := f.verify(digest); sound {
		return size, nil
	}
	return f.fetch(ctx, digest)
}

// verify reads this node's copy through, which deletes it if it is damaged.
func (f *Files) verify(digest string) (size int64, sound bool) {
	if _, held := f.store.claim(digest); !held {
		return 0, false
	}
	content, err := f.OpenHere(digest)
	if err != nil {
		return 0, false
	}
	defer content.Close()
	size, err = io.Copy(io.Discard, content)
	return size, err == nil
}

// fetch copies a file from whichever node can give it.
func (f *Files) fetch(ctx context.Context, digest string) (int64, error) {
	var failure error = wire.Errorf(wire.CodeNotFound, "no node that answers holds the file %s", digest)
	for _, from := range f.holders(ctx, digest) {
		size, err := f.pull(ctx, from.node, digest, from.bytes)
		if err == nil {
			return size, nil
		}
		// A damaged copy is as good as none: the remedy for both is another upload.
		if wire.CodeOf(err) != wire.CodeInvalid {
			failure = err
		}
	}
	return 0, failure
}

// double has a second member fetch a file. A worker's copy would not help: a mesh that loses its only member is lost.
func (f *Files) double(ctx context.Context, info wire.FileInfo) (wire.FileInfo, error) {
	var failures error
	for _, node := range f.seconds() {
		_, err := peers.Call(ctx, f.Peers, node.ID, AskCopy, info)
		if err == nil {
			info.Copies++
			return info, nil
		}
		// A lone voter goes on without a peer that has just died, as it does for every other change.
		if wire.CodeOf(err) != "" || len(f.Peers.View().Servers) > 1 {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", node.Name, err))
		}
	}
	if failures != nil {
		return info, wire.Errorf(wire.CodeFailed, "no second node took the file, so it would not survive the loss of %s: %v", f.Peers.Self.Name, failures)
	}
	return info, nil
}

// seconds lists a few members for a second copy, those that hold the log first.
func (f *Files) seconds() (nodes []placement.Node) {
	const enough = 5
	state, view := f.Machine.State(), f.Peers.View()
	for node := range state.Plan.Nodes() {
		if member, _ := state.Member(node.ID); wire.Role(member.Role) == wire.RoleMember && !node.Down && node.ID != f.Peers.Self.ID {
			nodes = append(nodes, node)
		}
	}
	rank := func(node placement.Node) int {
		switch _, serves := view.Server(node.ID); {
		case !f.Peers.Alive(node.ID):
			return 2
		case !serves:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(nodes, func(a, b placement.Node) int { return cmp.Compare(rank(a), rank(b)) })
	return nodes[:min(len(nodes), enough)]
}

type holder struct {
	node  placement.NodeID
	bytes int64
}

// holders asks the servers and a few others at once. The order is random, which spreads the load of many fetches.
func (f *Files) holders(ctx context.Context, digest string) (found []holder) {
	asked := map[placement.NodeID]bool{}
	for _, server := range f.Peers.View().Servers {
		if node, _ := f.Machine.State().Plan.Node(server.ID); !node.Down || f.Peers.Alive(server.ID) {
			asked[server.ID] = true
		}
	}
	for _, peer := range f.Peers.Sample(strangersAsked) {
		asked[peer.ID] = true
	}
	delete(asked, f.Peers.Self.ID)
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	var mu sync.Mutex
	var askers sync.WaitGroup
	for node := range asked {
		askers.Go(func() {
			if info, err := peers.Call(ctx, f.Peers, node, AskHeld, wire.FileQuery{Digest: digest}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, holder{node, info.Bytes})
				time.AfterFunc(stragglerLimit, cancel)
			}
		})
	}
	askers.Wait()
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	return found
}
