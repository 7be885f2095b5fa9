package faults_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"covey/integration/internal/testmesh"
	"covey/transport/client"
	"covey/transport/wire"
)

const (
	// Less than a web executor takes to stop, so a successor that starts too soon is seen.
	kernelSamplePause  = 100 * time.Millisecond
	replicaSamplePause = 500 * time.Millisecond
	// slack absorbs the rounding in a sum of fractions of cores.
	slack = 1e-6
)

// checkPlanFits adds up a plan's executors, and does not rely on its own totals.
func (tr *trial) checkPlanFits(status wire.Status) {
	planned := map[string]float64{}
	for _, app := range status.Apps {
		for _, e := range app.Executors {
			if e.State != wire.StateStopping {
				planned[e.Node] += e.Cores
			}
		}
	}
	for _, node := range status.Nodes {
		if cores := max(planned[node.Name], node.Allocated.Cores); cores > nodeCores+slack {
			tr.report.violate(fits, "plan %d gives %s %v cores of its %v", status.PlanVersion, node.Name, cores, nodeCores)
		}
	}
}

// watchKernel checks, time after time, that no host's processes hold more cores than it offers.
func (tr *trial) watchKernel(ctx context.Context) {
	for pause(ctx, kernelSamplePause) {
		processes := tr.mesh.Processes("")
		counted, used := map[string]bool{}, map[*testmesh.Agent]float64{}
		for _, p := range processes {
			// A child that outlives its parent for a moment is still the same copy.
			if copyName := p.ID() + "#" + p.Env["COVEY_EPOCH"]; !counted[copyName] {
				counted[copyName] = true
				cores, err := strconv.ParseFloat(p.Env["COVEY_CORES"], 64)
				if err != nil || p.Agent == nil {
					tr.t.Errorf("%v lacks its cores or its host: %v", p, p.Env)
					return
				}
				used[p.Agent] += cores
			}
		}
		for a, cores := range used {
			if cores > nodeCores+slack {
				own := slices.DeleteFunc(slices.Clone(processes), func(p testmesh.Process) bool { return p.Agent != a })
				tr.report.violate(fits, "the processes of %s hold %v cores of its %v: %v", a.Name, cores, nodeCores, own)
			}
		}
		tr.report.count(&tr.report.kernelSamples)
	}
}

// replica is an agent's own copy of the replicated state.
type replica struct {
	Index   uint64 `json:"index"`
	Digest  string `json:"digest"`
	Replica bool   `json:"replica"`
}

func replicaOf(a *testmesh.Agent) (replica, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return client.Call(ctx, a.Client, wire.Route[wire.None, replica]{Method: "GET", Path: "/v1/internal/replica"}, wire.None{})
}

// watchReplicas checks that one index never has two states, whichever agent holds it and when.
func (tr *trial) watchReplicas(ctx context.Context) {
	type sighting struct{ agent, digest string }
	seen := map[uint64]sighting{}
	for pause(ctx, replicaSamplePause) {
		for _, a := range tr.mesh.Live() {
			r, err := replicaOf(a)
			if err != nil || !r.Replica {
				continue
			}
			if first, ok := seen[r.Index]; ok && first.digest != r.Digest {
				tr.report.violate(replicasEqual, "at index %d, %s had %s and %s has %s", r.Index, first.agent, first.digest, a.Name, r.Digest)
			}
			seen[r.Index] = sighting{a.Name, r.Digest}
		}
	}
}

// settle waits for the healed mesh to be whole again, and returns the apps as they then are.
func (tr *trial) settle() (final map[string]counter, ok bool) {
	for _, a := range tr.mesh.Agents {
		if tr.checkRunning(a); !a.Running() {
			a.Launch()
		}
	}
	var status wire.Status
	var unmet promise
	err := testmesh.Poll(testmesh.Patience, func() (err error) {
		status, unmet, err = tr.whole()
		return err
	})
	if err != nil {
		tr.report.violate(unmet, "%v after healing: %v", testmesh.Patience, err)
		return nil, false
	}
	tr.checkPlanFits(status)
	tr.report.recoveries = append(tr.report.recoveries, time.Since(tr.report.faults[len(tr.report.faults)-1].ended))
	return countersOf(status), true
}

// whole returns the status of a mesh that has nothing left to mend, or the promise that is not yet met.
func (tr *trial) whole() (status wire.Status, unmet promise, err error) {
	for _, a := range tr.mesh.Agents {
		if status, err = a.TryStatus(); err != nil {
			return status, heals, fmt.Errorf("through %s: %w", a.Name, err)
		}
	}
	if err := tr.nodesAreBack(status); err != nil {
		return status, heals, err
	}
	if err := tr.mesh.Matches(status); err != nil {
		return status, matchesPlan, err
	}
	if err := nothingWaitsInVain(status); err != nil {
		return status, heals, err
	}
	return status, replicasEqual, tr.votersAgree(status)
}

func (tr *trial) nodesAreBack(status wire.Status) error {
	if voters := testmesh.Voters(status); len(status.Nodes) != tr.plan.nodes || len(voters) != tr.wantedVoters() {
		return fmt.Errorf("there are %d nodes, and the voters are %v", len(status.Nodes), voters)
	}
	for _, a := range tr.mesh.Agents {
		if node := testmesh.Node(status, a.Name); node.Status != wire.NodeReady || node.Unreachable || node.Address != a.Host.IP()+":7700" {
			return fmt.Errorf("the node at %s is %+v", a.Host.IP(), node)
		}
	}
	return nil
}

func nothingWaitsInVain(status wire.Status) error {
	for _, app := range status.Apps {
		group := app.Groups["worker"]
		if group.Placed > group.Desired {
			return fmt.Errorf("%s has too many executors: %+v", app.Name, group)
		}
		for _, node := range status.Nodes {
			if app.Name != ledgerApp && group.Placed < group.Desired && node.Allocated.Cores+group.Cores <= nodeCores {
				return fmt.Errorf("%s has room, yet %s waits: %+v", node.Name, app.Name, group)
			}
		}
	}
	return nil
}

func (tr *trial) votersAgree(status wire.Status) error {
	want, err := replicaOf(tr.mesh.Agent(status.Leader))
	if err != nil || !want.Replica || want.Digest == "" {
		return fmt.Errorf("the leader's replica is %+v: %w", want, err)
	}
	for _, name := range testmesh.Voters(status) {
		if got, err := replicaOf(tr.mesh.Agent(name)); err != nil {
			return err
		} else if got != want {
			return fmt.Errorf("%s has %+v, the leader %s has %+v", name, got, status.Leader, want)
		}
	}
	return nil
}
