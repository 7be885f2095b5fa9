package placement

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCommitRefusesWhatBreaksARule(t *testing.T) {
	g := workers(2, 3)
	g.Require = Selector{"!spot"}
	s := newStory(t, node("a", 4), node("b", 4), node("c", 4), node("spot", 4, "spot=true"), node("gone", 4)).changeNode("gone", down)
	s.ledger, _, _ = s.ApplyApp(appOf("etl", g), s.Now)
	size := Resources{MilliCores: 3 * Milli, MemoryMiB: defaultMemoryMiB}
	place := func(index int, on NodeID) Change {
		return Change{Op: OpPlace, ID: ExecutorID{"etl", "w", index}, Node: "id-" + on, Size: size}
	}
	small, withGPU := place(0, "a"), place(0, "a")
	small.Size.MilliCores, withGPU.GPUs = Milli, []int{0}
	for want, changes := range map[string][]Change{
		"lacks cores":           {place(0, "a"), place(1, "a")},
		"wants no more":         {place(0, "a"), place(1, "b"), place(2, "c")},
		"is ruled out by !spot": {place(0, "spot")},
		"is down":               {place(0, "gone")},
		"no such node":          {place(0, "nowhere")},
		"out of range":          {place(-1, "a")},
		"its size":              {small},
		"those GPUs":            {withGPU},
		"no such app":           {{Op: OpRemove, ID: MasterID("etl")}},
		"it has no place":       {{Op: OpRemove, ID: small.ID}},
	} {
		next, err := s.Commit(changes)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || imageText(next) != imageText(s.ledger) {
			t.Errorf("%v: %v, want %q", changes, err, want)
		}
	}
}

func TestOnlyAFinishRaisesThePlanVersionAndOldFactsAreIgnored(t *testing.T) {
	s := threeNodes(t, 1).apply(appOf("job", batch(1, 1)))
	e, _ := s.Executor(ExecutorID{"job", "w", 0})
	ready := s.Observe([]Fact{{ID: e.ID, Epoch: e.Epoch, Phase: PhaseReady}, {ID: e.ID, Epoch: e.Epoch + 1, Phase: PhaseFailed}})
	done := ready.Observe([]Fact{{ID: e.ID, Epoch: e.Epoch, Phase: PhaseDone}, {ID: e.ID, Epoch: e.Epoch, Phase: PhaseReady}})
	if ready.Counts("job", "w").Ready != 1 || ready.Version() != s.Version() || !done.Finished("job") || done.Version() != s.Version()+1 {
		t.Errorf("versions %d, %d, %d", s.Version(), ready.Version(), done.Version())
	}
}

func TestAdoptKeepsWhatRunsAlike(t *testing.T) {
	s := threeNodes(t, 4).apply(appOf("same", workers(2, 1))).apply(appOf("changed", workers(1, 1))).apply(appOf("job", batch(2, 1)))
	backup := s.report("job", PhaseDone, "job.w.0").ledger
	s.apply(appOf("changed", workers(1, 2))).apply(appOf("new", workers(1, 1))).edited(s.DeleteApp("job"))
	kept, version := slices.Collect(s.Executors("same")), s.Version()
	if slim := backup.ExportForAdopt(); len(slim.Nodes) != 1 || len(slim.Apps[2].Groups[0].Copies) != 0 {
		t.Errorf("ExportForAdopt keeps more than the batch and its one busy node: %+v", slim)
	}
	s.edited(s.Adopt(backup, 1000), nil).expectChanges(1).expectCounts("job", GroupCounts{Desired: 2, Done: 1, Failed: 1})
	replaced, _ := s.Executor(ExecutorID{"changed", "w", 0})
	changed, _ := s.App("changed")
	if _, exists := s.App("new"); exists || len(slices.Collect(s.StoppingOf("new"))) != 1 {
		t.Error("an app that the backup lacks was not stopped")
	}
	if !slices.EqualFunc(kept, slices.Collect(s.Executors("same")), func(a, b Executor) bool { return a.Epoch == b.Epoch }) {
		t.Error("copies that ran alike were replaced")
	}
	if replaced.Epoch != 1001 || !s.Held(replaced) || changed.Version != 3 || s.Version() <= version {
		t.Errorf("copy %+v, app version %d, plan version %d after %d", replaced, changed.Version, s.Version(), version)
	}
}

var update = flag.Bool("update", false, "write testdata/image-1.json anew")

const imageFixture = "testdata/image-1.json"

func TestTheFirstImageFormatStaysReadable(t *testing.T) {
	if *update {
		gpu, shares := node("a", 8, "zone=a"), workers(2, 1).running("v1")
		gpu.Capacity.MilliGPUs, shares.Size.MilliGPUs = Milli, 250
		s := newStory(t, gpu).apply(appOf("etl", shares).withMaster(MasterColocate)).apply(appOf("job", batch(1, 1)))
		s.edited(s.PutQueue(Queue{"ml", Selector{"zone=a"}, Milli})).report("job", PhaseDone).scale("etl", 3)
		s.apply(appOf("etl", shares.running("v2")).withMaster(MasterColocate))
		if err := os.WriteFile(imageFixture, []byte(imageText(s.ledger)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(imageFixture)
	var image Image
	if err = errors.Join(err, json.Unmarshal(data, &image)); err != nil {
		t.Fatal(err)
	}
	s, err := importImage(image)
	if err != nil || imageText(s) != string(data) || s.Counts("etl", "w") != (GroupCounts{Desired: 3, Placed: 3, Outdated: 2}) {
		t.Errorf("Import: %v; counts %+v", err, s.Counts("etl", "w"))
	}
	image.Format++
	if _, err := importImage(image); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gives %v", err)
	}
}

// FuzzImport checks that whatever Import accepts can be planned, explained and stored again.
func FuzzImport(f *testing.F) {
	data, err := os.ReadFile(imageFixture)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	for at, b := range data {
		if '0' <= b && b <= '9' && data[at-1] == ':' {
			f.Add(slices.Concat(data[:at], []byte("-"), data[at:]))
			f.Add(slices.Concat(data[:at], []byte("9"), data[at:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var image Image
		if json.Unmarshal(data, &image) != nil {
			return
		}
		s, err := importImage(image)
		if err != nil {
			return
		}
		after := (&story{TB: t, ledger: s}).plan()
		if _, err := importImage(after.Export()); err != nil {
			t.Fatal(err)
		}
		if fault := checkAnswers(after, s); fault != "" {
			t.Fatal(fault)
		}
	})
}
