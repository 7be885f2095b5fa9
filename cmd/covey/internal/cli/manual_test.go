package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

const manualPath = "../../../../docs/commands.md"

const manualHead = `# Commands

<!-- Written from the command tree by: go test ./cmd/covey/internal/cli -run Manual -update -->

Any agent takes any command. A command reaches the agent on this host through its data directory, or any other through an address and a token. A flag wins over a variable, and ` + "`COVEY_ADDR` over `COVEY_DATA_DIR`" + `. Colour appears only on a terminal, and never when ` + "`NO_COLOR`" + ` is set.

A command that changes the plan waits until the processes run or have stopped, with progress on a terminal. If some cannot be placed, and nothing is under way that would place them, it says why and exits 5 at once. The change stays committed.

A process with a health check runs once it has passed. One without counts as soon as it has started, so a command that dies at once can still give exit code 0, and ` + "`covey status`" + ` then shows it restarting. Only after a change to an app's spec must it also stay up for a second.
`

func newRoot() *cobra.Command {
	return newProgram(Host{Stdout: io.Discard, Stderr: io.Discard, Getenv: func(string) string { return "" }}).rootCommand()
}

// visible lists the commands below cmd, each before its own.
func visible(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(append(all, sub), visible(sub)...)
		}
	}
	return all
}

func TestManualMatchesTheCommands(t *testing.T) {
	want := manual(newRoot())
	if *update {
		writeFile(t, manualPath, want)
	}
	if string(must(os.ReadFile(manualPath))) != want {
		t.Error("docs/commands.md is out of date; run go test ./cmd/covey/internal/cli -run Manual -update")
	}
}

func TestEveryCommandHasExamplesOfRealFlags(t *testing.T) {
	root := newRoot()
	for _, cmd := range visible(root) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			for _, invocation := range strings.Split(line, "covey ")[1:] {
				invocation, _, _ = strings.Cut(invocation, " -- ")
				words := strings.Fields(invocation)
				shown, _, _ := root.Find(words)
				for _, word := range words {
					name, isFlag := strings.CutPrefix(word, "--")
					if name, _, _ = strings.Cut(name, "="); isFlag && shown.Flag(name) == nil {
						t.Errorf("an example gives %s to %s", word, shown.CommandPath())
					}
				}
			}
		}
	}
}

// sharedFlags are described once, and only named under each command.
var sharedFlags = func() *pflag.FlagSet {
	var cmd cobra.Command
	addAppChangeFlags(&cmd)
	return cmd.Flags()
}()

func manual(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(manualHead + "\n| Command | Does |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			fmt.Fprintf(&page, "| [`%s`](#covey-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
		}
	}
	page.WriteString("\n## Flags of every command\n")
	flagTable(&page, root.PersistentFlags())
	page.WriteString("\n## Flags of commands that change the plan\n")
	flagTable(&page, sharedFlags)
	page.WriteString("\n## Exit codes\n\n| Code | Meaning |\n|---|---|\n")
	for _, line := range strings.Split(exitCodesHelp, "\n")[1:] {
		code, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
		fmt.Fprintf(&page, "| %s | %s |\n", code, meaning)
	}
	for _, cmd := range visible(root) {
		describeCommand(&page, cmd)
	}
	return page.String()
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	level := strings.Repeat("#", len(strings.Fields(cmd.CommandPath())))
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	about = strings.ReplaceAll(about, "\n  ", "\n    ") // an indented block keeps its layout
	use := cmd.Use
	if cmd.HasSubCommands() {
		use += " [COMMAND]"
	}
	fmt.Fprintf(page, "\n%s %s\n\n`%s %s`\n\n%s\n\n```sh\n", level, cmd.CommandPath(), cmd.Parent().CommandPath(), use, about)
	for line := range strings.SplitSeq(cmd.Example, "\n") {
		page.WriteString(strings.TrimPrefix(line, "  ") + "\n")
	}
	page.WriteString("```\n")

	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	var shared []string
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if like := sharedFlags.Lookup(f.Name); like != nil && like.Usage == f.Usage && like.DefValue == f.DefValue {
			shared = append(shared, "`--"+f.Name+"`")
		} else if !f.Hidden {
			own.AddFlag(f)
		}
	})
	flagTable(page, own)
	if len(shared) > 0 {
		fmt.Fprintf(page, "\nIt takes %s.\n", strings.Join(shared, ", "))
	}
}

func flagTable(page *strings.Builder, flags *pflag.FlagSet) {
	if flags.HasFlags() {
		page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	}
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if value != "" && f.NoOptDefVal != "" { // its value, if any, must follow an equals sign
			name = "--" + f.Name + "[=false]"
		}
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
		fmt.Fprintf(page, "| `%s` | %s |\n", cell(name), cell(usage))
	})
}
