package consensus

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkFailover times from the loss of the leader to the next write.
func BenchmarkFailover(b *testing.B) {
	for _, fault := range []struct {
		name          string
		begin, repair func(*node)
	}{
		{"killed", func(n *node) { n.Close() }, (*node).open},
		{"silent", func(n *node) { n.silent.Store(true) }, func(n *node) { n.silent.Store(false) }},
	} {
		b.Run(fault.name, func(b *testing.B) {
			c := newCluster(b)
			nodes := c.found("a", "b", "c")
			var times []time.Duration
			for b.Loop() {
				word := time.Now().Format(".000000000")
				leader := c.write(word, nodes...)
				c.waitHolds(word, nodes...)
				began := time.Now()
				fault.begin(leader)
				c.write("after", without(nodes, leader)...)
				times = append(times, time.Since(began))
				fault.repair(leader)
				c.waitFor("the old leader to step down", func() bool { return leader.Confirm(c.ctx) != nil })
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds(), "s-median")
			b.ReportMetric(times[len(times)-1].Seconds(), "s-worst")
		})
	}
}

// BenchmarkReturn times how long a follower takes to catch up after 12 seconds away.
func BenchmarkReturn(b *testing.B) {
	c := newCluster(b)
	nodes := c.found("a", "b", "c")
	for b.Loop() {
		b.StopTimer()
		word := time.Now().Format(".000000000")
		away := without(nodes, c.write("before", nodes...))[0]
		c.check(away.Close())
		c.write(word, without(nodes, away)...)
		time.Sleep(12 * time.Second)
		b.StartTimer()
		away.open()
		c.waitHolds(word, away)
	}
}

// BenchmarkSlowLinks writes over links with 50 ms of delay each way, and counts the elections.
func BenchmarkSlowLinks(b *testing.B) {
	c := newCluster(b)
	c.delay = 50 * time.Millisecond
	nodes := c.found("a", "b", "c")
	term := nodes[0].Term()
	for b.Loop() {
		c.write("slow", nodes...)
	}
	b.ReportMetric(float64(nodes[0].Term()-term), "elections")
}

// BenchmarkWrites commits from 16 writers for each core, through the tests' relays.
func BenchmarkWrites(b *testing.B) {
	c := newCluster(b)
	leader := c.write("first", c.found("a", "b", "c")...)
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, _, err := leader.Apply(c.ctx, []byte("x")); err != nil {
				b.Error(err)
			}
		}
	})
}
