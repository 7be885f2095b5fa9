package fsm

import (
	"maps"
	"slices"
)

// Command is one change to the state.
//
// Kinds and fields are stored in the log, so none may change its meaning. A new
// field needs a new kind: the leader uses a kind only once every voter knows it.
type Command interface {
	Kind() string
	apply(*edit) error
}

var commands = map[string]func() Command{}

// register makes a kind of command known to this build.
func register[T any, C interface {
	*T
	Command
}]() {
	commands[C(new(T)).Kind()] = func() Command { return C(new(T)) }
}

// Kinds lists, sorted, the commands that this build knows.
func Kinds() []string { return slices.Sorted(maps.Keys(commands)) }
