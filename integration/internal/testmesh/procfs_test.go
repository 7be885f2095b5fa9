package testmesh

import (
	"os/exec"
	"runtime"
	"testing"
)

func TestAProcessIsSeenThroughItsExecs(t *testing.T) {
	if runtime.GOOS != "linux" {
		Lacking(t, "Linux")
	}
	const again, home = `exec /bin/sh -c "$0" "$0"`, "/home/of/this/test"
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", again, again)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + home}, childAttributes()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	for look := range 100 {
		if p, _, ok := readProcess(cmd.Process.Pid, home); !ok || p.Args[0] != "/bin/sh" {
			t.Fatalf("look %d gave %v", look, p)
		}
	}
}
