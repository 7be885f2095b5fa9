package bench

import (
	"fmt"
	"testing"

	"covey/integration/internal/testmesh"
)

// BenchmarkHeadMemory gives a single head a full plan, a reader and a restart, and takes its peak.
func BenchmarkHeadMemory(b *testing.B) {
	useReleaseBuild(b)
	// The most nodes that the validator lets heads of 1, 4 and 16 GiB manage.
	cases := []struct{ nodes, gib int }{{10, 1}, {85, 4}, {385, 16}}
	heading("Nodes", "The validator's minimum", "Peak of agent and keeper (RSS)", "Share")
	for _, c := range cases {
		m := testmesh.Start(b, 1, testmesh.Options{})
		head := m.Agents[0]
		file := "{name: c, provider: local, head: {cores: 2, memory: %dg}, pools: {w: {cores: 2, memory: 4g, count: %d}}}"
		m.Run("validate", m.WriteFile("fits.yaml", fmt.Sprintf(file, c.gib, c.nodes))).Want(0)
		m.Run("validate", m.WriteFile("less.yaml", fmt.Sprintf(file, c.gib/2, c.nodes))).Want(2)

		fleet := startFleet(b, m, c.nodes)
		apps := fill(b, head, fleet, c.nodes)
		var peak float64
		for range 2 {
			waitDone(b, head.Client, apps...)
			head.Must("status", "--json")
			keeper, _ := head.Keeper()
			peak = max(peak, peakResident(head.Job().PID())+peakResident(keeper.PID))
			head.Restart()
		}
		fleet.Close()
		head.KillHost()
		minimum := float64(c.gib << 30)
		row(fmt.Sprint(c.nodes), fmt.Sprint(c.gib, " GiB"), size(peak), percent(peak/minimum))
		if peak > minimum {
			b.Errorf("the minimum is not enough for %d nodes", c.nodes)
		}
	}
}
