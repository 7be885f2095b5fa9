package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"covey/transport/client"
	"covey/transport/wire"
)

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
