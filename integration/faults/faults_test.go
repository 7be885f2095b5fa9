// Package faults_test breaks a mesh of real agents at random while clients use
// it, and checks that it keeps its promises. It needs root, nftables and flock.
//
// A short run is among the slow tests. For a long one:
//
//	go test ./integration/faults -v -run TestFaults -timeout 0 -faults 500 -nodes 6 -seed 7
//
// The seed fixes the faults and the clients' choices, but not the timing, and so not who leads.
package faults_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
)

var (
	faultsFlag = flag.Int("faults", 0, "how many faults to inflict; each kind twice if 0")
	nodesFlag  = flag.Int("nodes", 4, "how many hosts: 4 gives three voters and a spare, 6 gives five and a spare")
	seedFlag   = flag.Uint64("seed", 1, "the seed of all random choices")
)

// All is healed and checked after this many faults, so that a failure has a short history.
const faultsPerRound = 15

func TestFaults(t *testing.T) {
	plan := trialPlan{seed: *seedFlag, nodes: *nodesFlag, faults: *faultsFlag, kinds: kinds, atOnce: 2, perRound: faultsPerRound}
	if plan.faults == 0 {
		testmesh.RequireSlow(t)
		plan.faults = 2 * len(kinds)
	}
	report := runTrial(t, plan)
	t.Log(report)
	for _, v := range report.violations {
		t.Errorf("broken: %s: %s", v.promise, v.evidence)
	}
}

func TestHarnessCatchesMissingDeduplication(t *testing.T) {
	t.Parallel()
	mutant := mutate(t, "fsm/receipts.go", "return found, nil", "return false, nil")
	wantBroken(t, mutant, "kill agent", appliedOnce, linearizable)
}

func TestHarnessCatchesMissingLease(t *testing.T) {
	t.Parallel()
	mutant := mutate(t, "agent/internal/keeper/supervise/replica.go", "return o.template.OnPartition == placement.PartitionStop", "return false")
	wantBroken(t, mutant, "isolate", oneCopy)
}

// mutate returns a build in which one piece of one source file is replaced.
func mutate(t *testing.T, path, original, replacement string) testmesh.Build {
	t.Helper()
	testmesh.RequireSlow(t)
	text, err := os.ReadFile(filepath.Join(testmesh.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	if found := strings.Count(string(text), original); found != 1 {
		t.Fatalf("%s holds %q %d times: point this test at the code that now does its job", path, original, found)
	}
	return testmesh.Build{Overlay: map[string]string{path: strings.Replace(string(text), original, replacement, 1)}}
}

// wantBroken inflicts faults of one kind until the harness has seen each of the promises broken.
func wantBroken(t *testing.T, mutant testmesh.Build, fault string, promises ...promise) {
	t.Helper()
	report := runTrial(t, trialPlan{seed: 1, nodes: 4, faults: 40, kinds: kindsNamed(fault), atOnce: 1, perRound: 2, build: mutant, sought: promises})
	for _, want := range promises {
		i := slices.IndexFunc(report.violations, func(v violation) bool { return v.promise == want })
		if i < 0 {
			t.Fatalf("the harness missed that this is broken: %s\nit found %v\n%v", want, report.violations, report)
		}
		t.Logf("caught after %d faults: %s: %s", len(report.faults), want, report.violations[i].evidence)
	}
}
