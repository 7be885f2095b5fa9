package consensus

import (
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"covey/agent/internal/notify"
	"covey/placement"
)

const (
	// A follower whose call hangs this long is unreachable, though the call has not failed yet.
	unreachableAfter = 2 * heartbeatTimeout
	// A shorter silence, such as a restart, is not worth a warning.
	warnAfter = 5 * time.Second
)

// contacts records how followers have answered this node in the last term that it led.
type contacts struct {
	log hclog.Logger

	mu    sync.Mutex
	term  uint64
	nodes map[placement.NodeID]contact
	heard notify.Signal // fires at each answer
}

type contact struct {
	// accepted is when the latest call that it answered was sent.
	accepted time.Time
	// quietSince is when it last answered, or was first called.
	quietSince      time.Time
	failing, warned bool
	// refusing means that it answers, but could not write the last entries or snapshot that it was sent.
	refusing bool
}

func newContacts(log hclog.Logger) *contacts {
	return &contacts{log: log, nodes: map[placement.NodeID]contact{}}
}

// calling notes the start of a call, and returns its time.
func (c *contacts) calling(node placement.NodeID, term uint64) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if term > c.term {
		c.term = term
		clear(c.nodes)
	}
	if _, known := c.nodes[node]; !known {
		c.nodes[node] = contact{quietSince: now}
	}
	return now
}

func (c *contacts) answered(node placement.NodeID, term uint64, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if term != c.term {
		return
	}
	last := c.nodes[node]
	if last.warned {
		c.log.Info("raft peer answers again", "node", node)
	}
	if last.accepted.After(sent) {
		sent = last.accepted
	}
	c.nodes[node] = contact{accepted: sent, quietSince: time.Now(), refusing: last.refusing}
	c.heard.Fire()
}

func (c *contacts) setRefusing(node placement.NodeID, refusing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, known := c.nodes[node]; known {
		last.refusing = refusing
		c.nodes[node] = last
	}
}

func (c *contacts) refusing() (nodes []placement.NodeID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for node, last := range c.nodes {
		if last.refusing {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (c *contacts) failed(node placement.NodeID, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known := c.nodes[node]
	if !known {
		return
	}
	last.failing = true
	if !last.warned && time.Since(last.quietSince) > warnAfter {
		last.warned = true
		c.log.Warn("raft peer does not answer", "node", node, "error", err)
	}
	c.nodes[node] = last
}

// keep forgets the nodes that have left raft, so that one which returns starts afresh.
func (c *contacts) keep(now standing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.nodes, func(node placement.NodeID, _ contact) bool { return !now.has(node) })
}

// answeredSince reports whether node answered a call sent after t. The channel is closed at anyone's next answer.
func (c *contacts) answeredSince(t time.Time, node placement.NodeID) (bool, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[node].accepted.After(t), c.heard.Next()
}

// quorumSince is like answeredSince for a majority of the voters, of whom self needs no call.
func (c *contacts) quorumSince(t time.Time, now standing, self placement.NodeID) (bool, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	voters, agreed := 0, 0
	for _, server := range now.servers {
		if !server.Voter {
			continue
		}
		voters++
		if server.ID == self || c.term == now.term && c.nodes[server.ID].accepted.After(t) {
			agreed++
		}
	}
	return agreed > voters/2, c.heard.Next()
}

func (c *contacts) unreachable(now standing) []placement.NodeID {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !now.leads(c.term) {
		return nil
	}
	var silent []placement.NodeID
	for _, server := range now.servers {
		if last, called := c.nodes[server.ID]; called && (last.failing || time.Since(last.quietSince) > unreachableAfter) {
			silent = append(silent, server.ID)
		}
	}
	return silent
}
