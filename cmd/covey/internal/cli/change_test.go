package cli

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"covey/placement"
	"covey/placement/files"
	"covey/transport/wire"
)

func etl(running int) wire.Status {
	return wire.Status{Apps: []wire.AppStatus{{Name: "etl", Version: 4, Groups: map[string]wire.GroupStatus{"worker": {Desired: 2, Running: running}}}}}
}

var committed = wire.ChangeResult{
	Status:  etl(0),
	Changes: []wire.PlanChange{{Action: wire.ActionAdd, ID: "etl.worker.1", Node: "b"}},
	Notes:   []string{"the scaled count stays"},
}

func TestScaleArguments(t *testing.T) {
	for line, want := range map[string]wire.ScaleRequest{
		"scale etl 8 --detach":                            {Count: "8"},
		"scale etl +2 --detach":                           {Count: "+2"},
		"scale etl -2 --detach":                           {Count: "-2"},
		"--json scale --detach etl -12":                   {Count: "-12"},
		"scale --timeout 5s etl --detach -2 --timeout 6s": {Count: "-2"},
		"--token= scale --detach etl -- -2":               {Count: "-2"},
		"scale etl a=-1 b=all --detach":                   {Groups: map[string]wire.Count{"a": "-1", "b": "all"}},
		"scale etl --total-executor-cores 1.5 --detach":   {TotalCores: new(1.5)},
		"scale etl --remove etl.w.1 etl.w.2 --detach":     {Remove: []string{"etl.w.1", "etl.w.2"}},
	} {
		a := newFakeAgent(t)
		requests := serve(a, wire.ScaleApp, committed)
		if a.run(line).want(exitDone).code != exitDone {
			continue
		}
		got := requests()[0]
		if got.ChangeOptions, want.App = (wire.ChangeOptions{}), "etl"; !reflect.DeepEqual(got, want) {
			t.Errorf("covey %s sent %+v", line, got)
		}
	}
}

func TestWrongInputExits2AndSendsNothing(t *testing.T) {
	a := newFakeAgent(t)
	for line, want := range map[string]string{
		"scael":                            `did you mean "scale"?`,
		"help scael":                       `did you mean "scale"?`,
		"ps":                               `did you mean "status"?`,
		"node":                             "drain, undrain",
		"node drian a":                     `did you mean "drain"?`,
		"token lsit":                       `did you mean "list"?`,
		"status --wacth":                   "did you mean --watch?",
		"status a b":                       `unexpected argument "b"`,
		"delete":                           "APP is missing",
		"scale etl":                        "the count is missing",
		"scale etl 1 2":                    "two counts",
		"scale etl 1 w=2":                  "either one count",
		"scale etl w=1 w=2":                "twice",
		"scale etl 1 --if-version -1":      "whole number",
		"scale etl -1 --timeout":           "needs an argument",
		"scale etl 1 --timeout 5":          "--timeout",
		"rollback etl last":                "not a version",
		"rebalance --max-moves 0":          "--max-moves",
		"apply no-such.yaml":               "cannot read no-such.yaml",
		"run -- true":                      "--name is missing",
		"run --name a true":                "after --",
		"run --name a.b -- true":           "--name: ",
		"run --name a --count 1.5 -- true": "--count",
		"run --name a --executor-memory 512 -- true": "512m for MiB",
		"run --name a --executor-cores 0 -- true":    "more than 0",
		"run --name a --restart often -- true":       "--restart: ",
		"run --name a --colocate-master -- true":     "needs --master",
		"run --name a --file no-such.py -- true":     "cannot ship no-such.py",
		"run --name a --suppress nothing -- true":    "unknown validator",
		"exec etl ls":           "then --",
		"logs etl --tail -1":    "--tail",
		"node label a disk":     "neither KEY=VALUE",
		"node label a k=v k-":   "twice",
		"config set colour red": "lost-after",
		"template pod":          "no template",
	} {
		if got := a.run(line).want(exitWrongInput, want); got.stdout != "" {
			t.Errorf("covey %s printed on stdout: %s", line, got.stdout)
		}
	}
}

