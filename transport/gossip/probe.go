package gossip

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"covey/transport/wire"
)

// Probe pings a node over UDP until it answers or ctx ends. Heard means that any
// packet came from its address meanwhile, which tells a one-way link from a dead one.
func (g *Gossip) Probe(ctx context.Context, peer wire.Peer) (answered, heard bool) {
	select {
	case <-g.running:
	case <-ctx.Done():
		return false, false
	}
	from, _ := lookUp(ctx, peer.Address)
	var packets atomic.Bool
	defer g.network.listeners.add(&packets, from)()
	to := name{id: peer.ID, address: peer.Address}
	for ctx.Err() == nil && g.network.open.Err() == nil {
		if _, err := g.list.Ping(to.String(), pingAddress(peer.Address)); err == nil {
			return true, true
		}
		select {
		case <-ctx.Done():
		case <-time.After(probePause):
		}
	}
	return false, packets.Load()
}

// probePause keeps a ping that cannot even be sent from spinning.
const probePause = 50 * time.Millisecond

// pingAddress is a host and port in the form that memberlist's Ping takes.
type pingAddress string

func (pingAddress) Network() string  { return "udp" }
func (a pingAddress) String() string { return string(a) }

// listeners are the probes that want to know of any packet from an address.
type listeners struct {
	mu   sync.Mutex
	from map[*atomic.Bool]netip.AddrPort
}

func (l *listeners) add(heard *atomic.Bool, from netip.AddrPort) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.from == nil {
		l.from = map[*atomic.Bool]netip.AddrPort{}
	}
	l.from[heard] = from
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.from, heard)
	}
}

func (l *listeners) hear(from netip.AddrPort) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for heard, wanted := range l.from {
		if wanted.Port() == from.Port() && wanted.Addr().Unmap() == from.Addr().Unmap() {
			heard.Store(true)
		}
	}
}
