package pools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"covey/fsm"
	"covey/placement"
	"covey/placement/cluster"
	"covey/transport/wire"
)

// List describes the heads and every pool.
func List(state fsm.State) wire.PoolList {
	list := wire.PoolList{Pools: []wire.PoolStatus{}, Error: state.Pools.Trouble}
	c := state.Pools.Cluster
	if c == nil {
		return list
	}
	list.Cluster, list.Provider = c.Spec.Name, c.Spec.Provider
	machines := slices.SortedFunc(maps.Values(state.Pools.Machines), func(a, b fsm.PoolMachine) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	heads := c.Spec.Head.Count
	for _, name := range append([]string{cluster.HeadPool}, slices.Sorted(maps.Keys(state.Pools.Pools))...) {
		pool := state.Pools.Pools[name]
		spec, inFile := c.Spec.Pools[name]
		if name == cluster.HeadPool {
			pool.Want, spec.Min, spec.Max, inFile = heads, heads, heads, true
		}
		status := wire.PoolStatus{
			Name: name, InstanceType: c.Manifest(name).InstanceType, Min: spec.Min, Max: spec.Max, Autoscale: spec.Autoscale,
			Desired: pool.Want, Error: pool.Error, RetryAt: pool.RetryAt, Paused: pool.Paused, Machines: []wire.MachineStatus{},
		}
		for _, m := range machines {
			if m.Pool == name {
				addMachine(&status, state, m)
			}
		}
		if inFile || len(status.Machines) > 0 {
			list.Pools = append(list.Pools, status)
		}
	}
	return list
}

func addMachine(pool *wire.PoolStatus, state fsm.State, m fsm.PoolMachine) {
	node, inMesh := state.Plan.Node(m.Node)
	if member, _ := state.Member(m.Node); m.Phase == fsm.MachineJoined && (!inMesh || member.Leaving) {
		m.Phase = fsm.MachineLeaving // as the next decision will say
	}
	switch {
	case m.Coming():
		pool.Coming++
	case m.Phase == fsm.MachineLeaving:
		pool.Leaving++
	case isOutdated(state.Pools, m):
		pool.Ready++
		pool.Outdated++
		m.Reason = "made from an earlier manifest"
	default:
		pool.Ready++
		if m.Reason = difference(state.Pools.Cluster.Manifest(m.Pool), node); node.Down {
			m.Reason = "its node is down"
		}
	}
	pool.Machines = append(pool.Machines, wire.MachineStatus{Name: m.Name, State: string(m.Phase), Since: m.Since, Zone: m.Zone, Note: m.Reason})
}

func isOutdated(p fsm.Pools, m fsm.PoolMachine) bool {
	return m.Pool != cluster.HeadPool && m.Phase == fsm.MachineJoined && m.Digest != p.Pools[m.Pool].Digest
}

// foresee decides as the leader would, if the provider had no news.
func foresee(state fsm.State, conditions placement.Conditions) decision {
	return decide(facts{state: state, conditions: conditions, now: conditions.Now, termStart: conditions.Now, trouble: state.Pools.Trouble})
}

// Consequences names the machines that the state is about to gain and lose.
func Consequences(state fsm.State, conditions placement.Conditions) wire.MachineChanges {
	next := foresee(state, conditions)
	changes := wire.MachineChanges{Add: []string{}, Destroy: []string{}, Replace: []string{}}
	for _, name := range next.add {
		if !next.edit.Machines[name].Successor {
			changes.Add = append(changes.Add, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Pools.Machines)) {
		m, after := state.Pools.Machines[name], next.edit.Machines[name]
		switch leaves := m.Phase != fsm.MachineLeaving && after.Phase == fsm.MachineLeaving; {
		case leaves && after.Reason != madeRoom:
			changes.Destroy = append(changes.Destroy, name)
		case isOutdated(state.Pools, m):
			changes.Replace = append(changes.Replace, name)
		}
	}
	return changes
}

// Supply says what the pools do for an app's waiting executors, and whether that is going to place any.
func Supply(state fsm.State, conditions placement.Conditions, app string) (note string, underWay bool) {
	if state.Pools.Cluster == nil {
		return "this mesh has no provider, so executors scale only on the nodes that it has", false
	}
	next := foresee(state, conditions)
	// The leader may not have decided yet on what has just happened.
	if txn, err := (fsm.Txn{Time: conditions.Now}).With(next.edit); err == nil && next.changed {
		state, _, _ = state.Execute(txn) // a refusal leaves the state as it is
	}
	var coming, stuck []string
	for _, pool := range List(state).Pools {
		switch {
		case pool.Coming > 0:
			coming = append(coming, fmt.Sprintf("%d from pool %s", pool.Coming, pool.Name))
		case pool.Leaving > 0 && pool.Autoscale && pool.Ready+pool.Leaving >= pool.Max && pool.Paused == "":
			return "pool " + pool.Name + " can grow once its leaving nodes are gone", true
		case pool.Paused != "":
			stuck = append(stuck, fmt.Sprintf("pool %s is paused: %s", pool.Name, pool.Paused))
		case pool.Error != "":
			stuck = append(stuck, fmt.Sprintf("pool %s cannot grow now: %s", pool.Name, pool.Error))
		case pool.Autoscale && pool.Ready >= pool.Max:
			stuck = append(stuck, fmt.Sprintf("pool %s is at its max of %d", pool.Name, pool.Max))
		}
	}
	if len(coming) > 0 && wouldPlace(next.future, conditions, app) {
		return "new nodes are on their way: " + strings.Join(coming, ", "), true
	}
	return cmp.Or(strings.Join(stuck, "; "), "no pool with autoscale has nodes that would fit"), false
}

// wouldPlace reports whether any of an app's waiting executors would then find room.
func wouldPlace(future placement.State, conditions placement.Conditions, app string) bool {
	return slices.ContainsFunc(future.Pending(app, conditions), func(p placement.Pending) bool { return p.UnderWay })
}
