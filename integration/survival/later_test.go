package survival_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
)

// Variables that only the later release reads.
const (
	// forgetAfterVariable replaces the 72 hours after which a leader forgets a dead node.
	forgetAfterVariable = "TEST_FORGET_AFTER"
	// clockBehindVariable sets back the clock wherever certificates are issued, checked or renewed.
	clockBehindVariable = "TEST_CLOCK_BEHIND"
)

// laterRelease is this source with a few changes laid over it. It calls itself
// "later", and for `node undrain` it writes a kind of command that no other build knows.
func laterRelease(t *testing.T) testmesh.Build {
	t.Helper()
	overlay := map[string]string{
		"agent/later.go": "package agent\nfunc init() { version = `later` }\n",
		"fsm/later.go": "package fsm\nfunc init() { register[Reopen]() }\n" +
			"type Reopen struct{ Undrain }\nfunc (Reopen) Kind() string { return `reopen` }\n",
		"agent/internal/leader/later.go": "package leader\nimport (`cmp`; `os`; `time`)\n" +
			"func memory() time.Duration { d, _ := time.ParseDuration(os.Getenv(`" + forgetAfterVariable + "`)); return cmp.Or(d, forgetAfter) }\n",
		"transport/later.go": "package transport\nimport (`os`; `time`)\n" +
			"var behind, _ = time.ParseDuration(os.Getenv(`" + clockBehindVariable + "`))\n",
	}
	for _, edit := range []struct{ path, old, new string }{
		{"agent/internal/api/nodes.go", "fsm.Undrain{Names: request.Names}", "fsm.Reopen{Undrain: fsm.Undrain{Names: request.Names}}"},
		{"agent/internal/leader/roll.go", "> forgetAfter", "> memory()"},
		{"transport/authority.go", "now.Add(", "now.Add(-behind).Add("},
		{"transport/identity.go", "clock := now", "now = now.Add(-behind)\nclock := now"},
		{"transport/credentials.go", "Add(backdate), leaf.NotAfter", "Add(backdate + behind), leaf.NotAfter.Add(behind)"},
	} {
		source, err := os.ReadFile(filepath.Join(testmesh.Root(t), edit.path))
		if err != nil || !strings.Contains(string(source), edit.old) {
			t.Fatalf("%s no longer holds %q (%v); bring this test in line", edit.path, edit.old, err)
		}
		overlay[edit.path] = strings.ReplaceAll(string(source), edit.old, edit.new)
	}
	for path, source := range overlay {
		if strings.HasSuffix(path, "later.go") {
			overlay[path] = strings.ReplaceAll(source, "`", `"`)
		}
	}
	return testmesh.Build{Overlay: overlay}
}
