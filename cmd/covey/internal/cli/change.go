package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"covey/cmd/covey/internal/render"
	"covey/transport/client"
	"covey/transport/wire"
)

const defaultChangeTimeout = time.Minute

// changeFlags are those of every command that changes the plan.
type changeFlags struct {
	options wire.ChangeOptions
	detach  bool
	timeout *duration
}

func addChangeFlags(cmd *cobra.Command) *changeFlags {
	f := &changeFlags{}
	flags := cmd.Flags()
	flags.Var(optionalNumber{&f.options.IfPlanVersion}, "if-plan-version", "change nothing unless the plan has this version")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "print the change, and commit nothing")
	flags.BoolVar(&f.detach, "detach", false, "return once the change is committed")
	f.timeout = addTimeoutFlag(cmd, defaultChangeTimeout, "how long to wait for the change to take effect")
	return f
}

// addAppChangeFlags adds those of a command that changes an app.
func addAppChangeFlags(cmd *cobra.Command) *changeFlags {
	f := addChangeFlags(cmd)
	cmd.Flags().Var(optionalNumber{&f.options.IfVersion}, "if-version", "change nothing unless the app has this version; 0 means that it must not exist")
	return f
}

// change is one request that changes the plan, and what to await after it.
type change struct {
	send func(context.Context, wire.ChangeOptions) (wire.ChangeResult, error)
	// await names what to wait for. Without apps, it is those whose executors the change touches.
	await wire.ProgressQuery
	// headline says what was committed. Without it, the awaited apps' versions do.
	headline string
	// idle, if set, replaces the headline where no executor changes.
	idle string
	// done says that the wait is over. Without it, the count of processes does.
	done string
}

// sending returns the send function of a request that embeds wire.ChangeOptions.
func sending[Request any, Pointer interface {
	*Request
	Options() *wire.ChangeOptions
}](mesh *client.Client, route wire.Route[Request, wire.ChangeResult], request Request) func(context.Context, wire.ChangeOptions) (wire.ChangeResult, error) {
	return func(ctx context.Context, options wire.ChangeOptions) (wire.ChangeResult, error) {
		*Pointer(&request).Options() = options
		return client.Call(ctx, mesh, route, request)
	}
}

// changing commits a change, waits for it as the flags say, and prints the result.
func (p *program) changing(ctx context.Context, mesh *client.Client, flags *changeFlags, c change) error {
	limited, cancel := flags.timeout.limit(ctx)
	defer cancel()
	options := flags.options
	options.Brief = !p.json
	result, err := c.send(limited, options)
	if err != nil {
		return sayIfUncommitted(err)
	}
	p.diag.Findings(result.Findings)
	if !p.json {
		p.describeChange(c, result, options.DryRun)
	}
	apps := c.awaitedApps(result)
	if options.DryRun || flags.detach || len(apps)+len(c.await.Nodes) == 0 {
		p.print(result, func() {})
		return nil
	}

	// Nodes come first: an app with executors that cannot be placed would end the wait at once.
	progress := wire.Progress{Outcome: wire.OutcomeDone}
	if len(c.await.Nodes) > 0 {
		progress, err = p.follow(limited, mesh, wire.ProgressQuery{Nodes: c.await.Nodes})
		if progress.Outcome == wire.OutcomeDone && c.done != "" && !p.json {
			p.out.Styled(render.Good, "%s", c.done)
		}
	}
	if len(apps) > 0 && progress.Outcome == wire.OutcomeDone {
		progress, err = p.follow(limited, mesh, wire.ProgressQuery{Apps: apps})
		if progress.Outcome == wire.OutcomeDone && len(c.await.Nodes) == 0 && !p.json {
			p.out.Styled(render.Good, "%s", cmp.Or(c.done, doneText(progress)))
		}
	}
	if len(c.await.Nodes) > 0 && wire.CodeOf(err) == wire.CodeRemoved {
		p.diag.Text("", "This node has left the mesh. Run `covey status` on another to see the rest.")
		p.print(result, func() {})
		return nil
	}
	if p.json {
		result.Status = p.statusAfter(ctx, mesh, result.Status)
		p.out.JSON(result)
	}
	return committedBut(progress, err, flags.timeout)
}

// confirmChange shows what a change would do, and asks whether to make it. One
// that would be refused is refused before the question.
func (p *program) confirmChange(ctx context.Context, flags *changeFlags, yes bool, c change, question string) error {
	if yes || flags.options.DryRun {
		return nil
	}
	ctx, cancel := flags.timeout.limit(ctx)
	defer cancel()
	options := flags.options
	options.DryRun, options.Brief = true, true
	preview, err := c.send(ctx, options)
	if err != nil {
		return sayIfUncommitted(err)
	}
	p.diag.Changes(preview.Changes)
	p.diag.Troubles(preview.Apps)
	for _, note := range preview.Notes {
		p.diag.Text("note: ", note)
	}
	return p.confirm(false, question)
}

