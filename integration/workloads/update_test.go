package workloads

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

// rolling is an app of six, whose processes write to one ledger when they begin to serve and when they stop.
type rolling struct {
	*testmesh.Mesh
	t      *testing.T
	ledger string
}

func newRolling(t *testing.T, m *testmesh.Mesh) rolling {
	r := rolling{Mesh: m, t: t, ledger: m.OpenDir("out") + "/ledger"}
	m.WriteFile("serve.sh", fmt.Sprintf(`#!/bin/sh
[ "$RELEASE" != broken ] || { echo cannot parse the settings; exit 9; }
while [ -e %s/hold-$RELEASE-$COVEY_INDEX ]; do sleep 0.1; done
trap 'echo - >>%s; exit' TERM
echo + >>%[2]s
touch serving
sleep 600 & wait
`, m.Dir, r.ledger))
	return r
}

func (r rolling) release(name string) string {
	return fmt.Sprintf(`{name: app, executors: {worker: {command: [%s/serve.sh], count: 6, env: {RELEASE: %s},
		health: {command: [test, -e, serving]}}}}`, r.Dir, name)
}

// running leaves out health checks, which have the variables of the process that they check.
func (r rolling) running(release string) []testmesh.Process {
	return slices.DeleteFunc(r.Processes("app"), func(p testmesh.Process) bool {
		return p.Env["RELEASE"] != release || !slices.Contains(p.Args, r.Dir+"/serve.sh")
	})
}

func (r rolling) wantRunning(release string, count int) {
	r.t.Helper()
	if got := r.running(release); len(got) != count {
		r.t.Fatalf("want %d of release %s, but %v run", count, release, got)
	}
}

// wantNeverUnderFive replays the ledger, which unlike sampling misses no moment.
func (r rolling) wantNeverUnderFive(stops int) {
	r.t.Helper()
	entries, serving := strings.Fields(readIfThere(r.t, r.ledger)), 0
	for i, entry := range entries {
		serving += map[string]int{"+": 1, "-": -1}[entry]
		if serving > 6 || i >= 5 && serving < 5 {
			r.t.Fatalf("%d serve after entry %d of %v", serving, i, entries)
		}
	}
	if len(entries) != 6+2*stops || serving != 6 {
		r.t.Fatalf("want 6 starts and %d replacements, but the ledger is %v", stops, entries)
	}
}

func TestRollingUpdateHistoryRollbackAndRestart(t *testing.T) {
	r := newRolling(t, testmesh.Start(t, 2, testmesh.Options{}))
	a := r.Agents[1]
	a.Apply(r.release("one"))
	a.Apply(r.release("two"))
	r.wantRunning("two", 6)
	r.wantNeverUnderFive(6)

	a.Must("rollback", "app")
	r.wantRunning("one", 6)
	history := testmesh.Decode[wire.History](a.Must("history", "app", "--json"))
	var releases []string
	for _, version := range history.Versions {
		releases = append(releases, fmt.Sprint(version.Version, "=", version.Spec.Groups["worker"].Env["RELEASE"]))
	}
	if want := []string{"1=one", "2=two", "3=one"}; !slices.Equal(releases, want) {
		t.Errorf("the history is %v, want %v", releases, want)
	}

	before := r.Processes("app")
	a.Must("restart", "app")
	if slices.ContainsFunc(before, testmesh.Process.Alive) {
		t.Errorf("some of %v outlived the restart", before)
	}
	r.wantNeverUnderFive(18)
}

func TestFailingUpdateHaltsAndSaysWhy(t *testing.T) {
	r := newRolling(t, testmesh.Start(t, 1, testmesh.Options{}))
	a := r.Agents[0]
	a.Apply(r.release("one"))
	a.RunInput(r.release("broken"), "apply", "-").Want(5, "halted", "exited with code 9")
	r.wantRunning("one", 5)
	survivors := testmesh.PIDs(r.running("one"))
	a.Run("status", "app").Want(0, "the old copies keep running")
	a.Run("logs", "app").Want(0, "cannot parse the settings")

	a.Must("rollback", "app")
	r.wantRunning("one", 6)
	now := testmesh.PIDs(r.running("one"))
	maps.DeleteFunc(now, func(id string, _ int) bool { return survivors[id] == 0 })
	if !maps.Equal(now, survivors) {
		t.Errorf("the rollback replaced sound copies: %v became %v", survivors, now)
	}
	r.wantNeverUnderFive(1)
}

func TestUpdateSurvivesALeaderChange(t *testing.T) {
	testmesh.RequireSlow(t)
	r := newRolling(t, testmesh.Start(t, 3, testmesh.Options{}))
	leader := r.Leader()
	other := r.Live(leader)[0]
	other.Apply(r.release("one"))
	hold := r.WriteFile("hold-two-3", "")
	other.Apply(r.release("two"), "--detach")
	testmesh.Eventually(t, "the update is held halfway", func() error {
		if got := r.running("two"); !slices.ContainsFunc(got, func(p testmesh.Process) bool { return p.ID() == "app.worker.3" }) {
			return fmt.Errorf("%v are new", got)
		}
		return nil
	})
	leader.Kill()
	r.Leader()
	leader.Start()
	if len(r.running("one")) == 0 {
		t.Fatal("the update went past a copy that is not healthy")
	}
	must(t, os.Remove(hold))
	other.Apply(r.release("two"))
	r.wantRunning("two", 6)
	r.wantNeverUnderFive(6)
}

func TestAChangedFileOrSizeRollsOut(t *testing.T) {
	m := testmesh.Start(t, 1, testmesh.Options{})
	for _, step := range []struct{ text, memory, want string }{{"a", "64m", "a 64"}, {"b", "64m", "b 64"}, {"b", "96m", "b 96"}} {
		m.WriteFile("data.txt", step.text)
		m.Agents[0].Apply(fmt.Sprintf(`{name: app, executors: {worker: {command: [sleep, '600'], count: 2, memory: %s,
			files: [data.txt], update: {max_parallel: 2}, health: {command: 'true'}}}}`, step.memory))
		wantLines(t, m.Agents[0].Must("exec", "app", "--", "sh", "-c", "echo $(cat data.txt) $COVEY_MEMORY_MIB").Stdout,
			"app.worker.0 | "+step.want, "app.worker.1 | "+step.want)
	}
}

func TestEventsTellWhatWhenAndWho(t *testing.T) {
	m := testmesh.Start(t, 1, testmesh.Options{})
	a, start := m.Agents[0], time.Now().Truncate(time.Second)
	follower := m.Background(a.Command("events", "-f"))
	a.Must("run", "--name", "app", "--", "sleep", "600")
	m.Run("--addr", a.Addr, "--token", a.IssueToken("operator"), "scale", "app", "3").Want(0)
	follower.WaitOutput("worker from 1 to 3")

	actors := map[string]string{}
	for _, event := range testmesh.Decode[struct{ Events []wire.Event }](a.Must("events", "app", "--json")).Events {
		if actors[event.Kind] = event.Actor; event.Time.Before(start) || event.Time.After(time.Now()) || event.App != "app" {
			t.Errorf("the event %+v is not of this app and time", event)
		}
	}
	if !strings.HasSuffix(actors["apply"], "@n1") || !strings.HasPrefix(actors["scale"], "token ") {
		t.Errorf("the actors are %v", actors)
	}
}
