package pools

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

const small = `name: trial
head: {instance_type: t3.micro}
pools:
  workers: {instance_type: m5.large, count: 2, max: 3, labels: {disk: ssd}}
queues: [{name: fast, require: disk=ssd}]
`

func TestLaunchScaleAndDestroy(t *testing.T) {
	c := newCluster(t)
	c.launch(small, "--worker-max 11").Want(2, "head-node-memory")
	c.launch(small, "--dry-run").Want(0, "add 3 machines: head-1, workers-1, workers-2")
	if _, err := os.Stat(c.dataDir()); err == nil {
		t.Fatal("a refused launch or a dry run wrote something")
	}
	c.launch(small, "").Want(0, "is up")
	worker := c.wantNodes("head-1", "workers-1", "workers-2").Nodes[1]
	if worker.Voter || worker.Capacity.Cores != 2 || worker.Labels["instance-type"] != "m5.large" || worker.Labels["pool"] != "workers" {
		t.Fatalf("a worker is %+v", worker)
	}
	c.covey("queue list").Want(0, "fast")
	if tokens := testmesh.Decode[wire.TokenList](c.covey("token list --json")).Tokens; len(tokens) != 1 {
		t.Errorf("join tokens outlive their use: %+v", tokens)
	}
	c.covey("run --name etl --count 3 -- sleep 600").Want(0)
	if slices.ContainsFunc(c.WaitProcesses("etl", 3), func(p testmesh.Process) bool { return p.Node() == "head-1" }) {
		t.Error("an executor runs on a head that is kept for masters")
	}

	c.covey("pool scale workers 4").Want(2, "from 0 to 3")
	c.covey("pool scale wrokers 1").Want(2, `did you mean "workers"`)
	c.covey("pool scale workers +1").Want(0, "workers-3")
	c.launch(small, "").Want(0, "keeps its 3 nodes")
	c.answering("n\n", "pool scale workers 2").Want(1, "destroy 1 machine: workers-3")
	c.covey("node remove workers-1 nobody --yes").Want(2)
	c.covey("node remove workers-1 --yes").Want(0, "machine of workers-1 is destroyed")
	c.wantNodes("head-1", "workers-2", "workers-3")
	if pool := c.pool("workers"); pool.Desired != 2 || len(pool.Machines) != 2 {
		t.Errorf("after a removal the pool is %+v", pool)
	}
	c.WaitProcesses("etl", 3)

	c.kill("head-1")
	c.covey("destroy").Want(2, "--yes")
	c.covey("destroy --dry-run").Want(0, "head-1, workers-2, workers-3")
	c.destroy("")
}

func TestAChangedFileReplacesMachinesOneAtATime(t *testing.T) {
	testmesh.RequireSlow(t)
	c := newCluster(t)
	c.launch(small, "").Want(0)
	c.covey("run --name etl --count 2 -- sleep 600").Want(0)
	changed := "--worker-instance-type m5.xlarge --head-instance-type t3.small"
	c.launch(small, changed).Want(2, "replace, one at a time, 3 machines", "--yes")
	c.wantNodes("head-1", "workers-1", "workers-2")
	c.launch(small, changed+" --yes").Want(0)
	if status := c.wantNodes("head-2", "workers-3", "workers-4"); status.Nodes[1].Capacity.Cores != 4 || status.Leader != "head-2" {
		t.Fatalf("after the change: %+v", status)
	}
	c.WaitProcesses("etl", 2)
	events := c.covey("events").Want(0).Stdout
	if _, later, _ := strings.Cut(events, "workers-2 has left"); !strings.Contains(later, "ordered workers-4") {
		t.Errorf("two machines were replaced at once:\n%s", events)
	}

	// Launching again starts a head that has stopped, and a lost data directory does not strand the machines.
	c.kill("head-2")
	c.launch(small, changed).Want(0, "is up")
	if err := os.Remove(c.dataDir() + "/cluster.json"); err != nil {
		t.Fatal(err)
	}
	c.launch(small, "").Want(2, "already has machines")
	c.destroy("cluster.yaml")
}