func TestRefusalsDecideTheExitCode(t *testing.T) {
	for _, c := range []struct {
		refusal wire.Error
		code    int
		text    string
	}{
		{wire.Error{Code: wire.CodeFailed}, exitFailed, ""},
		{wire.Error{Code: wire.CodeForbidden}, exitFailed, ""},
		{wire.Error{Code: wire.CodeUnauthenticated}, exitFailed, ""},
		{wire.Error{Code: wire.CodeNotFound}, exitWrongInput, ""},
		{wire.Error{Code: wire.CodeTooLarge}, exitWrongInput, ""},
		{wire.Error{Code: wire.CodeInvalid, Findings: []wire.Finding{{Validator: "v", Level: "error", Message: "m"}}}, exitWrongInput, "error: m [v]"},
		{wire.Error{Code: wire.CodeConflict}, exitConflict, ""},
		{wire.Error{Code: wire.CodeUnavailable}, exitUnavailable, "was not committed"},
		{wire.Error{Code: wire.CodeUnavailable, MaybeCommitted: true}, exitUnavailable, "may have been committed"},
	} {
		a := newFakeAgent(t)
		c.refusal.Message = "the agent's reason"
		refuse(a, wire.ScaleApp, c.refusal)
		a.run("scale etl 2").want(c.code, c.refusal.Message, c.text)
	}
}

func TestOutcomesDecideTheExitCode(t *testing.T) {
	for _, c := range []struct {
		outcome      wire.Outcome
		change, wait int
	}{{wire.OutcomeDone, exitDone, exitDone}, {wire.OutcomeBlocked, exitNotRunning, exitNotRunning}, {wire.OutcomeFailed, exitFailed, exitFailed}} {
		a := newFakeAgent(t)
		requests := serve(a, wire.ScaleApp, committed)
		serve(a, wire.GetStatus, etl(1))
		serve(a, wire.GetProgress, wire.Progress{Wanted: 2}, wire.Progress{Outcome: c.outcome, Wanted: 2, Reached: 1, Reasons: []string{"lack memory"}})
		var reason string
		if c.outcome != wire.OutcomeDone {
			reason = "lack memory"
		}
		a.run("scale etl 2").want(c.change, "etl is at version 4: 1 added.", "note: the scaled count stays", reason)
		a.run("wait etl").want(c.wait, reason)

		got := document[wire.ChangeResult](a.run("scale etl 2 --json --if-version 0").want(c.change))
		if got.Apps[0].Groups["worker"].Running != 1 || len(got.Changes) != 1 || len(got.Notes) != 1 {
			t.Errorf("--json is not the status after the wait, with changes and notes: %+v", got)
		}
		if sent := requests(); !sent[0].Brief || sent[0].IfVersion != nil || sent[1].Brief || *sent[1].IfVersion != 0 {
			t.Errorf("sent %+v", sent)
		}
	}
}

