package cli

import (
	"github.com/spf13/cobra"

	"covey/placement/files"
	"covey/placement/scenario"
	"covey/transport/wire"
)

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
