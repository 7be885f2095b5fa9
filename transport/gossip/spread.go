package gossip

import (
	"context"
	"time"

	"github.com/hashicorp/memberlist"

	"covey/transport/wire"
)

const (
	// UpdateNode waits for its broadcast to finish, which nothing here needs.
	updateWait = time.Millisecond
	// A record that has not come by this time is asked for again.
	askAgainAfter = 500 * time.Millisecond
	// Records asked for in that time. Each costs a handshake, and only the leader is in a hurry.
	asksAsLeader   = 256
	asksAsFollower = 8
	// Requests for our own record that may wait, and the goroutines that answer them.
	maxAskers     = 256
	recordSenders = 2
)

// announce publishes each change of this node's claim to lead. It tells every
// member directly, since they all wait for it; gossip covers lost packets.
func (g *Gossip) announce(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.claimed:
		}
		next := *g.meta.Load()
		next.Leads = *g.leading.Load()
		if self, _ := g.table.member(g.self.id); self.Leads == next.Leads {
			continue
		}
		next.Revision++
		g.meta.Store(&next)
		_ = g.list.UpdateNode(updateWait)
		g.tell(g.table.others(isAlive)...)
		wake(g.claimed) // check that it took: memberlist drops an update that races with a refutation
	}
}

// tell sends this node's metadata straight to others. One who has not heard of us comes to meet us.
func (g *Gossip) tell(peers ...name) {
	news := message{kind: kindMeta, from: g.self, body: meta{header: g.meta.Load().header}.encode()}.encode()
	for _, peer := range peers {
		_ = g.list.SendBestEffort(nodeNamed(peer), news)
	}
}

// fetchRecords asks nodes for the records that were too large for their metadata.
func (g *Gossip) fetchRecords(ctx context.Context) {
	want := message{kind: kindWant, from: g.self}.encode()
	asked := map[name]bool{}
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.table.lacking:
		case <-again:
			again = nil
			clear(asked)
		}
		limit := asksAsFollower
		if *g.leading.Load() != (wire.Term{}) {
			limit = asksAsLeader
		}
		for _, peer := range g.table.others(lacksRecord) {
			if len(asked) < limit && !asked[peer] {
				asked[peer] = true
				_ = g.list.SendBestEffort(nodeNamed(peer), want)
			}
		}
		if again == nil && len(asked) > 0 {
			again = time.After(askAgainAfter)
		}
	}
}

// sendRecords answers the nodes that ask for our record.
func (g *Gossip) sendRecords(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case asker := <-g.askers:
			record := message{kind: kindRecord, from: g.self, body: g.record}
			if err := g.list.SendReliable(nodeNamed(asker), record.encode()); err != nil {
				g.config.Log.Debug("cannot send this node's record", "to", asker.address, "error", err)
			}
		}
	}
}

func nodeNamed(n name) *memberlist.Node {
	return &memberlist.Node{Name: n.String(), Addr: placeholder.Addr().AsSlice(), Port: placeholder.Port()}
}
