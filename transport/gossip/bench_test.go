package gossip

import (
	"fmt"
	"testing"
	"time"

	"covey/placement"
	"covey/transport/wire"
)

// BenchmarkMesh starts real instances on loopback, all through one seed. It
// reports the time until each knows all, the time until each knows of a new
// leader, and the UDP payload that one node receives once there is no news.
// Most of its 40 seconds are spent waiting for that. At 300 instances two cores
// no longer keep up with the probes, and the false alarms never die down.
func BenchmarkMesh(b *testing.B) {
	for _, size := range []int{10, 50, 200} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var converge, claim time.Duration
			var idle float64
			for b.Loop() {
				m := newTestMesh(b)
				began := time.Now()
				nodes := []*testNode{m.start("0", nil)}
				for i := 1; i < size; i++ {
					nodes = append(nodes, m.start(placement.NodeID(fmt.Sprint(i)), nodes[0]))
				}
				m.waitAcquainted(nodes...)
				converge += time.Since(began)

				idle += idleBytesPerSecond(m, nodes)

				began = time.Now()
				nodes[1].SetLeading(wire.Term{Number: 1})
				m.waitLeader("1", nodes...)
				claim += time.Since(began)

				for _, n := range nodes {
					n.stop()
				}
			}
			runs := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(converge.Seconds()/runs, "s-to-converge")
			b.ReportMetric(claim.Seconds()*1000/runs, "ms-to-spread-leader")
			b.ReportMetric(idle/runs, "idle-B/s/node")
		})
	}
}

// idleBytesPerSecond waits until the news of the joins has run its course, then measures afresh.
func idleBytesPerSecond(m *testMesh, nodes []*testNode) float64 {
	const window = 3 * time.Second
	received := func() (total int64) {
		for _, n := range nodes {
			total += n.network.received.Load()
		}
		return total
	}
	measure := func() float64 {
		before := received()
		time.Sleep(window)
		return float64(received()-before) / window.Seconds() / float64(len(nodes))
	}
	m.waitFor("the news to die down", func() bool { return measure() < maxPacketBytes })
	return measure()
}
