package mesh_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestExactlyOneOfSixConditionalScalesWins(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 3, testmesh.Options{})
	m.Agents[0].Apply(sleepers("etl", 1))
	for version := uint64(1); version <= 3; version++ {
		// Each round has counts of its own, since a scale to the present count is no change.
		firstCount := 2 + 6*int(version%2)
		var jobs []*testmesh.Job
		for i := range 6 {
			scale := m.Agents[i%3].Command("scale", "etl", strconv.Itoa(firstCount+i), "--if-version", fmt.Sprint(version))
			jobs = append(jobs, m.Background(scale))
		}
		var winners []int
		for i, job := range jobs {
			if result := job.Wait(); result.Code == 0 {
				winners = append(winners, firstCount+i)
			} else {
				result.Want(3, "version")
			}
		}
		if len(winners) != 1 {
			t.Fatalf("the scales to %v won at version %d", winners, version)
		}
		m.WantRunning("etl", winners[0])
		if app := testmesh.App(m.Status(), "etl"); app.Version != version+1 || app.Groups["worker"].Desired != winners[0] {
			t.Fatalf("the scale to %d won at version %d, yet the app is %+v", winners[0], version, app)
		}
	}
}

func TestMastersKeepTheirPlace(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 3, testmesh.Options{})
	withMaster := func(name, placement string, count int) string {
		return sleepers(name, count) + "master: {command: [sleep, '600'], cores: 1, memory: 64m, placement: " + placement + "}\n"
	}

	m.Agents[0].Apply(withMaster("etl", "colocate", 6))
	master := m.WantRunning("etl", 7)[0]
	if master.ID() != "etl.master" {
		t.Fatalf("the first process is %v", master)
	}
	for i, count := range []int{4, 2, 1, 0, 1} {
		m.Agents[i%3].Must("scale", "etl", strconv.Itoa(count))
		m.WantAlive([]testmesh.Process{master})
		if running := m.WantRunning("etl", count+1); count > 0 && perNode(running)[master.Node()] < 2 {
			t.Fatalf("at %d executors the master is alone: %v", count, running)
		}
	}

	m.Agents[1].Apply(withMaster("web", "dedicated", 4))
	m.Agents[2].Must("scale", "etl", "6")
	dedicated := m.WantRunning("web", 5)[0]
	if on := dedicated.Agent.Processes(""); len(on) != 1 {
		t.Errorf("the dedicated master shares its node: %v", on)
	}
}

func TestScaleTouchesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 2, testmesh.Options{})
	a := m.Agents[1]
	a.Apply(sleepers("etl", 4) + "---\n" + sleepers("other", 2) + "  cache: {command: [sleep, '600']}\n")
	others, first := m.WantRunning("other", 3), m.WantRunning("etl", 4)

	a.Must("scale", "etl", "+2")
	m.WantRunning("etl", 6)
	m.WantAlive(first)

	a.Must("scale", "etl", "--remove", "etl.worker.1", "etl.worker.4")
	left := m.WantRunning("etl", 4)
	if want := []string{"etl.worker.0", "etl.worker.2", "etl.worker.3", "etl.worker.5"}; !slices.Equal(ids(left), want) {
		t.Fatalf("want %v, have %v", want, left)
	}
	a.Run("scale", "etl", "--remove", "etl.worker.0", "etl.worker.1").Want(2, "etl.worker.1")
	m.WantAlive(left)

	a.Must("scale", "etl", "-3")
	if last := m.WantRunning("etl", 1)[0]; testmesh.PIDs(left)[last.ID()] != last.PID {
		t.Errorf("%v is not one of %v", last, left)
	}
	a.Must("delete", "etl")
	m.WantRunning("etl", 0)
	a.Run("status", "etl").Want(2, "etl")

	result := testmesh.Decode[wire.Status](a.Must("scale", "other", "worker=3", "cache=2", "--json"))
	m.WantRunning("other", 5)
	m.WantAlive(others)
	if app := testmesh.App(result, "other"); app.Version != 2 || app.Groups["worker"].Running != 3 || app.Groups["cache"].Running != 2 {
		t.Errorf("two groups should change in one version, and run: %+v", app)
	}
}

func TestDryRunAndStaleVersionsChangeNothing(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 2, testmesh.Options{})
	a := m.Agents[1]
	a.Apply(sleepers("etl", 2))
	running, before := m.WantRunning("etl", 2), m.Status()

	foreseen := testmesh.Decode[wire.Status](a.Must("scale", "etl", "5", "--dry-run", "--json"))
	a.Must("scale", "etl", "5", "--dry-run").Want(0, "etl.worker.4")
	a.Must("delete", "etl", "--dry-run")
	a.Apply(sleepers("new", 1), "--dry-run")
	a.Apply(sleepers("etl", 2))
	a.Run("scale", "etl", "5", "--if-version", "7").Want(3)
	a.Run("delete", "etl", "--if-plan-version", fmt.Sprint(before.PlanVersion-1)).Want(3)
	a.RunInput(sleepers("good", 1)+"---\n"+sleepers("bad", -1), "apply", "-").Want(2)

	after := m.Status()
	if after.PlanVersion != before.PlanVersion || len(after.Apps) != 1 || after.Apps[0].Version != 1 {
		t.Fatalf("the plan went from %+v to %+v", before, after)
	}
	m.WantAlive(running)
	m.WantRunning("", 2)

	a.Must("scale", "etl", "5", "--if-plan-version", fmt.Sprint(before.PlanVersion), "--detach")
	m.WaitProcesses("etl", 5)
	if got := places(m.Status()); !maps.Equal(got, places(foreseen)) {
		t.Errorf("the dry run showed %v, the scale gave %v", places(foreseen), got)
	}
}

func TestWhatDoesNotFitWaitsWithAReason(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{Flags: []string{"--cores", "2"}})
	a := m.Agents[0]
	a.RunInput(sleepers("etl", 3), "apply", "-").Want(5, "cores")
	first := m.WaitProcesses("etl", 2)
	group := testmesh.App(m.Status(), "etl").Groups["worker"]
	if group.Desired != 3 || group.Placed != 2 || !strings.Contains(group.PendingReason, "cores") {
		t.Errorf("the group is %+v", group)
	}
	a.Run("run", "--name", "picky", "--require", "disk=ssd", "--", "sleep", "600").Want(5, "disk=ssd")

	roomy := m.Add("roomy", "--label", "disk=ssd")
	m.WaitProcesses("", 4)
	m.WantAlive(first)
	if on := ids(roomy.Processes("")); !slices.Equal(on, []string{"etl.worker.2", "picky.worker.0"}) {
		t.Errorf("the new node runs %v", on)
	}
}
