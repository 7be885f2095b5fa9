package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"covey/transport/client"
	"covey/transport/wire"
)

const lostAfterKey = "lost-after"

func (p *program) configCommand() *cobra.Command {
	return holding(&cobra.Command{
		Use:   "config",
		Short: "Read or change the settings of the whole mesh",
		Long: `Read or change the settings of the whole mesh:

  lost-after  the silence after which a node's executors are placed elsewhere`,
		Example: "  covey config get\n  covey config set lost-after 30s",
	}, p.configGetCommand(), p.configSetCommand())
}

func knownSetting(_ *cobra.Command, args []string) error {
	if len(args) > 0 && strings.ReplaceAll(args[0], "_", "-") != lostAfterKey {
		return fmt.Errorf("the mesh has no setting %q; it has %s", args[0], lostAfterKey)
	}
	return nil
}

func (p *program) configGetCommand() *cobra.Command {
	return p.asking(&cobra.Command{
		Use:       "get [KEY]",
		Short:     "Print every setting, or the value of one",
		Example:   "  covey config get\n  covey config get lost-after",
		Args:      cobra.MatchAll(needs("[KEY]"), knownSetting),
		ValidArgs: []string{lostAfterKey},
	}, func(ctx context.Context, mesh *client.Client, args []string) error {
		return ask(ctx, p, mesh, wire.GetConfig, wire.None{}, func(config wire.MeshConfig) {
			if len(args) > 0 {
				p.out.Line("%s", config.LostAfter)
			} else {
				p.out.Line("%s %s", lostAfterKey, config.LostAfter)
			}
		})
	})
}

func (p *program) configSetCommand() *cobra.Command {
	return p.asking(&cobra.Command{
		Use:       "set KEY VALUE",
		Short:     "Change a setting on the live mesh",
		Example:   "  covey config set lost-after 30s",
		Args:      cobra.MatchAll(needs("KEY", "VALUE"), knownSetting),
		ValidArgs: []string{lostAfterKey},
	}, func(ctx context.Context, mesh *client.Client, args []string) error {
		return sayIfUncommitted(ask(ctx, p, mesh, wire.SetConfig, wire.MeshConfig{LostAfter: args[1]}, func(config wire.MeshConfig) {
			p.out.Line("%s is now %s.", lostAfterKey, config.LostAfter)
		}))
	})
}

// The doctor has every node try its links, and a dead link takes seconds to show.
const defaultDoctorTimeout = time.Minute

func (p *program) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Look for faults of links, clocks, disks and versions",
		Long: `Look for one-way links, blocked UDP, clock skew, low disk and mixed versions, and
print each with its remedy. The exit code is 1 if it finds an error; warnings
alone leave it 0.`,
		Example: "  covey doctor",
		Args:    needs(),
	}
	timeout := addTimeoutFlag(cmd, defaultDoctorTimeout, "how long to wait for an answer")
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, _ []string) error {
		ctx, cancel := timeout.limit(ctx)
		defer cancel()
		diagnosis, err := client.Call(ctx, mesh, wire.GetDoctor, wire.None{})
		if err != nil {
			return err
		}
		p.print(diagnosis, func() { p.out.Diagnosis(diagnosis) })
		if slices.ContainsFunc(diagnosis.Problems, func(problem wire.Problem) bool { return problem.Level == "error" }) {
			return exitf(exitFailed, "the mesh has faults that need mending")
		}
		return nil
	})
}

func (p *program) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Go on after most voters are lost for good",
		Long: `Make the agent that gets this command the only voter of a mesh that has lost its
quorum. Run it once, on a surviving voter. The plan and running processes stay;
changes that only the lost voters had seen are gone. New voters are then chosen
as usual, and old ones that return join as ordinary nodes.`,
		Example: "  covey recover --dry-run\n  covey recover",
		Args:    needs(),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "make every check, and change nothing")
	yes := addYesFlag(cmd)
	timeout := addTimeoutFlag(cmd, defaultChangeTimeout, "how long to wait for the agent")
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, _ []string) error {
		send := func(dryRun bool) (wire.RecoverResult, error) {
			ctx, cancel := timeout.limit(ctx)
			defer cancel()
			return client.Call(ctx, mesh, wire.Recover, wire.RecoverRequest{DryRun: dryRun})
		}
		result, err := send(true)
		if err != nil {
			return err
		}
		effect := fmt.Sprintf("%s becomes the only voter, in place of %s.", result.Node, strings.Join(result.MissingVoters, ", "))
		if *dryRun {
			p.print(result, func() { p.out.Line("Dry run: %s Nothing was changed.", effect) })
			return nil
		}
		if err := p.confirm(*yes, effect+" Changes that only they had seen are lost. Are they gone for good?"); err != nil {
			return err
		}
		if result, err = send(false); err != nil {
			return sayIfUncommitted(err)
		}
		p.print(result, func() {
			p.out.Line("Recovered: %s leads generation %d. `covey nodes` shows the others as they return.", result.Node, result.Generation)
		})
		return nil
	})
}
