package dev

import (
	"context"
	"sync"
	"time"

	"covey/transport/wire"
)

// A broken stream is opened again after this pause, on whichever agent still runs.
const reopenPause = time.Second

// FollowLogs sends the output of every app, also of those yet to come, until the context ends.
func (m *Mesh) FollowLogs(ctx context.Context, lines chan<- wire.LogLine) {
	var followers sync.WaitGroup
	defer followers.Wait()
	following := map[string]context.CancelFunc{}
	m.persist(ctx, func(node *Node) {
		for status, err := range node.Client.WatchStatus(ctx, wire.StatusQuery{Brief: true}) {
			if err != nil {
				return
			}
			present := map[string]bool{}
			for _, app := range status.Apps {
				if present[app.Name] = true; following[app.Name] == nil {
					ctx, cancel := context.WithCancel(ctx)
					following[app.Name] = cancel
					followers.Go(func() { m.followApp(ctx, app.Name, lines) })
				}
			}
			for app, cancel := range following {
				if !present[app] {
					cancel()
					delete(following, app)
				}
			}
		}
	})
}

func (m *Mesh) followApp(ctx context.Context, app string, lines chan<- wire.LogLine) {
	request := wire.LogsRequest{Target: app, Follow: true}
	m.persist(ctx, func(node *Node) {
		for line, err := range node.Client.Logs(ctx, request) {
			if err != nil {
				return
			}
			request.Tail = new(0) // a later stream must not repeat this one
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	})
}

// persist runs follow on a live node, again and again, until the context ends or no node is left.
func (m *Mesh) persist(ctx context.Context, follow func(*Node)) {
	for node := m.Live(); node != nil; node = m.Live() {
		follow(node)
		select {
		case <-ctx.Done():
			return
		case <-time.After(reopenPause):
		}
	}
}
