package api

import (
	"maps"
	"slices"
	"strings"

	"covey/agent/internal/blobs"
	"covey/agent/internal/planning"
	"covey/fsm"
	"covey/placement"
	"covey/placement/files"
	"covey/placement/validate"
	"covey/transport/wire"
)

func (s *Server) apply(c *call, request wire.ApplyRequest) (wire.ChangeResult, error) {
	specs, err := requestedApps(request)
	if err != nil {
		return wire.ChangeResult{}, err
	}
	plan := c.state.Plan
	found := validate.Apps(specs, possibleNodes(c.state), slices.Collect(plan.Queues()))
	findings, err := judge(found, request.Suppress, request.FailOn)
	if err != nil {
		return wire.ChangeResult{}, err
	}
	if !request.DryRun { // a dry run ships nothing
		if err := s.Files.Check(c, blobs.Named(specs...)); err != nil {
			return wire.ChangeResult{}, err
		}
	}
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	result, err := c.change(request.ChangeOptions, fsm.Apply{Apps: specs}, names...)
	result.Findings = findings
	return result, err
}

func requestedApps(request wire.ApplyRequest) ([]placement.AppSpec, error) {
	specs := request.Apps
	if request.Document != "" {
		apps, err := files.Apps("document", []byte(request.Document))
		if err != nil {
			return nil, wire.Errorf(wire.CodeInvalid, "%v", err)
		}
		for _, app := range apps {
			if len(app.Ship) > 0 {
				return nil, wire.Errorf(wire.CodeInvalid, "app %s names files, which a document cannot carry; "+
					"use `covey apply`, or ship them and give the app as JSON with their digests", app.Spec.Name)
			}
			specs = append(specs, app.Spec)
		}
	}
	if len(specs) == 0 {
		return nil, wire.Errorf(wire.CodeInvalid, "the request holds no app")
	}
	for i, spec := range specs {
		specs[i] = spec.WithDefaults()
		if err := specs[i].Validate(); err != nil {
			return nil, wire.Errorf(wire.CodeInvalid, "app %q: %v", spec.Name, err)
		}
		for group, template := range templates(spec) {
			if len(template.Command) == 0 {
				return nil, wire.Errorf(wire.CodeInvalid, "app %s: %s has no command", spec.Name, group)
			}
		}
	}
	return specs, nil
}

// templates yields an app's templates by group, the master's first.
func templates(spec placement.AppSpec) func(func(string, placement.Template) bool) {
	return func(yield func(string, placement.Template) bool) {
		if spec.Master != nil && !yield(placement.MasterGroup, spec.Master.Template) {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(spec.Groups)) {
			if !yield(name, spec.Groups[name].Template) {
				return
			}
		}
	}
}

// judge returns the findings that are not suppressed, and an error if they refuse the request.
func judge(found []validate.Finding, suppress []string, failOn string) ([]wire.Finding, error) {
	kept, failed, err := validate.Filter(found, suppress, failOn)
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	var findings []wire.Finding
	for _, finding := range kept {
		findings = append(findings, wire.Finding(finding))
	}
	if failed {
		return nil, &wire.Error{Code: wire.CodeInvalid, Message: "the validators refused the request; nothing changed", Findings: findings}
	}
	return findings, nil
}

func scale(c *call, request wire.ScaleRequest) (wire.ChangeResult, error) {
	command, err := scaleCommand(request)
	if err != nil {
		return wire.ChangeResult{}, err
	}
	return c.change(request.ChangeOptions, fsm.Scale{ScaleApp: command}, request.App)
}

func scaleCommand(request wire.ScaleRequest) (command placement.ScaleApp, err error) {
	command = placement.ScaleApp{App: request.App, Counts: map[string]placement.Count{}}
	counts := map[string]wire.Count{}
	maps.Copy(counts, request.Groups)
	if request.Count != "" {
		counts[""] = request.Count
	}
	for group, count := range counts {
		text := string(count)
		digits := strings.TrimPrefix(strings.TrimPrefix(text, "-"), "+")
		n, err := files.ParseCount(digits)
		if err != nil {
			return command, wire.Errorf(wire.CodeInvalid, "count: %v", err)
		}
		if digits != text && (n == placement.All || len(text) != len(digits)+1) {
			return command, wire.Errorf(wire.CodeInvalid, "count: %q is not N, +N, -N or all", text)
		}
		if text[0] == '-' {
			n = -n
		}
		command.Counts[group] = placement.Count{N: n, Relative: digits != text}
	}
	for _, text := range request.Remove {
		id, err := placement.ParseExecutorID(text)
		if err != nil {
			return command, wire.Errorf(wire.CodeInvalid, "%v", err)
		}
		command.Remove = append(command.Remove, id)
	}
	if len(counts) == 0 && len(request.Remove) == 0 && request.TotalCores == nil {
		return command, wire.Errorf(wire.CodeInvalid, "give a count, groups, total_cores or executors to remove")
	}
	command.TotalMilliCores, err = milliCores("total_cores", request.TotalCores)
	return command, err
}

func deleteApp(c *call, request wire.AppChange) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.Delete{App: request.App}, request.App)
}

func restart(c *call, request wire.AppChange) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.Restart{App: request.App}, request.App)
}

func rollback(c *call, request wire.RollbackRequest) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.Rollback{App: request.App, Version: request.Version}, request.App)
}

func rebalance(c *call, request wire.RebalanceRequest) (wire.ChangeResult, error) {
	if request.MaxMoves < 0 {
		return wire.ChangeResult{}, wire.Errorf(wire.CodeInvalid, "max_moves cannot be negative")
	}
	var apps []string
	if request.App != "" {
		apps = append(apps, request.App)
	}
	return c.changeBy(request.ChangeOptions, planning.Request{
		Command: fsm.Rebalance{App: request.App},
		Steps: func(plan placement.State, conditions placement.Conditions) ([]placement.Step, error) {
			return plan.Rebalance(request.App, request.MaxMoves, conditions)
		},
	}, apps...)
}

func setQueue(c *call, request wire.QueueRequest) (wire.ChangeResult, error) {
	limit, err := milliCores("max_cores", request.MaxCores)
	if err != nil {
		return wire.ChangeResult{}, err
	}
	command := fsm.SetQueue{Name: request.Name, Require: (*placement.Selector)(request.Require), MaxMilliCores: limit}
	return c.change(request.ChangeOptions, command)
}

func deleteQueue(c *call, request wire.QueueRequest) (wire.ChangeResult, error) {
	return c.change(request.ChangeOptions, fsm.DeleteQueue{Name: request.Name})
}
