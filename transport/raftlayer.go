package transport

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"covey/placement"
)

// Shorter than raft's own timeout: a fresh attempt finds a healed link or a
// new address sooner than TCP's retransmissions do.
const raftDialTimeout = 2 * time.Second

// RaftConfig says how raft's peers find and recognise each other.
type RaftConfig struct {
	Credentials *Credentials
	// Generation grows when a mesh is restored or recovered. Peers of different generations never talk.
	Generation uint64
	// Resolve returns a node's present address.
	Resolve func(placement.NodeID) (address string, ok bool)
	// NewerGeneration hears of each peer with a later generation. It must not block, and may be nil.
	NewerGeneration func(uint64)
}

// RaftLayer returns raft's way through the port. Its addresses are node ids,
// resolved at each dial, so hosts may move without a change to raft's
// configuration. Closing it ends all its connections and leaves the port open.
func (p *Port) RaftLayer(config RaftConfig) raft.StreamLayer {
	ctx, cancel := context.WithCancel(context.Background())
	return &raftLayer{config: config, listener: p.Listener(ProtocolRaft), open: ctx, cancel: cancel, conns: map[*raftConn]bool{}}
}

type raftLayer struct {
	config   RaftConfig
	listener net.Listener
	open     context.Context
	cancel   context.CancelFunc

	mu    sync.Mutex
	conns map[*raftConn]bool
}

func (l *raftLayer) Accept() (net.Conn, error) {
	conn, err := l.listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.track(conn), nil
}

func (l *raftLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id := placement.NodeID(address)
	hostPort, ok := l.config.Resolve(id)
	if !ok {
		return nil, fmt.Errorf("the address of node %s is not known yet", id)
	}
	ctx, cancel := context.WithTimeout(l.open, min(timeout, raftDialTimeout))
	defer cancel()
	secure, err := l.config.Credentials.Dial(ctx, ProtocolRaft, hostPort, id)
	if err != nil {
		return nil, err
	}
	conn := l.track(secure)
	if err := conn.greet(); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (l *raftLayer) Addr() net.Addr { return nodeAddr(l.config.Credentials.Identity().Node) }

func (l *raftLayer) Close() error {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		_ = hangUp(conn.Conn)
	}
	return l.listener.Close()
}

func (l *raftLayer) track(secure net.Conn) *raftConn {
	conn := &raftConn{Conn: secure, layer: l}
	conn.greet = sync.OnceValue(func() error { return l.compareGenerations(secure) })
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Err() != nil {
		_ = hangUp(secure)
	}
	l.conns[conn] = true
	return conn
}

// compareGenerations is the same at both ends, so whichever is older learns of it.
func (l *raftLayer) compareGenerations(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(raftDialTimeout)); err != nil {
		return err
	}
	ours := l.config.Generation
	if err := binary.Write(conn, binary.BigEndian, ours); err != nil {
		return fmt.Errorf("greet %s: %w", conn.RemoteAddr(), err)
	}
	var theirs uint64
	if err := binary.Read(conn, binary.BigEndian, &theirs); err != nil {
		return fmt.Errorf("greet %s: %w", conn.RemoteAddr(), err)
	}
	if theirs > ours && l.config.NewerGeneration != nil {
		l.config.NewerGeneration(theirs)
	}
	if theirs != ours {
		return fmt.Errorf("%s is in generation %d of the mesh, and this node in %d", conn.RemoteAddr(), theirs, ours)
	}
	return conn.SetDeadline(time.Time{})
}

// raftConn greets at its first read at the latest, so a slow caller never holds up Accept.
type raftConn struct {
	net.Conn
	layer *raftLayer
	greet func() error
}

func (c *raftConn) Read(p []byte) (int, error) {
	if err := c.greet(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *raftConn) Close() error {
	c.layer.mu.Lock()
	delete(c.layer.conns, c)
	c.layer.mu.Unlock()
	return hangUp(c.Conn)
}

type nodeAddr placement.NodeID

func (nodeAddr) Network() string  { return "covey" }
func (a nodeAddr) String() string { return string(a) }
