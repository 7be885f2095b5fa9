package workloads

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"covey/integration/internal/testmesh"
)

// TestMain lets this binary stand as an executor that serves HTTP, so that the tests need no other program.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	server := http.Server{Addr: ":" + os.Getenv("COVEY_PORT_WEB"), ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat(os.Args[2]); err == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "%q", os.Getenv("COVEY_EXECUTOR_ID"))
	})
	fmt.Println(server.ListenAndServe())
	os.Exit(1)
}

// webServer returns a command that answers on the port named web with its
// executor's id: as a failure while the mesh's directory has a file named sick.
func webServer(t *testing.T, m *testmesh.Mesh) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return m.WriteFile("server", readIfThere(t, self)) + " serve " + m.Dir + "/sick"
}
