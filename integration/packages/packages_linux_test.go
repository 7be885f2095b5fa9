package packages

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
)

func TestPackages(t *testing.T) {
	testmesh.RequireSlow(t)
	for _, program := range []string{"dpkg-deb", "rpmbuild", "rpm", "git"} {
		testmesh.RequireProgram(t, program)
	}
	dist := filepath.Join(t.TempDir(), "a folder with spaces")
	build := buildCommand(t, "--out", dist, "--version", "v1.2.0-rc1", "linux-"+runtime.GOARCH)
	output(t, build)
	sh := func(t *testing.T, script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dist
		return output(t, cmd)
	}
	want := func(t *testing.T, script string, lines ...string) {
		t.Helper()
		if got, want := sh(t, script), strings.Join(lines, "\n"); got != want {
			t.Errorf("%s prints\n%s\nwant\n%s", script, got, want)
		}
	}

	t.Run("checksums", func(t *testing.T) {
		want(t, "sha256sum --check SHA256SUMS | grep -c OK; ls | wc -l", "3", "4")
	})
	t.Run("archive", func(t *testing.T) {
		dir := t.TempDir()
		output(t, exec.Command("tar", "-xf", filepath.Join(dist, "covey_1.2.0-rc1_linux_"+runtime.GOARCH+".tar.gz"), "--strip-components=1", "-C", dir))
		requireStatic(t, filepath.Join(dir, "covey"))
		commit := output(t, exec.Command("git", "rev-parse", "--short=7", "HEAD"))
		if version := sh(t, dir+"/covey version"); !strings.Contains(version, "1.2.0-rc1") || !strings.Contains(version, commit) {
			t.Errorf("the version is %q, want 1.2.0-rc1 and %s", version, commit)
		}
		sh(t, dir+"/covey template agent | cmp - "+dir+"/agent.yaml")
		want(t, "grep ^ExecStart "+dir+"/covey.service", "ExecStart=/usr/local/bin/covey agent --config /etc/covey/agent.yaml")
	})
	t.Run("deb", func(t *testing.T) {
		want(t, "dpkg-deb --field *.deb Version", "1.2.0~rc1")
		want(t, "dpkg-deb --contents *.deb | awk '/^-/ {print $1, $2, $6}'",
			"-rw------- root/root ./etc/covey/agent.yaml",
			"-rwxr-xr-x root/root ./usr/bin/covey",
			"-rw-r--r-- root/root ./usr/lib/systemd/system/covey.service",
			"-rw-r--r-- root/root ./usr/share/doc/covey/copyright")
	})
	t.Run("rpm", func(t *testing.T) {
		query := "rpm --dbpath " + t.TempDir() + " --query --package *.rpm --queryformat "
		want(t, query+"'%{VERSION}'", "1.2.0~rc1")
		want(t, query+`'[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]' | grep ^-`,
			"-rw------- root /etc/covey/agent.yaml",
			"-rwxr-xr-x root /usr/bin/covey",
			"-rw-r--r-- root /usr/lib/systemd/system/covey.service",
			"-rw-r--r-- root /usr/share/doc/covey/copyright")
		// The flags of a configuration that an upgrade does not replace.
		want(t, query+`'[%{FILEFLAGS:fflags} %{FILENAMES}\n]' | grep ^cn`, "cn /etc/covey/agent.yaml")
	})
	t.Run("unit", func(t *testing.T) { testUnit(t, dist) })
}

func TestBuildRefusesWrongArguments(t *testing.T) {
	testmesh.RequireProgram(t, "bash")
	for want, args := range map[string][]string{
		"the targets are: linux-amd64": {"windows-amd64"},
		"--out needs a value":          {"--out"},
		"is not a version":             {"--version", "1.2/3"},
	} {
		cmd := buildCommand(t, args...)
		printed, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(printed), want) {
			t.Errorf("%v: exit %d and %q, want 2 and %q", args, cmd.ProcessState.ExitCode(), printed, want)
		}
	}
}

func buildCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testmesh.Root(t), "packaging", "build"), args...)
	cmd.Env = append(os.Environ(), "COVEY_BUILD_FLAGS=") // -trimpath would compile everything again
	return cmd
}

// output runs a command that has to succeed, and returns its trimmed standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func requireStatic(t *testing.T, path string) {
	t.Helper()
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s needs a dynamic loader", path)
	}
}