func TestWaitingExecutorsGrowAPoolAndIdleNodesLeave(t *testing.T) {
	c := newCluster(t)
	c.launch(`name: trial
head: {cores: 1, memory: 2g}
pools:
  cpu: {cores: 4, memory: 4g, max: 5, autoscale: true, idle_after: 2s}
  gpu: {cores: 4, memory: 4g, gpus: 1, max: 5, autoscale: true}
`, "").Want(0)
	c.covey("run --name etl --count 3 --executor-cores 2 --fail-on warning --timeout 2m -- sleep 600").Want(0)
	c.wantNodes("cpu-1", "cpu-2", "head-1")
	c.covey("run --name huge --executor-cores 5 -- sleep 600").Want(5, "executor-fits-no-node", "no pool with autoscale")
	c.covey("node drain cpu-1 --timeout 2m").Want(0)
	if !slices.ContainsFunc(c.WaitProcesses("etl", 3), func(p testmesh.Process) bool { return p.Node() == "cpu-3" }) {
		t.Error("no node was added for the drain")
	}
	c.covey("scale etl 0").Want(0)
	c.waitPool("cpu", "is empty", func(p wire.PoolStatus) bool { return len(p.Machines) == 0 })
	c.destroy("")
}

func TestNodesFollowAnAutoscaledGroup(t *testing.T) {
	testmesh.RequireSlow(t)
	c := newCluster(t)
	c.launch(`name: trial
head: {cores: 1, memory: 2g}
pools:
  cpu: {cores: 2, memory: 4g, max: 5, autoscale: true, idle_after: 2s}
`, "").Want(0)
	wish := c.WriteFile("wish", "4")
	c.covey("apply --detach " + c.WriteFile("app.yaml", `name: load
master: {command: [sleep, '600']}
executors:
  worker: {command: [sleep, '600'], count: 0, autoscale: {min: 0, max: 8, every: 200ms, command: [cat, `+wish+`]}}
`)).Want(0)
	c.waitPool("cpu", "has two machines", func(p wire.PoolStatus) bool { return len(p.Machines) == 2 })
	c.covey("scale load 4 --timeout 2m").Want(0)
	c.wantNodes("cpu-1", "cpu-2", "head-1")
	c.WriteFile("wish", "0")
	c.waitPool("cpu", "is empty", func(p wire.PoolStatus) bool { return len(p.Machines) == 0 })
	c.destroy("")
}

func TestAFailedSetupIsShownAndLaunchResumes(t *testing.T) {
	testmesh.RequireSlow(t)
	c := newCluster(t)
	ready := c.OpenDir("ready")
	c.WriteFile("setup.sh", "\ufeff#!/bin/sh\r\ntest -e "+ready+"/$COVEY_POOL || { echo no java for $COVEY_POOL; exit 7; }\r\n")
	file := "{name: trial, setup: setup.sh, pools: {workers: {count: 1}}}"
	c.launch(file, "").Want(1, "head-1", "status 7", "no java for head")
	c.WriteFile("ready/head", "")
	c.launch(file, "").Want(5, "workers-1", "no java for workers")
	c.WriteFile("ready/workers", "")
	c.launch(file, "").Want(0)
	if nodes := c.status().Nodes; len(nodes) != 2 || nodes[0].Name != "head-1" {
		t.Errorf("the nodes are %+v", nodes)
	}
	c.destroy("")
}

func TestASpotNoticeDrainsItsNode(t *testing.T) {
	t.Parallel()
	var noticed atomic.Bool
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !noticed.Load() {
			http.NotFound(w, r)
		}
	}))
	defer mock.Close()
	m := testmesh.Start(t, 1, testmesh.Options{})
	spot := m.Add("spot", "--spot-notice-url", mock.URL+"/notice")
	m.Agents[0].Apply("{name: etl, executors: {worker: {command: [sleep, '600'], count: 2}}}")
	m.Agents[0].Run("scale", "etl", "99").Want(5, "no provider")
	m.Agents[0].Run("scale", "etl", "2").Want(0)
	if m.WaitProcesses("etl", 2); len(spot.Processes("etl")) != 1 {
		t.Fatal("the node has no executor to lose")
	}
	m.WaitReady(spot)
	noticed.Store(true)
	m.WaitNodes(wire.NodeDrained, spot)
	if m.WaitProcesses("etl", 2); len(spot.Processes("etl")) > 0 {
		t.Error("executors stay on a node with a notice")
	}
}
