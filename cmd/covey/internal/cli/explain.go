package cli

import (
	"context"

	"github.com/spf13/cobra"

	"covey/transport/client"
	"covey/transport/wire"
)

func (p *program) explainCommand() *cobra.Command {
	return p.asking(&cobra.Command{
		Use:   "explain APP",
		Short: "Tell why executors are where they are, or wait",
		Long: `Tell why each executor is where it is. For those that wait, give every rule that
excludes nodes, the nearest miss, and what would make one fit.`,
		Example:           "  covey explain etl",
		SuggestFor:        []string{"describe", "why"},
		Args:              needs("APP"),
		ValidArgsFunction: p.completeFirst(appNames),
	}, func(ctx context.Context, mesh *client.Client, args []string) error {
		return ask(ctx, p, mesh, wire.ExplainApp, wire.AppQuery{App: args[0]}, p.out.Explanation)
	})
}
