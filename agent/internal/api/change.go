package api

import (
	"cmp"
	"math"
	"time"

	"covey/agent/internal/planning"
	"covey/fsm"
	"covey/placement"
	"covey/transport/wire"
)

// Far above any id that a client makes.
const maxRequestIDBytes = 128

// submit commits a request under the caller's name. It runs at the leader.
func (c *call) submit(options wire.ChangeOptions, request planning.Request) (planning.Result, error) {
	if len(options.RequestID) > maxRequestIDBytes {
		return planning.Result{}, wire.Errorf(wire.CodeInvalid, "request_id is longer than %d bytes", maxRequestIDBytes)
	}
	request.DryRun = options.DryRun
	request.Txn = fsm.Txn{
		RequestID: cmp.Or(options.RequestID, c.requestID), Actor: c.caller.Name,
		IfVersion: options.IfVersion, IfPlanVersion: options.IfPlanVersion,
	}
	return c.term.Writer.Submit(c, request)
}

// change commits a command, and describes the named apps after it; with none named, those that it touched.
func (c *call) change(options wire.ChangeOptions, command fsm.Command, apps ...string) (wire.ChangeResult, error) {
	return c.changeBy(options, planning.Request{Command: command}, apps...)
}

func (c *call) changeBy(options wire.ChangeOptions, request planning.Request, apps ...string) (wire.ChangeResult, error) {
	result, err := c.submit(options, request)
	if err != nil {
		return wire.ChangeResult{}, err
	}
	answer := c.term.Picture(result.After).Change(result.Before.Plan, result.Changes, apps, options)
	answer.Notes = result.Notes
	return answer, nil
}

// duration reads a field such as "30s".
func duration(field, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, wire.Errorf(wire.CodeInvalid, "%s: %q is not a duration such as 30s, 10m or 24h", field, text)
	}
	return d, nil
}

// milliCores reads an optional number of cores.
func milliCores(field string, cores *float64) (*int64, error) {
	if cores == nil {
		return nil, nil
	}
	milli := math.Round(*cores * placement.Milli)
	if milli < 0 || milli > placement.MaxMilliCores || math.Abs(milli-*cores*placement.Milli) > 1e-6 {
		return nil, wire.Errorf(wire.CodeInvalid, "%s must be from 0 to %d, in steps of 0.001", field, placement.MaxMilliCores/placement.Milli)
	}
	return new(int64(milli)), nil
}
