package status

import (
	"slices"
	"strings"

	"covey/placement"
	"covey/transport/gossip"
	"covey/transport/wire"
)

// FromHearsay returns the nodes as gossip has them, and one node's own executors.
func FromHearsay(members []gossip.Member, view wire.View, self string, own wire.Assignments, query wire.StatusQuery) wire.Status {
	status := wire.Status{Stale: true, Nodes: []wire.NodeStatus{}, Apps: []wire.AppStatus{}}
	for _, member := range members {
		if member.Record == nil {
			continue
		}
		record := member.Record
		node := placement.Node{ID: member.ID, Name: record.Name, Labels: record.Labels, Capacity: record.Capacity, Down: !member.Alive}
		described := wire.DescribeNode(placement.State{}, node, placement.Conditions{})
		server, _ := view.Server(member.ID)
		described.Address, described.Voter, described.Version = member.Address, server.Voter, record.Version
		status.Nodes = append(status.Nodes, described)
	}
	slices.SortFunc(status.Nodes, func(a, b wire.NodeStatus) int { return strings.Compare(a.Name, b.Name) })

	for _, group := range own.Groups {
		for _, assigned := range group.Copies {
			name := assigned.ID.App
			if query.NoApps || len(query.Apps) > 0 && !slices.Contains(query.Apps, name) {
				continue
			}
			at := slices.IndexFunc(status.Apps, func(app wire.AppStatus) bool { return app.Name == name })
			if at < 0 {
				at, status.Apps = len(status.Apps), append(status.Apps, wire.AppStatus{
					Name: name, Groups: map[string]wire.GroupStatus{}, Executors: []wire.ExecutorStatus{},
					Warnings: []string{"no voter can be reached, so only this node's executors are listed"},
				})
			}
			described := wire.DescribeExecutor(placement.State{}, placement.Executor{
				ID: assigned.ID, Epoch: assigned.Epoch, GPUs: assigned.GPUs,
				Size: placement.Resources{MilliCores: assigned.MilliCores, MemoryMiB: assigned.MemoryMiB},
			})
			described.Node = self
			status.Apps[at].Add(described)
		}
	}
	return status
}
