package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"covey/placement"
)

// needs accepts the arguments that are named, as in the usage line: "APP" is
// needed, "[APP]" may be left out, and "FILE..." may be repeated.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.Contains(names[len(names)-1], "...")) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		if slices.Contains(args[:min(len(args), len(names))], "") {
			return errors.New("an argument is empty")
		}
		return nil
	}
}

// needsSubcommand is the Args of a command that only holds others.
func needsSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	nearest := placement.Nearest(args[0], names)
	for _, sub := range cmd.Commands() {
		if slices.Contains(sub.SuggestFor, args[0]) {
			nearest = sub.Name()
		}
	}
	if nearest != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], nearest)
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// holding makes cmd the parent of others, which alone does nothing.
func holding(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, sub := range subcommands {
		names = append(names, sub.Name())
	}
	cmd.Args = needsSubcommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return usageError(cmd, "say what to do: %s", strings.Join(names, ", "))
	}
	cmd.AddCommand(subcommands...)
	return cmd
}

// takesNegativeCounts is the annotation of a command to which -2 is an argument, not a flag.
const takesNegativeCounts = "takes-negative-counts"

// protectNegativeCounts moves the arguments of such a command from its first negative count on behind "--".
func protectNegativeCounts(root *cobra.Command, args []string) []string {
	isNegative := func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg[1] >= '0' && arg[1] <= '9' }
	if !slices.ContainsFunc(args, isNegative) {
		return append([]string{}, args...) // cobra takes nil for os.Args
	}
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Annotations[takesNegativeCounts] == "" {
		return args
	}
	var front, back []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		flag := cmd.Flag(strings.TrimPrefix(arg, "--"))
		switch {
		case arg == "--":
			back, i = append(back, args[i+1:]...), len(args)
		case strings.HasPrefix(arg, "--") && flag != nil && flag.NoOptDefVal == "":
			if i++; i == len(args) {
				return append(front, arg) // to be refused for its missing value
			}
			front = append(front, arg, args[i])
		case isNegative(arg), len(back) > 0 && !strings.HasPrefix(arg, "-"):
			back = append(back, arg)
		default:
			front = append(front, arg)
		}
	}
	return slices.Concat(front, []string{"--"}, back)
}

// splitAtDash parts the arguments before "--" from those after it.
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// appOf returns the app of an executor's id, or the name of an app as it is.
func appOf(id string) string {
	app, _, _ := strings.Cut(id, ".")
	return app
}
