package cli

import (
	"context"
	"fmt"
	"strings"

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
