// Package delay stands in for a slow link, on kernels that cannot delay packets themselves.
package delay

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// The largest datagram.
	chunkBytes = 64 << 10
	// Far more than a mesh has in flight.
	maxChunksInFlight = 1024
)

type relay struct {
	ctx    context.Context
	target string
	delay  time.Duration
	wg     sync.WaitGroup
}

// Relay passes TCP and UDP between an address and a target, each way after a
// delay, until stop is called. Only TCP's own handshake is not delayed.
func Relay(address, target string, delay time.Duration) (stop func(), err error) {
	streams, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		streams.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{ctx: ctx, target: target, delay: delay}
	r.wg.Go(func() { r.passStreams(streams) })
	r.wg.Go(func() { r.passPackets(packets) })
	return func() {
		cancel()
		streams.Close()
		packets.Close()
		r.wg.Wait()
	}, nil
}

func (r *relay) passStreams(listener net.Listener) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", r.target)
		if err != nil {
			near.Close()
			continue
		}
		hangUp := func() { near.Close(); far.Close() }
		context.AfterFunc(r.ctx, hangUp)
		r.wg.Go(func() { r.copyLate(far.Write, near.Read); hangUp() })
		r.wg.Go(func() { r.copyLate(near.Write, far.Read); hangUp() })
	}
}

// passPackets gives each sender a socket of its own, so that answers find their way back.
func (r *relay) passPackets(packets net.PacketConn) {
	senders := map[string]net.Conn{}
	for buffer := make([]byte, chunkBytes); ; {
		n, sender, err := packets.ReadFrom(buffer)
		if err != nil {
			return
		}
		far := senders[sender.String()]
		if far == nil {
			if far, err = net.Dial("udp", r.target); err != nil {
				continue
			}
			senders[sender.String()] = far
			context.AfterFunc(r.ctx, func() { far.Close() })
			r.wg.Go(func() {
				r.copyLate(func(answer []byte) (int, error) { return packets.WriteTo(answer, sender) }, far.Read)
			})
		}
		packet := slices.Clone(buffer[:n])
		r.wg.Go(func() {
			time.Sleep(r.delay)
			_, _ = far.Write(packet) // datagrams may be lost
		})
	}
}

// copyLate writes each chunk that it reads after the delay, without holding up the next read.
func (r *relay) copyLate(write, read func([]byte) (int, error)) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, maxChunksInFlight)
	r.wg.Go(func() {
		defer close(chunks)
		for buffer := make([]byte, chunkBytes); ; {
			n, err := read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{slices.Clone(buffer[:n]), time.Now().Add(r.delay)}
		}
	})
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = write(c.data) // the other direction's read sees the failure
	}
}
