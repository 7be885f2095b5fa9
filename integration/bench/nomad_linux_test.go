package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"covey/integration/internal/testmesh"
)

// Each host is a server and a client, of the size that covey's agents offer. Nothing here
// looks beyond the test's hosts. TLS and ACLs are off, and raft has its fastest timing.
const nomadConfig = `
name                 = %q
data_dir             = %q
bind_addr            = "0.0.0.0"
log_level            = "WARN"
disable_update_check = true
advertise {
  http = %[3]q
  rpc  = %[3]q
  serf = %[3]q
}
limits {
  http_max_conns_per_client = 0
}
server {
  enabled          = true
  bootstrap_expect = 3
  raft_multiplier  = 1
  server_join {
    retry_join     = %[4]s
    retry_interval = "1s"
  }
}
client {
  enabled           = true
  network_interface = "eth0"
  cpu_total_compute = 8000
  memory_total_mb   = 8192
  # Finished allocations are not collected in the middle of a measure.
  gc_max_allocs            = 10000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
`

// With max_parallel = 0 there are no deployments, which would hold up the next scale.
const nomadJob = `
job %q {
  group "worker" {
    count = %d
    constraint {
      attribute = "${attr.kernel.name}"
      value     = %q
    }
    update {
      max_parallel = 0
    }
    ephemeral_disk {
      size = 10
    }
    task "sleep" {
      driver = "raw_exec"
      config {
        command = %q
        args    = ["86400"]
      }
      logs {
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
`

// nomadAPI is on each host's own loopback.
const nomadAPI = "http://127.0.0.1:4646"

type nomad struct {
	b       *testing.B
	mesh    *testmesh.Mesh
	path    string
	program *sleeper
	agents  map[*testmesh.Agent]*testmesh.Job
	clients map[*testmesh.Agent]*http.Client
}

func startNomad(b *testing.B, m *testmesh.Mesh, path string, program *sleeper) *nomad {
	n := &nomad{b, m, path, program, map[*testmesh.Agent]*testmesh.Job{}, map[*testmesh.Agent]*http.Client{}}
	version, _, _ := strings.Cut(m.Exec(n.command(m.Agents[0], path, "version")).Want(0).Stdout, "\n")
	fmt.Printf("\nThe peer is %s.\n", version)
	n.cleanUpLater()
	for _, host := range m.Agents {
		transport := &http.Transport{MaxIdleConnsPerHost: 2 * clients, DialContext: dialerOn(b, host)}
		b.Cleanup(transport.CloseIdleConnections)
		n.clients[host] = &http.Client{Transport: transport}
		n.start(host)
	}
	return n
}

// cleanUpLater removes the cgroups that Nomad leaves, unless they were there before.
func (n *nomad) cleanUpLater() {
	cgroups := func() []string {
		unified, _ := filepath.Glob("/sys/fs/cgroup/nomad*")
		split, _ := filepath.Glob("/sys/fs/cgroup/*/nomad*")
		return append(unified, split...)
	}
	if found := cgroups(); len(found) > 0 {
		n.b.Fatalf("a Nomad client may be running on this machine, and the benchmark's would share its cgroups: %v", found)
	}
	n.b.Cleanup(func() {
		for host, agent := range n.agents {
			if n.kill(host); n.b.Failed() {
				n.b.Logf("Nomad on %s: %.4000s", host.Name, agent.Stdout()+agent.Stderr())
			}
			host.KillHost()
		}
		var dirs []string
		for _, root := range cgroups() {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
		}
		for _, dir := range slices.Backward(dirs) {
			check(n.b, testmesh.Poll(testmesh.Patience, func() error { return os.Remove(dir) }))
		}
	})
}

// command has the environment of the host's covey commands, by which the mesh knows, and ends, the host's processes.
func (n *nomad) command(on *testmesh.Agent, program string, args ...string) *exec.Cmd {
	cmd, like := on.Host.Command(program, args...), on.Command()
	cmd.Dir, cmd.Env, cmd.SysProcAttr = like.Dir, like.Env, like.SysProcAttr
	return cmd
}

