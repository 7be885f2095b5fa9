package bench

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

// coveyMesh is covey as it comes: TLS and encrypted gossip cannot be turned off.
type coveyMesh struct {
	b       *testing.B
	mesh    *testmesh.Mesh
	program *sleeper
}

func (c coveyMesh) define(app string, placeable bool) {
	more := nowhere
	if placeable {
		more = ""
	}
	apply(c.b, c.mesh.Agents[0].Client, appFile(app, c.program.path, 0, more))
}

func (c coveyMesh) scaleCommand(on *testmesh.Agent, app string, count int) *exec.Cmd {
	return on.Command("scale", app, strconv.Itoa(count), "--detach")
}

func (c coveyMesh) dryRunCommand(on *testmesh.Agent, count int) *exec.Cmd {
	return on.Command("apply", "--dry-run", c.mesh.WriteFile("dry.yaml", appFile("dry", c.program.path, count, "")))
}

func (c coveyMesh) scale(ctx context.Context, on *testmesh.Agent, app string, count int) error {
	return scale(ctx, on.Client, app, count)
}

func (c coveyMesh) leader() *testmesh.Agent {
	c.mesh.WaitReady()
	status := c.mesh.WaitStatus("any voter may fail", func(status wire.Status) error {
		if status.FaultTolerance != 1 {
			return fmt.Errorf("the fault tolerance is %d", status.FaultTolerance)
		}
		return nil
	})
	return c.mesh.Agent(status.Leader)
}

func (c coveyMesh) kill(on *testmesh.Agent)  { on.Kill() }
func (c coveyMesh) start(on *testmesh.Agent) { on.Start() }
