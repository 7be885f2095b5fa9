package cli

import (
	"github.com/spf13/cobra"

	"covey/agent"
	"covey/agent/settings"
)

func (p *program) agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run this host's agent",
		Long: `Run this host's agent. With an empty data directory it founds a mesh, or with
--join and a token joins one through any member. A restart needs neither.
Stopping the agent leaves its executors running.

Each setting is a flag, a COVEY_* variable and a key in --config FILE, in that
order of precedence. "covey template agent" prints such a file.`,
		Example: `  covey agent --label zone=a
  covey agent --join host-a --token-file join.token
  covey agent --config /etc/covey/agent.yaml`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if p.target.addr != "" {
				return wrongInput("an agent has no --addr: give --join for a seed, or --bind for where it listens")
			}
			loaded, err := settings.Load(cmd.Flags(), p.Getenv)
			if err != nil {
				return wrongInput("%v", err)
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return agent.Run(ctx, loaded, p.Stderr)
		},
	}
	cmd.Flags().SortFlags = false
	settings.Register(cmd.Flags())
	return cmd
}

func keeperCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "keeper DIR",
		Short:  "Be the parent of a node's executors; an agent starts this itself",
		Hidden: true,
		Args:   needs("DIR"),
		RunE:   func(_ *cobra.Command, args []string) error { return agent.RunKeeper(args[0]) },
	}
}

// stopExecutorsCommand is how a machine's script ends what an agent leaves running.
func (p *program) stopExecutorsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop-executors",
		Short:   "Stop the executors of an agent that is not running",
		Example: "  covey stop-executors --data-dir /opt/covey/data",
		Hidden:  true,
		Args:    needs(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return agent.StopExecutors(cmd.Context(), p.dataDir()) },
	}
}