func TestTimeoutAfterTheCommitExits5(t *testing.T) {
	a := newFakeAgent(t)
	serve(a, wire.ScaleApp, committed)
	a.mux.HandleFunc("GET /v1/progress", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	// The limit covers the commit too, which a busy machine may not manage in the first few.
	for timeout := 50 * time.Millisecond; ; timeout *= 4 {
		if got := a.run("scale etl 2 --timeout", timeout.String()); got.code != exitUnavailable || timeout > time.Minute {
			got.want(exitNotRunning, "is committed", "within "+timeout.String())
			return
		}
	}
}

func TestTimeoutLimitsTheCommit(t *testing.T) {
	a := newFakeAgent(t)
	a.mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"error":{"code":"unavailable","message":"waited `+r.Header.Get(wire.PatienceHeader)+`"}}`, http.StatusServiceUnavailable)
	})
	for _, line := range []string{"scale etl 2", "node drain b", "pool scale workers 2", "token"} {
		a.run(line+" --timeout 90m").want(exitUnavailable, "waited 1h", "was not committed")
	}
}

func TestWaitRefusesAnUnknownApp(t *testing.T) {
	a := newFakeAgent(t)
	refuse(a, wire.GetStatus, wire.Error{Code: wire.CodeNotFound, Message: "unknown app"})
	a.run("wait etk").want(exitWrongInput, "unknown app")
}

func TestRunGivesTheSpecOfTheSameFile(t *testing.T) {
	for line, file := range map[string]string{
		"run --name a": "{name: a, executors: {worker: {command: [x, -v]}}}",
		"run --name a --total-executor-cores 8 --executor-memory 1.5G --require disk=ssd --env A=b=c --restart Never": `{name: a, executors:
			{worker: {command: [x, -v], total_cores: 8, memory: 1536m, require: disk=ssd, env: {A: b=c}, restart: never}}}`,
		"run --name a --count 0 --executor-cores all --master ./m --colocate-master": `{name: a, master: {command: ./m, placement: colocate},
			executors: {worker: {command: [x, -v], count: 0, cores: all}}}`,
	} {
		a := newFakeAgent(t)
		requests := serve(a, wire.ApplyApps, committed)
		a.run(line + " --detach -- x -v").want(exitDone)
		if got, want := requests()[0].Apps[0], must(files.Apps("", []byte(file)))[0].Spec; !reflect.DeepEqual(got, want) {
			t.Errorf("covey %s sent\n%+v, want\n%+v", line, got, want)
		}
	}
}

func TestApplyShipsFilesFromBesideTheAppFile(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "job.py"), "print(1)")
	app := writeFile(t, filepath.Join(dir, "app.yaml"), "{name: etl, master: {command: m, files: [job.py]}, executors: {worker: {command: w, files: [./job.py]}}}")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("print(1)")))

	a := newFakeAgent(t)
	requests := serve(a, wire.ApplyApps, committed)
	a.run("apply --dry-run", app).want(exitDone, "b     + add   etl.worker.1", "Nothing was committed")

	uploads := make(chan string, 2)
	refuse(a, wire.GetFile, wire.Error{Code: wire.CodeNotFound})
	a.mux.HandleFunc("PUT /v1/files/"+digest, func(w http.ResponseWriter, r *http.Request) {
		uploads <- string(must(io.ReadAll(r.Body)))
		fmt.Fprint(w, "{}")
	})
	a.run("apply --detach", app).want(exitDone)
	if len(uploads) != 1 || <-uploads != "print(1)" {
		t.Error("the file was not uploaded exactly once")
	}
	want := []placement.File{{Name: "job.py", Digest: digest, Bytes: 8}}
	for _, request := range requests() {
		if spec := request.Apps[0]; !reflect.DeepEqual(spec.Master.Files, want) || !reflect.DeepEqual(spec.Groups["worker"].Files, want) {
			t.Errorf("sent %+v", spec)
		}
	}
	a.run("apply", app, app).want(exitWrongInput, "give each app once")
	a.stdin = "name: etl\nexecutors:\n  worker:\n    comand: x\n"
	a.run("apply -").want(exitWrongInput, "stdin:4", "command")
}

func TestRemovalAsksFirst(t *testing.T) {
	for stdin, code := range map[string]int{"y\n": exitDone, " YES\r\n": exitDone, "\n": exitFailed, "no\n": exitFailed, "": exitWrongInput} {
		a := newFakeAgent(t)
		a.stdin = stdin
		requests := serve(a, wire.RemoveNodes, committed)
		a.run("node remove b --detach").want(code, "Remove b from the mesh for good?")
		sent := requests()
		if removed := !sent[len(sent)-1].DryRun; !sent[0].DryRun || removed != (code == exitDone) {
			t.Errorf("after the answer %q it sent %+v", stdin, sent)
		}
	}
}

func TestRecoverChecksBeforeItAsks(t *testing.T) {
	a := newFakeAgent(t)
	requests := serve(a, wire.Recover, wire.RecoverResult{Node: "a", MissingVoters: []string{"b", "c"}})
	a.run("recover").want(exitWrongInput, "in place of b, c", "--yes")
	a.run("recover --yes").want(exitDone, "Recovered")
	if want := []wire.RecoverRequest{{DryRun: true}, {DryRun: true}, {}}; !reflect.DeepEqual(requests(), want) {
		t.Errorf("sent %+v", requests())
	}
}

func TestDrainAwaitsTheNodeBeforeTheApps(t *testing.T) {
	a := newFakeAgent(t)
	serve(a, wire.DrainNodes, wire.ChangeResult{Status: etl(2)})
	waits := serve(a, wire.GetProgress, wire.Progress{Outcome: wire.OutcomeDone})
	a.run("node drain b").want(exitDone, "Drained b.")
	if want := []wire.ProgressQuery{{Nodes: []string{"b"}}, {Apps: []string{"etl"}}}; !reflect.DeepEqual(waits(), want) {
		t.Errorf("it waited for %+v", waits())
	}
}

func TestWaitSitsOutAMissingLeader(t *testing.T) {
	a := newFakeAgent(t)
	serve(a, wire.GetStatus, etl(2))
	var calls atomic.Int32
	a.mux.HandleFunc("GET /v1/progress", func(w http.ResponseWriter, _ *http.Request) {
		const noLeader = `{"error":{"code":"unavailable","message":"no leader"}}`
		switch calls.Add(1) {
		case 1:
			fmt.Fprint(w, "{}\n", noLeader)
		case 2:
			http.Error(w, noLeader, http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, `{"outcome":"done","reached":2}`)
		}
	})
	a.run("wait etl").want(exitDone, "no leader", "Trying again", "2 executors succeeded")
}
