package client

import (
	"context"
	"io"
	"iter"

	"covey/transport/wire"
)

// Agent describes the agent that answers. It needs no leader.
func (c *Client) Agent(ctx context.Context) (wire.AgentInfo, error) {
	return Call(ctx, c, wire.GetAgent, wire.None{})
}

// Status returns the plan and what runs.
func (c *Client) Status(ctx context.Context, query wire.StatusQuery) (wire.Status, error) {
	return Call(ctx, c, wire.GetStatus, query)
}

// WatchStatus yields the status now, and again after each change.
func (c *Client) WatchStatus(ctx context.Context, query wire.StatusQuery) iter.Seq2[wire.Status, error] {
	return Stream(ctx, c, wire.WatchStatus, query)
}

// Apply creates or updates apps, all of them or none. It returns once that is committed.
func (c *Client) Apply(ctx context.Context, request wire.ApplyRequest) (wire.ChangeResult, error) {
	return Call(ctx, c, wire.ApplyApps, request)
}

// Scale changes an app's counts. It returns once that is committed.
func (c *Client) Scale(ctx context.Context, request wire.ScaleRequest) (wire.ChangeResult, error) {
	return Call(ctx, c, wire.ScaleApp, request)
}

// Delete stops and forgets an app. It returns once that is committed.
func (c *Client) Delete(ctx context.Context, request wire.AppChange) (wire.ChangeResult, error) {
	return Call(ctx, c, wire.DeleteApp, request)
}

// Wait follows a committed change to its outcome, and tells each step to report,
// which may be nil. Beside an error it returns the last step that it saw.
func (c *Client) Wait(ctx context.Context, query wire.ProgressQuery, report func(wire.Progress)) (wire.Progress, error) {
	var last wire.Progress
	for step, err := range Stream(ctx, c, wire.GetProgress, query) {
		if err != nil {
			return last, err
		}
		if last = step; report != nil {
			report(step)
		}
		if step.Outcome != "" {
			return step, nil
		}
	}
	return last, wire.Errorf(wire.CodeUnavailable, "the agent at %s stopped reporting progress", c.where())
}

// Logs yields the output of an app or of one executor.
func (c *Client) Logs(ctx context.Context, request wire.LogsRequest) iter.Seq2[wire.LogLine, error] {
	return Stream(ctx, c, wire.GetLogs, request)
}

// Events yields what changed, oldest first.
func (c *Client) Events(ctx context.Context, query wire.EventsQuery) iter.Seq2[wire.Event, error] {
	return Stream(ctx, c, wire.GetEvents, query)
}

// CreateToken issues a token.
func (c *Client) CreateToken(ctx context.Context, request wire.TokenRequest) (wire.IssuedToken, error) {
	return Call(ctx, c, wire.CreateToken, request)
}

// ShipFile sends content, whose SHA-256 in hex is digest, unless the mesh holds it already.
func (c *Client) ShipFile(ctx context.Context, digest string, content *io.SectionReader) (wire.FileInfo, error) {
	query := wire.FileQuery{Digest: digest}
	info, err := Call(ctx, c, wire.GetFile, query)
	if wire.CodeOf(err) != wire.CodeNotFound {
		return info, err
	}
	return Upload(ctx, c, wire.PutFile, query, content)
}
