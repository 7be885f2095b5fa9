package scenario_test

import (
	"testing"

	"covey/placement/files"
	"covey/placement/scenario"
)

func TestAStepScalesToAll(t *testing.T) {
	spec, err := files.Scenario("all.yaml", []byte(`
nodes: [{name: n, count: 3, cores: 4, memory: 16g}]
apps: [{name: a, executors: {w: {count: 1}}}]
steps: [{scale: {app: a, count: all}}]
`))
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := scenario.Run(spec)
	if placed := outcome.State.Counts("a", "w").Placed; err != nil || placed != 12 {
		t.Errorf("%d placed, %v; want 12", placed, err)
	}
}
