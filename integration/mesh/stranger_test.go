package mesh_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
	"covey/transport/wire"
)

func TestStrangerCanNeitherJoinNorReadNorCommand(t *testing.T) {
	t.Parallel()
	m := testmesh.Start(t, 2, testmesh.Options{})
	founder, door := m.Agents[0], m.Agents[1]
	founder.Apply(sleepers("payroll", 2))
	running := m.WantRunning("payroll", 2)
	operator := founder.IssueToken("operator")
	m.Run("status", "--addr", door.Addr, "--token", operator).Want(0, "payroll")

	revoked := testmesh.Decode[wire.IssuedToken](founder.Must("token", "--json"))
	founder.Must("token", "revoke", revoked.ID)
	foreign := testmesh.Start(t, 1, testmesh.Options{}).Agents[0].IssueToken("member")

	for _, c := range []struct{ name, token, why string }{
		{"missing", "", "token"},
		{"made-up", "let-me-in", "not a covey token"},
		{"cut", operator[:len(operator)-9], "cut short"},
		{"foreign", foreign, "another mesh"},
		{"revoked", revoked.Token, "revoked"},
	} {
		joiner := m.NewAgent(c.name)
		joiner.Seeds, joiner.Token = []string{door.Addr}, c.token
		results := []testmesh.Result{joiner.Launch().Wait()}
		for _, args := range [][]string{{"status"}, {"nodes"}, {"scale", "payroll", "0"}, {"delete", "payroll"}, {"token"}} {
			results = append(results, m.Run(append(args, "--addr", door.Addr, "--token", c.token)...))
		}
		for _, r := range results {
			if r.Code != 1 && r.Code != 2 || r.Stdout != "" || !strings.Contains(r.Stderr, c.why) {
				t.Errorf("a %s token should get nothing, and be told %q: %v", c.name, c.why, r)
			}
		}
	}

	for _, route := range []string{"GET /v1/status", "GET /v1/agent", "GET /v1/snapshot", "GET /v1/internal/replica", "DELETE /v1/apps/payroll", "POST /v1/tokens"} {
		method, path, _ := strings.Cut(route, " ")
		for _, scheme := range []string{"https://", "http://"} {
			if code, body := askWithoutToken(t, method, scheme+door.Addr+path); code == http.StatusOK || strings.Contains(body, "payroll") {
				t.Errorf("%s over %s without a token gave %d: %s", route, scheme, code, body)
			}
		}
	}
	if code, body := askWithoutToken(t, http.MethodGet, "https://"+door.Addr+"/v1/status"); code != http.StatusUnauthorized || !strings.Contains(body, "token") {
		t.Errorf("a request without a token should be told so, but got %d: %s", code, body)
	}
	if socket, err := os.Stat(filepath.Join(door.DataDir, "agent.sock")); err != nil || socket.Mode().Perm() != 0o600 {
		t.Errorf("the socket is open to other users: %v, %v", socket, err)
	}

	if status := m.Status(); len(status.Nodes) != 2 || testmesh.App(status, "payroll").Version != 1 {
		t.Errorf("the mesh has changed: %+v", status)
	}
	m.WantAlive(running)
}

// askWithoutToken returns status 0 where there is no answer.
func askWithoutToken(t *testing.T, method, url string) (status int, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testmesh.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a broken answer is no answer
	return response.StatusCode, string(text)
}
