package survival_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestApplyingTheSameFileKeepsAScaledCount(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{})
	a := m.Agents[0]
	a.Apply(sleepers("etl", 2))
	a.Must("scale", "etl", "6")
	running := m.WantRunning("etl", 6)

	a.Apply(sleepers("etl", 2)).Want(0, "stays at 6")

	m.WantAlive(running)
	if app := testmesh.App(a.Status(), "etl"); app.Groups["worker"].Desired != 6 || app.Version != 2 {
		t.Errorf("the app is %+v", app)
	}
}

func TestAbsurdAmountsAreRefusedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{})
	a := m.Agents[0]
	a.Apply(sleepers("etl", 1))
	before, events := a.Status(), a.Must("events").Stdout

	for _, count := range []string{"4294967295", "+4294967295", "+100000", "18446744073709551616"} {
		a.Run("scale", "etl", count).Want(2, "100")
	}
	for _, size := range []string{"4611686018427387904b", "4398046511104m", "4194304t"} { // each is 2^62 bytes
		a.RunInput(strings.Replace(sleepers("big", 1), "64m", size, 1), "apply", "-").Want(2, "memory")
	}
	if _, err := a.Client.Scale(t.Context(), wire.ScaleRequest{App: "etl", Count: "4294967295"}); wire.CodeOf(err) != wire.CodeInvalid {
		t.Errorf("the API answered %v", err)
	}

	if after := a.Status(); after.PlanVersion != before.PlanVersion || len(after.Apps) != 1 || a.Must("events").Stdout != events {
		t.Errorf("the status went from %+v to %+v", before, after)
	}
	m.WantRunning("", 1)
}

func TestExecutorsArePlacedWhole(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 4, testmesh.Options{LostAfter: noLoss, Flags: []string{"--cores", "16"}})
	a := m.Agents[0]

	a.Apply(sleepers("wide", 3, "cores: 16"))
	hosts := map[string]bool{}
	for _, p := range m.WantRunning("wide", 3) {
		if hosts[p.Node()] = true; p.Env["COVEY_CORES"] != "16" {
			t.Errorf("%v has %s cores", p, p.Env["COVEY_CORES"])
		}
	}
	if len(hosts) != 3 {
		t.Errorf("they run on %v", hosts)
	}

	a.RunInput(sleepers("wider", 1, "cores: 17"), "apply", "-").Want(5, "4 nodes", "cores")
	a.Must("explain", "wider").Want(0, "n1", "n2", "n3", "n4", "17")
	m.WantRunning("wider", 0)
}

func TestScaleInKeepsZonesEven(t *testing.T) {
	t.Parallel()
	m := testmesh.New(t, testmesh.Options{LostAfter: noLoss})
	for i := range 5 {
		m.Add(fmt.Sprintf("n%d", i+1), "--label", "zone=a")
	}
	lone := m.Add("lone", "--label", "zone=b")
	lone.Apply(sleepers("etl", 10, "spread_by: zone"))
	for _, count := range []int{10, 6, 2} {
		lone.Must("scale", "etl", fmt.Sprint(count))
		if running := m.WantRunning("etl", count); len(notOn(running, lone)) != count/2 {
			t.Fatalf("the zones are uneven: %v", running)
		}
	}
}

func TestScaleInTakesTheExecutorThatCannotStart(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{})
	a := m.Agents[0]
	a.RunInput("{name: etl, executors: {worker: {count: 3, command: '[ $COVEY_INDEX != 1 ] && exec sleep 600'}}}", "apply", "-", "--detach").Want(0)
	// At each new start it seems sound for a moment, so the scale must fall within a long delay.
	m.WaitStatus("one is broken", func(status wire.Status) error {
		app := testmesh.App(status, "etl")
		if len(app.Executors) != 3 || app.Executors[1].Restarts < 4 || app.Executors[1].State != wire.StateRestarting || app.Groups["worker"].Running < 2 {
			return fmt.Errorf("the app is %+v", app)
		}
		return nil
	})
	sound := testmesh.PIDs(m.Processes("etl"))
	delete(sound, "etl.worker.1")

	a.Must("scale", "etl", "2")

	if left := testmesh.PIDs(m.Processes("etl")); !maps.Equal(left, sound) || len(left) != 2 {
		t.Errorf("want %v left, have %v", sound, left)
	}
}
