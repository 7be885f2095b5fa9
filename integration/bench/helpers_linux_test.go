package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
	"covey/transport/client"
	"covey/transport/wire"
)

var period = flag.Duration("period", 0, "how long Soak, Saturated and SlowLinks last, instead of their own time")

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// useReleaseBuild makes every later mesh run what packaging/build would compile.
func useReleaseBuild(b *testing.B) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	if os.Getenv("COVEY_TEST_BINARY") != "" {
		return
	}
	path := filepath.Join(b.TempDir(), "covey")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, "./cmd/covey")
	build.Dir, build.Env = testmesh.Root(b), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("build covey: %v\n%s", err, output)
	}
	b.Setenv("COVEY_TEST_BINARY", path)
}

// appFile describes an app of one group. More holds further keys of that group, each after a comma.
func appFile(name, program string, count int, more string) string {
	return fmt.Sprintf("{name: %s, executors: {worker: {command: [%q, '86400'], count: %d, cores: 0.02, memory: 16m%s}}}\n", name, program, count, more)
}

// nowhere keeps a group from being placed, so that scaling it is a real change that starts no process.
const nowhere = ", require: 'place=nowhere'"

var brief = wire.ChangeOptions{Brief: true}

// apply returns once the apps are committed.
func apply(b *testing.B, c *client.Client, document string) {
	b.Helper()
	_, err := c.Apply(b.Context(), wire.ApplyRequest{ChangeOptions: brief, Document: document, Suppress: []string{"all"}})
	check(b, err)
}

// scale returns once the count is committed.
func scale(ctx context.Context, c *client.Client, app string, count int) error {
	_, err := c.Scale(ctx, wire.ScaleRequest{ChangeOptions: brief, App: app, Count: wire.Count(strconv.Itoa(count))})
	return err
}

// waitDone returns once the leader has heard that the apps' processes match the plan.
func waitDone(b *testing.B, c *client.Client, apps ...string) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), testmesh.Patience)
	defer cancel()
	progress, err := c.Wait(ctx, wire.ProgressQuery{Apps: apps}, nil)
	if err != nil || progress.Outcome != wire.OutcomeDone {
		b.Fatalf("wait for %d apps: %+v, %v", len(apps), progress, err)
	}
}

// seconds times work.
func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}
