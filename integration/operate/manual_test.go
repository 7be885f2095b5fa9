package operate

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"covey/integration/internal/testmesh"
)

// blocks returns a page's fenced blocks of one language.
func blocks(t *testing.T, page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheAPIPageWorksAsPrinted(t *testing.T) {
	t.Parallel()
	bash := testmesh.RequireProgram(t, "bash")
	testmesh.RequireProgram(t, "curl")
	m := testmesh.Start(t, 2, testmesh.Options{})
	agent := m.Agents[1]
	run := func(dir, script string) testmesh.Result {
		shell := exec.Command(bash, "-euo", "pipefail", "-c", `covey() { "$BINARY" "$@"; }`+"\n"+script)
		shell.Dir = dir
		shell.Env = append(os.Environ(), "BINARY="+testmesh.Binary(t), "COVEY_DATA_DIR="+agent.DataDir, "AGENT="+agent.Addr, "no_proxy=*")
		return m.Exec(shell)
	}
	scripts := blocks(t, "docs/api.md", "sh")
	run(m.Dir, scripts[0]).Want(0, `"leader":"n1"`)
	run(m.Dir, scripts[1]).Want(0, `"outcome":"done"`)
	m.WaitProcesses("etl", 3)
	run(testmesh.Root(t), scripts[2]).Want(0, "etl runs 5 processes")
	m.WaitProcesses("etl", 5)
}

// The README's three hosts are test hosts here; only their names and data directories are put in.
func TestTheREADMESetsUpThreeHosts(t *testing.T) {
	t.Parallel()
	testmesh.RequireNamespaces(t)
	m := testmesh.New(t, testmesh.Options{Namespaces: true})
	var token string
	hosts := map[string]*testmesh.Agent{}
	m.WriteFile("etl.yaml", blocks(t, "README.md", "yaml")[0])
	for line := range strings.Lines(blocks(t, "README.md", "console")[0]) {
		name, command, _ := strings.Cut(line, "$ covey ")
		command, _, _ = strings.Cut(command, "#")
		args := strings.Fields(command)
		for i, arg := range args {
			if seed := hosts[arg]; seed != nil {
				args[i] = seed.Host.IP()
			} else if arg == "TOKEN" {
				args[i] = token
			}
		}
		switch args[0] {
		case "agent":
			hosts[name] = m.NewAgent(name, args[1:]...)
			hosts[name].Start()
			m.WaitReady()
		case "token":
			token = strings.TrimSpace(hosts[name].Must(args...).Stdout)
		default:
			hosts[name].Must(args...)
		}
	}
	m.WaitVoters(3)
	m.WaitProcesses("etl", 9)
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	root := testmesh.Root(t)
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	guides, _ := filepath.Glob(filepath.Join(root, "docs", "*", "*.md"))
	readme := readFile(t, "README.md")
	for _, page := range append(append(pages, guides...), filepath.Join(root, "README.md")) {
		name, _ := filepath.Rel(root, page)
		if name != "README.md" && !strings.Contains(readme, "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(readFile(t, name), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, _ := os.ReadFile(target)
			headings := regexp.MustCompile("[^a-z0-9#\n-]").ReplaceAllString(strings.ToLower(strings.ReplaceAll(string(text), " ", "-")), "")
			if _, err := os.Stat(target); err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", name, link[0])
			}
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
