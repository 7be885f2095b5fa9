package pools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
)

// cloud stands behind the exec provider. Its machines are real agents that boot
// from their user data. It ignores idempotency keys, so a repeated order shows.
type cloud struct {
	*cluster
	faults

	mu       sync.Mutex
	machines []machine
	// calls holds when each pool was asked for machines.
	calls               map[string][]time.Time
	launched, destroyed []string
}

// faults are how a cloud treats the machines of pools. Heads are spared.
type faults struct {
	// quota limits the machines of the pools that it names.
	quota map[string]int
	// stall holds back the answer to an order, until its caller is gone.
	stall                        bool
	unlisted, addressless, boots time.Duration
}

type machine struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Pool      string `json:"pool"`
	Address   string `json:"address"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	Script    string `json:"script,omitempty"`
	made      time.Time
}

type cloudRequest struct {
	Op, Cluster, Command, Input string
	ClusterID                   string `json:"cluster_id"`
	Orders, Machines            []machine
	Machine                     machine
}

type cloudAnswer struct {
	Machines []machine `json:"machines"`
	Output   string    `json:"output"`
	Error    string    `json:"error"`
}

func newCloud(t *testing.T, f faults) *cloud {
	testmesh.RequireSlow(t)
	testmesh.RequireProgram(t, "curl")
	c := &cloud{cluster: newCluster(t), faults: f, calls: map[string][]time.Time{}}
	server := httptest.NewServer(c)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	c.WriteFile("provider.sh", "#!/bin/sh\nexec curl -sS --data-binary @- "+server.URL+"\n")
	return c
}

func (c *cloud) launch(keys, flags string) testmesh.Result {
	return c.cluster.launch("{name: trial, provider: exec, exec: {command: ./provider.sh}, "+keys+"}", flags)
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request cloudRequest
	answer := cloudAnswer{Machines: []machine{}}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return
	}
	switch request.Op {
	case "add":
		if c.add(request, &answer); c.stall && request.Orders[0].Pool != "head" {
			select {
			case <-r.Context().Done():
			case <-c.t.Context().Done():
			}
		}
	case "remove":
		for _, m := range request.Machines {
			c.remove(m)
		}
	case "list":
		answer.Machines = c.list()
	case "run":
		input := must(os.Open(request.Input))
		defer input.Close()
		cmd := c.onMachine(request.Machine.ID, "-c", request.Command)
		cmd.Stdin = input
		result := c.Exec(cmd)
		if answer.Output = result.Stdout; result.Code != 0 {
			answer.Error = "failed: " + result.Stderr
		}
	}
	_ = json.NewEncoder(w).Encode(answer) // the caller may be gone
}

// onMachine returns sh in a machine's environment.
func (c *cluster) onMachine(id string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", args...)
	cmd.Env = slices.Concat(c.Command().Env, c.env, []string{"COVEY_MACHINE_DIR=" + filepath.Join(c.Dir, id), "COVEY_BIND=127.0.0.1:0", "COVEY_NO_SERVICE=1"})
	return cmd
}

// powerOff ends all that runs on a machine.
func (c *cluster) powerOff(id string) {
	dir := filepath.Join(c.Dir, id)
	err := testmesh.Poll(testmesh.Patience, func() (left error) {
		for _, p := range c.Everything() {
			if p.Env["COVEY_MACHINE_DIR"] == dir && !slices.Contains(p.Args, "keeper") {
				p.Signal(syscall.SIGKILL)
				left = fmt.Errorf("%v outlives its machine", p)
			}
		}
		return left
	})
	if err != nil {
		c.t.Error(err)
	}
	if _, err := os.Stat(dir + "/data"); err == nil {
		c.Run("stop-executors", "--data-dir", dir+"/data")
	}
}

func (c *cloud) add(request cloudRequest, answer *cloudAnswer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pool := request.Orders[0].Pool
	c.calls[pool] = append(c.calls[pool], time.Now())
	for _, m := range request.Orders {
		if left, limited := c.quota[pool]; limited && left == 0 {
			answer.Error = "no capacity in this region"
			return
		} else if limited {
			c.quota[pool]--
		}
		if m.ID = fmt.Sprint("i", len(c.launched)); m.Script != "" {
			cmd := c.onMachine(m.ID)
			cmd.Stdin = strings.NewReader(fmt.Sprintf("sleep %.0f\n%s", c.boots.Seconds(), m.Script))
			c.Background(cmd)
		}
		m.Script, m.Address, m.Cluster, m.ClusterID, m.made = "", "127.0.0.1", request.Cluster, request.ClusterID, time.Now()
		c.machines, c.launched, answer.Machines = append(c.machines, m), append(c.launched, m.Name), append(answer.Machines, m)
	}
}

func (c *cloud) remove(gone machine) {
	c.powerOff(gone.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines = slices.DeleteFunc(c.machines, func(m machine) bool { return m.ID == gone.ID })
	c.destroyed = append(c.destroyed, gone.Name)
}

// list always holds a machine of another cluster with the same name.
func (c *cloud) list() []machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := []machine{}
	if len(c.launched) > 0 {
		listed = append(listed, machine{ID: "foreign", Name: "workers-99", Pool: "workers", Cluster: "trial", ClusterID: "another"})
	}
	for _, m := range c.machines {
		age := time.Since(m.made)
		if m.Pool != "head" && age < c.unlisted+c.addressless {
			m.Address = ""
		}
		if m.Pool == "head" || age >= c.unlisted {
			listed = append(listed, m)
		}
	}
	return listed
}

func (c *cloud) history() (launched, destroyed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.launched), slices.Clone(c.destroyed)
}

// untouched checks that exactly these machines were ever made, and none destroyed.
func (c *cloud) untouched(want ...string) error {
	if launched, destroyed := c.history(); !slices.Equal(launched, want) || len(destroyed) > 0 {
		return fmt.Errorf("launched %v and destroyed %v; want %v and none", launched, destroyed, want)
	}
	return nil
}
