package survival_test

import (
	"errors"
	"fmt"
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

func TestAllAgentsStopInTurnAndStartInReverse(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 4, testmesh.Options{LostAfter: noLoss})
	m.Agents[0].Apply(sleepers("etl", 4) + withMaster)
	before, running := m.WaitConverged(), m.Processes("etl")
	for _, stop := range []func(*testmesh.Agent){(*testmesh.Agent).Stop, (*testmesh.Agent).Kill} {
		for _, a := range m.Agents {
			stop(a)
		}
		for _, a := range slices.Backward(m.Agents) {
			a.Start()
		}
		m.WaitReady()
		wantSamePlan(t, before, m.WaitConverged())
		m.WantAlive(running)
		waitTolerance(m, 1)
	}
}

func TestStoppedAgentHasLongerToReturnThanADeadOne(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: quickLoss})
	stopped, killed := m.Add("stopped", "--voter", "never"), m.Add("killed", "--voter", "never")
	m.Agents[0].Apply(sleepers("etl", 3))
	kept := stopped.Processes("etl")

	stopped.Stop()
	killed.Kill()
	m.WaitNodes("down", killed)
	stopped.Start()
	killed.Start()

	m.WaitReady()
	m.WaitConverged()
	m.WantAlive(kept)
	if surplus := killed.Processes("etl"); len(surplus) != 0 {
		t.Errorf("the node that was down still runs %v", surplus)
	}
}

// counters is an app whose executors print 1, 2, 3 and so on.
func counters(count int) string {
	return fmt.Sprintf("name: count\nexecutors:\n  worker:\n    count: %d\n    memory: 64m\n"+
		"    command: 'i=0; while :; do i=$((i+1)); echo $i; sleep 0.05; done'\n", count)
}

// countedTo returns how far a counter's log goes, having checked that no line is missing.
func countedTo(t *testing.T, a *testmesh.Agent, id string) int {
	t.Helper()
	lines := strings.Fields(a.Must("logs", id).Stdout)
	for i, line := range lines {
		if line != strconv.Itoa(i+1) {
			t.Fatalf("line %d of %s's log is %q", i+1, id, line)
		}
	}
	return len(lines)
}

// The same through the systemd unit is in integration/packages.
func TestAgentRestartsUnderPrintingExecutors(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: noLoss})
	a := m.Agents[0]
	a.Apply(counters(2))
	running := m.Processes("count")
	for _, stop := range []func(){a.Stop, a.Kill, a.Stop} {
		stop()
		a.Start()
		m.WaitConverged()
		for _, p := range running {
			sofar := countedTo(t, a, p.ID())
			testmesh.Eventually(t, "the log grows", func() error {
				if countedTo(t, a, p.ID()) <= sofar {
					return fmt.Errorf("it ends at %d", sofar)
				}
				return nil
			})
		}
		m.WantAlive(running)
	}
}

func TestRememberedPidOfAnotherProcessIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: noLoss})
	a := m.Agents[0]
	a.Apply(sleepers("etl", 3))
	old := m.WantRunning("etl", 3)
	a.KillHost()

	// The kernel cannot be asked for a pid, so the journal is given those of other processes instead.
	journal, err := os.OpenFile(filepath.Join(a.DataDir, "keeper", "journal"), os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	remember := func(p testmesh.Process, boot string, earlier int) *testmesh.Job {
		command := exec.Command("sleep", "600")
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		job := m.Background(command)
		_, err := fmt.Fprintf(journal, `{"put":{"id":%q,"epoch":%d,"starts":1,"process":{"boot":%q,"pid":%d,"start":%d}}}`+"\n",
			p.ID(), epoch(p), boot, job.PID(), startTime(t, job.PID())-earlier)
		check(t, err)
		return job
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	check(t, err)
	thisBoot := strings.TrimSpace(string(bootID))
	strangers := []*testmesh.Job{remember(old[0], "an-earlier-boot", 0), remember(old[1], thisBoot, 1)}
	leftover := remember(old[2], thisBoot, 0) // shows that the keeper does act on these entries
	check(t, journal.Close())
	a.Start()

	m.WaitProcesses("etl", 3)
	m.WaitConverged()
	testmesh.Eventually(t, "the true leftover is killed", func() error {
		if leftover.Running() {
			return errors.New("it runs")
		}
		return nil
	})
	a.Must("delete", "etl")
	for _, stranger := range strangers {
		if !stranger.Running() {
			t.Errorf("the stranger with pid %d was ended", stranger.PID())
		}
	}
}

func startTime(t *testing.T, pid int) int {
	const field = 21 // of a process with no space in its name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	check(t, err)
	ticks, err := strconv.Atoi(strings.Fields(string(stat))[field])
	check(t, err)
	return ticks
}
