package consensus

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"covey/agent/internal/notify"
	"covey/placement"
)

// By this time after one follower missed the leader, all have, and any election that they began is over.
const preVoteRetry = electionSpread + 100*time.Millisecond

// peers is raft's transport, with the calls that need more care than raft gives them.
type peers struct {
	*raft.NetworkTransport
	*contacts
	open  context.Context
	board *board
	store *store
	fence Fence
	// admitted holds the calls that have passed the fence.
	admitted chan raft.RPC
}

func newPeers(open context.Context, config Config, raftLog hclog.Logger, board *board, store *store) *peers {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  newLayer(config),
		Logger:                  raftLog,
		MaxPool:                 connsPerPeer,
		MaxRPCsInFlight:         1, // a pipeline would bypass AppendEntries below, and batches do its work
		Timeout:                 callTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	return &peers{
		NetworkTransport: network, contacts: newContacts(config.Log), open: open, board: board, store: store,
		fence: config.Fence, admitted: make(chan raft.RPC),
	}
}

// AppendEntries notes who answers, and keeps raft's count of failures low:
// that count sets a back-off of up to ten seconds, which nothing resets when
// the follower returns.
func (p *peers) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	node := placement.NodeID(id)
	sent := p.calling(node, request.Term)
	err := p.NetworkTransport.AppendEntries(id, target, request, response)
	heartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
	switch {
	case err != nil && heartbeat:
		if p.open.Err() == nil {
			p.failed(node, err)
		}
	case err != nil:
		p.awaitReturn(node, request.Term)
	case response.Term == request.Term:
		p.answered(node, request.Term, sent)
		refusing := !response.Success && !response.NoRetryBackoff // it cannot write its log just now
		if refusing || response.Success && len(request.Entries) > 0 {
			p.setRefusing(node, refusing)
		}
		if refusing {
			notify.Sleep(p.open, heartbeatTimeout)
			response.NoRetryBackoff = true
		}
	}
	return err
}

// InstallSnapshot fails no faster than AppendEntries, for the same reason.
func (p *peers) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := p.NetworkTransport.InstallSnapshot(id, target, request, response, data)
	p.setRefusing(placement.NodeID(id), err != nil || !response.Success)
	if err != nil {
		p.awaitReturn(placement.NodeID(id), request.Term)
	}
	return err
}

// awaitReturn waits until a follower answers a heartbeat, or is no longer ours to feed.
func (p *peers) awaitReturn(node placement.NodeID, term uint64) {
	lost := time.Now()
	for {
		now, changed := p.board.read()
		back, heard := p.answeredSince(lost, node)
		if back || !now.leads(term) || !now.has(node) {
			return
		}
		select {
		case <-heard:
		case <-changed:
		case <-p.open.Done():
			return
		}
	}
}

// RequestPreVote keeps a node that cannot write out of elections. It also asks
// twice: the first follower to miss the leader is refused by those that have
// not yet, and if it alone has the longest log, all would wait a whole timeout.
func (p *peers) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if p.store.failedLately() {
		return errors.New("this node cannot write its log, so it does not stand")
	}
	ask := func() error { return p.NetworkTransport.RequestPreVote(id, target, request, response) }
	err := pastStaleConns(ask)
	if err == nil && !response.Granted && response.Term <= request.Term && notify.Sleep(p.open, preVoteRetry) {
		return ask()
	}
	return err
}

// RequestVote may be repeated, since a voter gives the same answer each time.
func (p *peers) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return p.NetworkTransport.RequestVote(id, target, request, response) })
}

// pastStaleConns repeats a call until it has had a fresh connection. Those in
// the pool date from the last election, and the peer may have restarted since.
func pastStaleConns(call func() error) error {
	err := call()
	for stale := 0; err != nil && stale < connsPerPeer; stale++ {
		err = call()
	}
	return err
}
