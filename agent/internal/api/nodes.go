package api

import (
	"covey/fsm"
	"covey/transport/wire"
)

func drain(c *call, request wire.NodesRequest) (wire.ChangeResult, error) {
	command := fsm.Drain{Names: request.Names}
	if request.Deadline != "" {
		deadline, err := duration("deadline", request.Deadline)
		if err != nil {
			return wire.ChangeResult{}, err
		}
		command.Deadline = &deadline
	}
	return c.change(request.ChangeOptions, command)
}

func undrain(c *call, request wire.NodesRequest) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.Undrain{Names: request.Names})
}

func removeNodes(c *call, request wire.NodesRequest) (_ wire.ChangeResult, err error) {
	command := fsm.RemoveNodes{Names: request.Names}
	if request.Deadline != "" {
		if command.Deadline, err = duration("deadline", request.Deadline); err != nil {
			return wire.ChangeResult{}, err
		}
	}
	result, err := c.change(request.ChangeOptions, command)
	result.Notes = append(result.Notes, machineNotes(c.state, request.Names)...)
	return result, err
}

func label(c *call, request wire.LabelRequest) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.Label{Name: request.Name, Set: request.Set, Remove: request.Remove})
}
