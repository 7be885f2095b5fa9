package cli

import (
	"context"

	"github.com/spf13/cobra"

	"covey/placement/files"
	"covey/placement/scenario"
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

func (p *program) simulateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "simulate FILE",
		Short: "Run the real planner on a scenario",
		Long: `Play a scenario of nodes, apps and steps through the real planner, and print the
final plan; - is stdin. The exit code is 0 even where executors wait.`,
		Example: "  covey simulate scenario.yaml\n  covey simulate scenario.yaml --json",
		Args:    needs("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			name, data, err := p.readInput(args[0], files.MaxScenarioBytes)
			if err != nil {
				return err
			}
			spec, err := files.Scenario(name, data)
			if err != nil {
				return err
			}
			outcome, err := scenario.Run(spec)
			if err != nil {
				return wrongInput("%v", err)
			}
			status := wire.Describe(outcome.State, outcome.Conditions)
			p.print(status, func() { p.out.Plan(status) })
			return nil
		},
	}
}