// awaitedApps are those that the change names, or else those whose executors it touches.
func (c change) awaitedApps(result wire.ChangeResult) []string {
	if len(c.await.Apps) > 0 {
		return c.await.Apps
	}
	apps := namesOf(result.Changes, func(change wire.PlanChange) string { return appOf(change.ID) })
	if len(c.await.Nodes) > 0 { // a drain's later moves are not among the changes
		apps = append(apps, namesOf(result.Apps, func(app wire.AppStatus) string { return app.Name })...)
	}
	slices.Sort(apps)
	return slices.Compact(apps)
}

// goesOn reports whether the result's changes are only the first of a drain or an update.
func (c change) goesOn(result wire.ChangeResult) bool {
	for _, app := range result.Apps {
		for _, group := range app.Groups {
			if group.Outdated > 0 {
				return true
			}
		}
	}
	return len(c.await.Nodes) > 0
}

func (p *program) describeChange(c change, result wire.ChangeResult, dryRun bool) {
	tally := render.Tally(result.Changes)
	if tally != "" && c.goesOn(result) {
		tally += " at first; any others follow in turn"
	}
	switch {
	case dryRun && tally == "":
		p.out.Line("Dry run: no executor would change. Nothing was committed.")
	case dryRun:
		p.out.Changes(result.Changes)
		p.out.Line("Dry run: %s. Nothing was committed.", tally)
	case tally == "":
		p.out.Line("%s.", cmp.Or(c.idle, c.describe(result)))
	default:
		p.out.Line("%s: %s.", c.describe(result), tally)
	}
	for _, note := range result.Notes {
		p.out.Text("note: ", note)
	}
	if dryRun {
		p.out.Troubles(result.Apps)
		return
	}
	for _, app := range result.Apps {
		for _, warning := range app.Warnings {
			p.diag.Styled(render.Warn, "%s: warning: %s", app.Name, warning)
		}
	}
}

func (c change) describe(result wire.ChangeResult) string {
	if c.headline != "" {
		return c.headline
	}
	var versions []string
	for _, app := range result.Apps {
		if slices.Contains(c.await.Apps, app.Name) {
			versions = append(versions, fmt.Sprintf("%s is at version %d", app.Name, app.Version))
		}
	}
	if len(versions) == 0 {
		return fmt.Sprintf("The plan is at version %d", result.PlanVersion)
	}
	return strings.Join(versions, ", ")
}

func doneText(progress wire.Progress) string {
	switch progress.Wanted {
	case 0:
		return "Done: no process runs."
	case 1:
		return "Done: 1 process, as planned."
	}
	return fmt.Sprintf("Done: %d processes, as planned.", progress.Reached)
}

// statusAfter reads the present status of the apps that a change concerned.
// If that fails, it says so and returns the status at the commit.
func (p *program) statusAfter(ctx context.Context, mesh *client.Client, atCommit wire.Status) wire.Status {
	query := wire.StatusQuery{NoApps: len(atCommit.Apps) == 0}
	for _, app := range atCommit.Apps {
		query.Apps = append(query.Apps, app.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, defaultReadTimeout)
	defer cancel()
	status, err := mesh.Status(ctx, query)
	if err != nil {
		p.diag.Text("", "warning: this is the status at the commit, since no later one could be read: "+err.Error())
		return atCommit
	}
	return status
}

// committedBut tells why the wait after a commit did not end well, or returns nil if it did.
func committedBut(progress wire.Progress, err error, timeout *duration) error {
	const lead = "the change is committed, but "
	switch {
	case progress.Outcome == wire.OutcomeDone:
		return nil
	case progress.Outcome == wire.OutcomeFailed:
		return exitf(exitFailed, lead+"executors failed%s", reasons(progress))
	case progress.Outcome == wire.OutcomeBlocked:
		return exitf(exitNotRunning, lead+"cannot take full effect for now%s", reasons(progress))
	case errors.Is(err, context.DeadlineExceeded):
		return exitf(exitNotRunning, lead+"has not taken full effect within %s (--timeout)%s", timeout, standing(progress))
	case errors.Is(err, context.Canceled):
		return exitf(exitNotRunning, lead+"the wait was interrupted%s", standing(progress))
	}
	return exitf(exitNotRunning, lead+"its progress cannot be followed: %v", err)
}
