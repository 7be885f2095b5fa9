package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"covey/cmd/covey/internal/render"
	"covey/transport/client"
	"covey/transport/wire"
)

func (p *program) queueCommand() *cobra.Command {
	return holding(&cobra.Command{
		Use:     "queue",
		Short:   "Set, list or delete queues",
		Long:    "A queue binds its apps to nodes with certain labels, and caps the cores that they take together.",
		Example: "  covey queue set ml --require gpu=true --max-cores 64\n  covey queue list",
	}, p.queueSetCommand(), p.queueListCommand(), p.queueDeleteCommand())
}

func (p *program) queueSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Create or change a queue",
		Long:  "Create or change a queue. What is left out stays as it is.",
		Example: `  covey queue set ml --require gpu=true --max-cores 64
  covey queue set ml --require '' --max-cores 0    # lift both`,
		Args:              needs("NAME"),
		ValidArgsFunction: p.completeFirst(queueNames),
	}
	require := cmd.Flags().StringArray("require", nil, requireUsage)
	maxCores := cmd.Flags().String("max-cores", "", "cap the queue's apps at `N` cores together; 0 for no cap")
	flags := addChangeFlags(cmd)
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, args []string) error {
		request := wire.QueueRequest{Name: args[0]}
		if cmd.Flags().Changed("require") {
			selectors := slices.DeleteFunc(*require, func(selector string) bool { return strings.TrimSpace(selector) == "" })
			request.Require = &selectors
		}
		if cmd.Flags().Changed("max-cores") {
			cores, err := parseCap("--max-cores", *maxCores)
			if err != nil {
				return err
			}
			request.MaxCores = &cores
		}
		return p.changing(ctx, mesh, flags, change{send: sending(mesh, wire.SetQueue, request), headline: "Queue " + args[0] + " is set"})
	})
}

const requireUsage = "use only nodes whose labels match the selector `SEL`; repeat it for any of several"

func (p *program) queueListCommand() *cobra.Command {
	return p.asking(&cobra.Command{
		Use:        "list",
		Short:      "List the queues, and the cores that they use",
		Example:    "  covey queue list",
		SuggestFor: []string{"ls"},
		Args:       needs(),
	}, func(ctx context.Context, mesh *client.Client, _ []string) error {
		return ask(ctx, p, mesh, wire.ListQueues, wire.None{}, func(list wire.QueueList) {
			table := render.NewTable("QUEUE", "APPS", "CORES", "MAX CORES", "REQUIRE")
			for _, queue := range list.Queues {
				limit := "none"
				if queue.MaxCores > 0 {
					limit = render.Number(queue.MaxCores)
				}
				table.Row(queue.Name, strconv.Itoa(queue.Apps), render.Number(queue.UsedCores), limit, strings.Join(queue.Require, " or "))
			}
			p.out.Table(table)
		})
	})
}

func (p *program) queueDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a queue that no app uses",
		Example:           "  covey queue delete ml",
		SuggestFor:        []string{"rm", "remove"},
		Args:              needs("NAME"),
		ValidArgsFunction: p.completeFirst(queueNames),
	}
	flags := addChangeFlags(cmd)
	return p.online(cmd, func(ctx context.Context, mesh *client.Client, args []string) error {
		return p.changing(ctx, mesh, flags, change{
			send:     sending(mesh, wire.DeleteQueue, wire.QueueRequest{Name: args[0]}),
			headline: "Queue " + args[0] + " is deleted",
		})
	})
}
