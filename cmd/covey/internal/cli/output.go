package cli

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"covey/cmd/covey/internal/render"
	"covey/transport/client"
	"covey/transport/wire"
)

func (p *program) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs APP|ID",
		Short: "Print the output of an app or of one executor",
		Long: `Print what executors wrote to stdout and stderr, through any agent, also without
a leader. An app's lines start with their executor's id. Control characters are
written as escapes; --json keeps them, and with -f prints one document to a line.`,
		Example:           "  covey logs etl -f\n  covey logs etl.worker.3 --tail 50",
		Args:              needs("APP"),
		ValidArgsFunction: p.completeFirst(appsAndExecutors),
	}
	var request wire.LogsRequest
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on printing new lines")
	tail := cmd.Flags().StringP("tail", "n", "all", "start with the last `N` lines of each executor")
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, args []string) error {
		if *tail != "all" {
			lines, err := strconv.Atoi(*tail)
			if err != nil || lines < 0 {
				return wrongInput("--tail %q is neither a number of lines nor all", *tail)
			}
			request.Tail = &lines
		}
		request.Target = args[0]
		log := p.out.Log(appOf(request.Target) == request.Target)
		return printStream(p, "lines", request.Follow, mesh.Logs(ctx, request), func(line wire.LogLine) {
			p.showLogLine(log, line)
		})
	})
}

// showLogLine keeps covey's own words out of the executors' output.
func (p *program) showLogLine(log *render.Log, line wire.LogLine) {
	switch {
	case !line.Notice:
		log.Print(line)
	case line.ID == "":
		p.diag.Styled(render.Warn, "covey: %s", line.Text)
	default:
		p.diag.Styled(render.Warn, "covey: %s: %s", line.ID, line.Text)
	}
}

func (p *program) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "events [APP]",
		Short:             "Tell what changed, when, and who asked",
		Long:              "Print the latest events, oldest first. With -f, --json prints one document to a line.",
		Example:           "  covey events\n  covey events etl -f",
		Args:              needs("[APP]"),
		ValidArgsFunction: p.completeFirst(appNames),
	}
	var query wire.EventsQuery
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on printing new events")
	cmd.Flags().Uint64Var(&query.After, "after", 0, "skip events up to the sequence number `N`, which --json shows")
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, args []string) error {
		if len(args) > 0 {
			query.App = args[0]
		}
		return printStream(p, "events", query.Follow, mesh.Events(ctx, query), p.out.Event)
	})
}

// printStream prints each item as it comes. Under --json, a stream with an end
// is one document that holds a list of this name.
func printStream[Item any](p *program, name string, endless bool, items iter.Seq2[Item, error], forPeople func(Item)) (err error) {
	show := forPeople
	if p.json && endless {
		show = func(item Item) { p.out.JSONLine(item) }
	} else if p.json {
		list := p.out.JSONList(name)
		show = func(item Item) { list.Add(item) }
		defer func() {
			if err == nil || list.Open {
				list.Close()
			}
		}()
	}
	for item, err := range items {
		if err != nil {
			return err
		}
		if show(item); p.out.Err() != nil {
			break
		}
	}
	return nil
}

const (
	defaultExecTimeout = time.Minute
	// The agent needs a little longer than the commands, to gather their results.
	execMargin = 15 * time.Second
)

func (p *program) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec APP|ID -- CMD...",
		Short: "Run a command in each executor's environment",
		Long: `Run a command beside each running executor of an app, or beside one: on its node,
in its directory, as its user and with its variables. The command gets no input.
The exit code is 1 if it failed anywhere.`,
		Example: `  covey exec etl -- df -h .
  covey exec etl.worker.0 -- sh -c 'echo $COVEY_NODE'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if before, command := splitAtDash(cmd, args); len(before) != 1 || len(command) == 0 {
				return errors.New("give one app or executor, then --, then the command")
			}
			return nil
		},
		ValidArgsFunction: p.completeFirst(appsAndExecutors),
	}
	timeout := duration(defaultExecTimeout)
	cmd.Flags().Var(&timeout, "timeout", "how long the command may run")
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, args []string) error {
		if timeout == 0 {
			return wrongInput("--timeout must be more than 0")
		}
		ctx, cancel := context.WithTimeout(ctx, time.Duration(timeout)+execMargin)
		defer cancel()
		answer, err := client.Call(ctx, mesh, wire.Exec, wire.ExecRequest{Target: args[0], Command: args[1:], Timeout: timeout.String()})
		if err != nil {
			return err
		}
		p.print(answer, func() { p.showExec(answer.Results, appOf(args[0]) == args[0]) })
		failed := 0
		for _, result := range answer.Results {
			if result.ExitCode != 0 || result.Error != "" {
				failed++
			}
		}
		switch {
		case len(answer.Results) == 0:
			return exitf(exitFailed, "nothing of %s runs; see `covey status %s`", args[0], appOf(args[0]))
		case failed > 0:
			return exitf(exitFailed, "the command failed for %d of %s", failed, render.Count(len(answer.Results), "executor"))
		}
		return nil
	})
}

func (p *program) showExec(results []wire.ExecResult, prefixed bool) {
	stdout, stderr := p.out.Log(prefixed), p.diag.Log(prefixed)
	for _, result := range results {
		stdout.Fit(result.ID)
		stderr.Fit(result.ID)
	}
	for _, result := range results {
		relay := func(log *render.Log, output string) {
			for line := range strings.Lines(output) {
				log.Print(wire.LogLine{ID: result.ID, Text: strings.TrimSuffix(line, "\n")})
			}
		}
		relay(stdout, result.Stdout)
		relay(stderr, result.Stderr)
		if result.Truncated {
			p.diag.Styled(render.Warn, "%s on %s: the output was too long, and is cut short", result.ID, result.Node)
		}
		if result.Error != "" {
			p.diag.Styled(render.Bad, "%s on %s: %s", result.ID, result.Node, result.Error)
		} else if result.ExitCode != 0 {
			p.diag.Styled(render.Bad, "%s on %s: exit code %d", result.ID, result.Node, result.ExitCode)
		} else if prefixed && result.Stdout == "" {
			p.diag.Styled(render.Faint, "%s on %s: exit code 0", result.ID, result.Node)
		}
	}
}
