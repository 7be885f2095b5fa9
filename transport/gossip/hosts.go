package gossip

import (
	"bytes"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// How long a looked-up name is used before it is looked up again.
	hostTTL = 10 * time.Second
	// A name that nothing was sent to for this long is dropped.
	hostIdle      = time.Hour
	lookupTimeout = 5 * time.Second
)

// hosts sends packets to addresses that may hold a host name. The sender
// resolves it, since a host's own idea of its name is often loopback. Look-ups
// run aside: a slow one must not delay the answer to another node's probe.
type hosts struct {
	open    context.Context
	udp     *net.UDPConn
	lookups sync.WaitGroup

	mu    sync.Mutex
	known map[string]host
}

type host struct {
	addr  netip.AddrPort
	asked time.Time
}

func newHosts(open context.Context, udp *net.UDPConn) *hosts {
	return &hosts{open: open, udp: udp, known: map[string]host{}}
}

func (h *hosts) send(packet []byte, address string) error {
	if err := h.open.Err(); err != nil {
		return err
	}
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		if addr = h.resolve(address, packet); !addr.IsValid() {
			return nil
		}
	}
	_, err = h.udp.WriteToUDPAddrPort(packet, addr)
	return err
}

// resolve returns what is known of a name. If nothing is, the look-up that it starts sends the packet.
func (h *hosts) resolve(address string, packet []byte) netip.AddrPort {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, seen := h.known[address]
	if time.Since(last.asked) < hostTTL || h.open.Err() != nil {
		return last.addr
	}
	if !seen {
		maps.DeleteFunc(h.known, func(_ string, old host) bool { return time.Since(old.asked) > hostIdle })
	}
	h.known[address] = host{addr: last.addr, asked: time.Now()}
	packet = bytes.Clone(packet)
	h.lookups.Go(func() {
		addr, ok := lookUp(h.open, address)
		if !ok {
			return
		}
		h.mu.Lock()
		h.known[address] = host{addr: addr, asked: time.Now()}
		h.mu.Unlock()
		if !last.addr.IsValid() {
			_, _ = h.udp.WriteToUDPAddrPort(packet, addr) // gossip bears loss
		}
	})
	return last.addr
}

// wait returns when the look-ups have ended. Their context must have ended first.
func (h *hosts) wait() {
	h.mu.Lock() // any resolve that still saw it open has started its look-up by now
	h.known = map[string]host{}
	h.mu.Unlock()
	h.lookups.Wait()
}

// lookUp prefers IPv4, as Go's own listeners do.
func lookUp(ctx context.Context, address string) (netip.AddrPort, bool) {
	hostName, portText, _ := net.SplitHostPort(address) // an error leaves no port
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", hostName)
	if err != nil || len(ips) == 0 {
		return netip.AddrPort{}, false
	}
	best := max(slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }), 0)
	return netip.AddrPortFrom(ips[best].Unmap(), uint16(port)), true
}
