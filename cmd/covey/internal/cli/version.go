package cli

import (
	"github.com/spf13/cobra"

	"covey/agent"
)

func (p *program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version and commit",
		Example: "  covey version",
		Args:    needs(),
		Run:     func(*cobra.Command, []string) { p.printVersion() },
	}
}

func (p *program) printVersion() {
	p.print(map[string]string{"version": agent.Version()}, func() { p.out.Line("covey %s", agent.Version()) })
}