func (n *nomad) start(on *testmesh.Agent) {
	var addresses []string
	for _, host := range n.mesh.Agents {
		addresses = append(addresses, host.Host.IP())
	}
	seeds, err := json.Marshal(addresses)
	check(n.b, err)
	config := n.mesh.WriteFile(on.Name+".hcl", fmt.Sprintf(nomadConfig, on.Name, filepath.Join(on.Dir, "nomad"), on.Host.IP(), seeds))
	// Its mounts end with it.
	n.agents[on] = n.mesh.Background(n.command(on, "unshare", "--mount", n.path, "agent", "-config", config))
}

func (n *nomad) kill(on *testmesh.Agent) {
	n.agents[on].Signal(syscall.SIGKILL)
	n.agents[on].Wait()
}

func (n *nomad) jobFile(app string, count int, kernel string) string {
	return n.mesh.WriteFile(app+".nomad", fmt.Sprintf(nomadJob, app, count, kernel, n.program.path))
}

func (n *nomad) define(app string, placeable bool) {
	kernel := "none"
	if placeable {
		kernel = "linux"
	}
	n.mesh.Exec(n.command(n.mesh.Agents[0], n.path, "job", "run", "-detach", n.jobFile(app, 0, kernel))).Want(0)
}

func (n *nomad) scaleCommand(on *testmesh.Agent, app string, count int) *exec.Cmd {
	return n.command(on, n.path, "job", "scale", "-detach", app, "worker", strconv.Itoa(count))
}

func (n *nomad) dryRunCommand(on *testmesh.Agent, count int) *exec.Cmd {
	return n.command(on, n.path, "job", "plan", n.jobFile("dry", count, "linux"))
}

func (n *nomad) scale(ctx context.Context, on *testmesh.Agent, app string, count int) error {
	body := fmt.Sprintf(`{"Count": %d, "Target": {"Group": "worker"}}`, count)
	return n.call(ctx, on, http.MethodPost, "/v1/job/"+app+"/scale", body, &struct{}{})
}

func (n *nomad) leader() (leader *testmesh.Agent) {
	first := n.mesh.Agents[0]
	testmesh.Eventually(n.b, "Nomad has three healthy voters and three ready clients", func() error {
		var health struct {
			FailureTolerance int
			Servers          []struct {
				Name   string
				Leader bool
			}
		}
		if err := n.call(n.b.Context(), first, http.MethodGet, "/v1/operator/autopilot/health", "", &health); err != nil {
			return err
		}
		type client struct {
			Status  string
			Drivers map[string]struct{ Healthy bool }
		}
		var nodes []client
		if err := n.call(n.b.Context(), first, http.MethodGet, "/v1/nodes", "", &nodes); err != nil {
			return err
		}
		nodes = slices.DeleteFunc(nodes, func(c client) bool { return c.Status != "ready" || !c.Drivers["raw_exec"].Healthy })
		for _, server := range health.Servers {
			if server.Leader && health.FailureTolerance == 1 && len(nodes) == 3 {
				leader = n.mesh.Agent(strings.TrimSuffix(server.Name, ".global"))
				return n.allFollow(leader)
			}
		}
		return fmt.Errorf("servers: %+v; ready clients: %d", health, len(nodes))
	})
	return leader
}

func (n *nomad) allFollow(leader *testmesh.Agent) error {
	for _, host := range n.mesh.Agents {
		var address string
		if err := n.call(n.b.Context(), host, http.MethodGet, "/v1/status/leader?stale", "", &address); err != nil {
			return err
		}
		if !strings.HasPrefix(address, leader.Host.IP()+":") {
			return fmt.Errorf("%s follows %q", host.Name, address)
		}
	}
	return nil
}

func (n *nomad) call(ctx context.Context, on *testmesh.Agent, method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, nomadAPI+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := n.clients[on].Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", path, response.Status, text)
	}
	return json.Unmarshal(text, answer)
}
