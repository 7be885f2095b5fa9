package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"covey/integration/bench/internal/delay"
	"covey/integration/internal/testmesh"
)

const electionWatch = 10 * time.Minute

// BenchmarkSaturated counts elections while four executors for each core spin.
func BenchmarkSaturated(b *testing.B) {
	useReleaseBuild(b)
	m, spinners := testmesh.Start(b, 3, testmesh.Options{}), 4*runtime.NumCPU()
	m.Agents[0].Apply(fmt.Sprintf("{name: spin, executors: {worker: {command: 'while :; do :; done', count: %d}}}", spinners))
	processes := m.WaitProcesses("spin", spinners)
	length := watchElections(b, m)
	var spun float64
	for _, p := range processes {
		spun += cpuSeconds(b, p.PID)
	}
	fmt.Printf("%d executors used %s of %d cores.\n", spinners, plain(spun/length.Seconds()), runtime.NumCPU())
}

// BenchmarkSlowLinks counts elections with 50 ms of delay in each direction between any two agents.
func BenchmarkSlowLinks(b *testing.B) {
	useReleaseBuild(b)
	m := testmesh.New(b, testmesh.Options{})
	for _, name := range []string{"n1", "n2", "n3"} {
		host := strings.TrimSuffix(testmesh.LoopbackAddress(), "0")
		bound, advertised := host+"7701", host+"7700"
		stop, err := delay.Relay(advertised, bound, 50*time.Millisecond)
		check(b, err)
		b.Cleanup(stop)
		m.Add(name, "--bind", bound, "--advertise", advertised)
	}
	m.WaitVoters(3)
	watchElections(b, m)
}

// watchElections scales through a follower every second. A light node hears the term, which any election raises.
func watchElections(b *testing.B, m *testmesh.Mesh) time.Duration {
	follower, witness := m.Live(m.Leader())[0], startFleet(b, m, 1)
	apply(b, follower.Client, appFile("counted", "sleep", 0, nowhere))
	first, length := witness.Tally().Term, cmp.Or(*period, electionWatch)
	var writes samples
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Second) {
		writes = append(writes, seconds(func() { check(b, scale(b.Context(), follower.Client, "counted", 1+len(writes)%2)) }))
	}
	await(b, witness, connected(1))
	elections, down := witness.Tally().Term.Number-first.Number, markedDown(b, follower, "")
	fmt.Printf("\nIn %v: %d elections, %d nodes marked down. A scale through a follower took %s, at worst %s.\n",
		length, elections, down, writes.describe(duration), duration(writes.quantile(1)))
	if elections > 0 || down > 0 {
		b.Error("want neither")
	}
	return length
}
