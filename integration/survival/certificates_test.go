package survival_test

import (
	"fmt"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
)

func TestCertificatesRenewAndOutlastAShutdown(t *testing.T) {
	slow(t)
	const lifetime = 10 * time.Second
	m := testmesh.Start(t, 4, testmesh.Options{LostAfter: 5 * time.Second, Flags: []string{"--cert-lifetime", lifetime.String()}})
	token := m.Agents[0].IssueToken("viewer")
	// A caller with a token is the one who minds a certificate's dates.
	allValid := func() error {
		for _, a := range m.Live() {
			if result := m.Run("nodes", "--addr", a.Addr, "--token", token); result.Code != 0 {
				return fmt.Errorf("%v", result)
			}
		}
		return nil
	}
	time.Sleep(lifetime + time.Second)
	testmesh.Eventually(t, "every certificate was renewed", allValid)

	for _, a := range m.Agents {
		a.KillHost()
	}
	time.Sleep(lifetime + time.Second)
	alone := m.Agents[0]
	alone.Start()
	m.Run("nodes", "--stale", "--addr", alone.Addr, "--token", token).Want(4, "expired", "renews")
	for _, a := range m.Agents[1:] {
		a.Start()
	}

	testmesh.Eventually(t, "every certificate was renewed again", allValid)
	m.Add("late").Apply(sleepers("etl", 5))
}

// Go takes its time from the kernel, which has one wall clock for all namespaces.
// So the joiner's clock is set back only where certificates are handled.
func TestJoinWithAClockThatIsBehind(t *testing.T) {
	slow(t)
	m := testmesh.Start(t, 1, testmesh.Options{LostAfter: noLoss})
	launch := func(name string, behind time.Duration) *testmesh.Agent {
		a := m.NewAgent(name)
		a.Binary, a.Env = laterRelease(t).Binary(t), []string{clockBehindVariable + "=" + behind.String()}
		a.JoinThrough(m.Live()[0])
		a.Launch()
		return a
	}
	launch("minutes", 5*time.Minute).WaitUp()
	launch("days", 48*time.Hour).WaitUp()
	m.WaitVoters(3)

	// One of the two leads now, and issues certificates by its own clock.
	m.Agents[1].Must("node", "remove", "n1", "--yes")
	waitExit(t, m.Agents[0])
	m.Add("punctual").Apply(sleepers("etl", 3))

	launch("months", 60*24*time.Hour).Job().WaitOutput("clock skew")
}
