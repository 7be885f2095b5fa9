package operate

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
	"covey/integration/internal/testnet"
	"covey/transport/wire"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", testmesh.LoopbackAddress())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func scrape(address, path string) (status int, text string) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestMetricsFollowTheMesh(t *testing.T) {
	t.Parallel()
	m, addresses := testmesh.New(t, testmesh.Options{}), map[string]string{}
	for _, name := range []string{"n1", "n2", "n3"} {
		addresses[name] = freeAddress(t)
		m.Add(name, "--metrics-addr", addresses[name])
	}
	m.WaitVoters(3)
	m.Agents[0].Apply(sleepers)
	m.Agents[0].Run("run", "--name", "big", "--count", "2", "--executor-cores", "9", "--", "sleep", "600").Want(5)
	m.Agents[0].Must("run", "--name", "crash", "--detach", "--", "false")
	var text string
	await := func(patterns ...string) {
		t.Helper()
		testmesh.Eventually(t, "metrics", func() error {
			_, text = scrape(addresses[m.Leader().Name], "/metrics")
			for _, pattern := range patterns {
				if !regexp.MustCompile("(?m)^" + pattern).MatchString(text) {
					return fmt.Errorf("no line %s in:\n%s", pattern, text)
				}
			}
			return nil
		})
	}
	await(`covey_fault_tolerance 1$`, `covey_executors_waiting{app="big"} 2$`, `covey_executors_running{app="etl"} 4$`,
		`covey_capacity{resource="cores"} 24$`, `covey_allocated{resource="cores"} 5$`,
		`covey_executor_restarts_total [1-9]`, `covey_commit_seconds_count [1-9]`, `covey_plan_seconds_count [1-9]`)
	checkMetricNames(t, text)

	m.Leader().KillHost()
	await(`covey_fault_tolerance 0$`, `covey_leader_changes_total [1-9]`)
	survivor := m.Live(m.Leader())[0]
	if status, _ := scrape(addresses[survivor.Name], "/health"); status != http.StatusOK {
		t.Errorf("health with a leader: %d", status)
	}
	m.Leader().KillHost()
	testmesh.Eventually(t, "health to fail", func() error {
		if status, _ := scrape(addresses[survivor.Name], "/health"); status != http.StatusServiceUnavailable {
			return fmt.Errorf("status %d", status)
		}
		return nil
	})
}

// checkMetricNames holds the manual to exactly the metrics that are served, and the sample alerts to some of them.
func checkMetricNames(t *testing.T, served string) {
	names := func(text string) []string {
		text = regexp.MustCompile(`_seconds_(bucket|sum|count)`).ReplaceAllString(text, "_seconds")
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`covey_[a-z_]+`).FindAllString(text, -1))))
	}
	if documented := names(readFile(t, "docs/operations.md")); !slices.Equal(documented, names(served)) {
		t.Errorf("documented: %v\nserved: %v", documented, names(served))
	}
	for _, name := range names(readFile(t, "examples/alerts.yml")) {
		if !slices.Contains(names(served), name) {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(testmesh.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// diagnosed waits until the doctor, asked through agent, finds exactly these kinds of problem.
func diagnosed(t *testing.T, agent *testmesh.Agent, want ...string) (told string) {
	t.Helper()
	testmesh.Eventually(t, fmt.Sprint("the doctor to find ", want), func() error {
		result := agent.Run("doctor", "--json")
		var got []string
		for _, problem := range testmesh.Decode[wire.Diagnosis](result).Problems {
			if problem.Check != "low-disk" || problem.Node == "small" { // the machine's own disk is not the test's
				got = append(got, problem.Check)
			}
		}
		if told = result.Stdout; !slices.Equal(got, want) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	return told
}

func TestTheDoctorFindsADeadNode(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 3, testmesh.Options{})
	diagnosed(t, m.Agents[1])
	m.Agents[2].KillHost()
	diagnosed(t, m.Agents[1], "unreachable")
	m.Agents[1].Run("doctor").Want(1, "covey node remove n3")
}

func TestTheDoctorFindsFaultsOfLinksAndHosts(t *testing.T) {
	testmesh.RequireSlow(t)
	t.Parallel()
	m := testmesh.Start(t, 3, testmesh.Options{Namespaces: true, LostAfter: time.Minute})
	leader := m.Leader()
	a, b := m.Live(leader)[0], m.Live(leader)[1]

	heal := m.Net.BlockUDP(a.Host)
	diagnosed(t, leader, "blocked-udp")
	heal()

	heal = m.Net.Cut([]*testnet.Host{a.Host}, []*testnet.Host{b.Host})
	if told := diagnosed(t, leader, "one-way-link"); !strings.Contains(told, a.Name+" cannot reach "+b.Name) {
		t.Errorf("the wrong way: %s", told)
	}
	heal()

	// Another release, whose checkup reads a clock that is an hour ahead.
	const version, checkup = "agent/version.go", "agent/internal/doctor/checkup.go"
	small := m.NewAgent("small")
	small.Binary = testmesh.Build{Overlay: map[string]string{
		version: strings.ReplaceAll(readFile(t, version), `"devel"`, `"other"`),
		checkup: strings.ReplaceAll(readFile(t, checkup), "time.Now()", "time.Now().Add(time.Hour)"),
	}}.Binary(t)
	small.SmallDisk(200)
	small.JoinThrough(leader)
	small.Start()
	diagnosed(t, leader, "clock-skew", "low-disk", "mixed-versions")
}
