package cli

import (
	"io"

	"github.com/spf13/cobra"

	"covey/agent/settings"
	"covey/placement/files"
)

func (p *program) templateCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "template app|agent|cluster",
		Short:     "Print a file to begin with, every key with a comment",
		Example:   "  covey template app > etl.yaml\n  covey template agent > /etc/covey/agent.yaml",
		Args:      needs("the kind of file"),
		ValidArgs: []string{"app", "agent", "cluster"},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			template := map[string]func() string{"app": files.AppTemplate, "agent": settings.Template, "cluster": files.ClusterTemplate}[args[0]]
			if template == nil {
				return usageError(cmd, "there is no template for %q", args[0])
			}
			p.print(map[string]string{"template": template()}, func() { _, err = io.WriteString(p.Stdout, template()) })
			return err
		},
	}
}
