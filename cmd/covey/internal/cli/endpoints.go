package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"covey/cmd/covey/internal/render"
	"covey/transport/client"
	"covey/transport/wire"
)

func (p *program) endpointsCommand() *cobra.Command {
	return p.asking(&cobra.Command{
		Use:   "endpoints APP [GROUP.PORT]",
		Short: "Print the hosts and ports of an app",
		Long: `Print the named ports of an app's running processes. With GROUP.PORT, or the name
of a port alone, print only HOST:PORT, one to a line. If the app has that port
but nothing runs to hold it, the exit code is 5.`,
		Example: `  covey endpoints spark
  spark-submit --master "spark://$(covey endpoints spark master.rpc)" job.py`,
		Args:              needs("APP", "[GROUP.PORT]"),
		ValidArgsFunction: p.completeFirst(appNames),
	}, func(ctx context.Context, mesh *client.Client, args []string) error {
		answer, err := client.Call(ctx, mesh, wire.GetEndpoints, wire.AppQuery{App: args[0]})
		if err != nil {
			return err
		}
		if len(args) == 1 {
			p.print(answer, func() { p.showEndpoints(args[0], answer.Endpoints) })
			return nil
		}
		answer.Endpoints = slices.DeleteFunc(answer.Endpoints, func(e wire.Endpoint) bool {
			return !slices.Contains([]string{e.Name, e.Group + "." + e.Name, e.ID + "." + e.Name}, args[1])
		})
		if len(answer.Endpoints) == 0 {
			return whyNoEndpoint(ctx, mesh, args[0], args[1])
		}
		p.print(answer, func() {
			for _, endpoint := range answer.Endpoints {
				p.out.Line("%s", endpoint.Address)
			}
		})
		return nil
	})
}

func (p *program) showEndpoints(app string, endpoints []wire.Endpoint) {
	if len(endpoints) == 0 {
		p.diag.Line("No running process of %s has a named port.", app)
	}
	table := render.NewTable("EXECUTOR", "PORT", "ADDRESS", "NODE", "HEALTHY")
	for _, endpoint := range endpoints {
		healthy := "no"
		if endpoint.Healthy {
			healthy = "yes"
		}
		table.Row(endpoint.ID, endpoint.Name, endpoint.Address, endpoint.Node, healthy)
	}
	p.out.Table(table)
}

// whyNoEndpoint tells a slip in the name from a process that does not run yet.
func whyNoEndpoint(ctx context.Context, mesh *client.Client, app, wanted string) error {
	current, err := client.Call(ctx, mesh, wire.GetApp, wire.AppQuery{App: app})
	if err != nil {
		return err
	}
	var declared []string
	if master := current.Spec.Master; master != nil {
		for _, port := range master.Ports {
			declared = append(declared, "master."+port.Name)
		}
	}
	for name, group := range current.Spec.Groups {
		for _, port := range group.Ports {
			declared = append(declared, name+"."+port.Name)
		}
	}
	slices.Sort(declared)
	switch {
	case slices.ContainsFunc(declared, func(name string) bool { return name == wanted || strings.HasSuffix(name, "."+wanted) }):
		return exitf(exitNotRunning, "nothing runs that holds port %s; see `covey status %s`", wanted, app)
	case len(declared) == 0:
		return wrongInput("%s has no named ports; add them under ports: in its file", app)
	}
	return wrongInput("%s has no port %q; it has %s", app, wanted, strings.Join(declared, ", "))
}
