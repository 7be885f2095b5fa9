package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"covey/transport/wire"
)

// Nodes prints the mesh's health and its nodes with their labels.
func (p *Printer) Nodes(status wire.Status) {
	p.mesh(status)
	p.Blank()
	p.nodes(status, true)
}

func (p *Printer) mesh(status wire.Status) {
	if status.Stale {
		p.Styled(Warn, "Stale: this is what one agent last knew, and no leader has confirmed it.")
	}
	ready := 0
	for _, node := range status.Nodes {
		if node.Status == wire.NodeReady && !node.Unreachable {
			ready++
		}
	}
	leader := "No leader"
	if status.Leader != "" {
		leader = "Leader " + status.Leader
	}
	p.Line("%s, plan version %d, %d of %s ready.", leader, status.PlanVersion, ready, Count(len(status.Nodes), "node"))
	switch {
	case status.FaultTolerance > 0:
		p.Line("Fault tolerance %d: the mesh goes on if %s.", status.FaultTolerance, votersFail(status.FaultTolerance))
	case !status.Stale:
		p.Styled(Warn, "Fault tolerance 0: changes stop if a voter fails. With three live members one may fail.")
	}
}

func votersFail(n int) string {
	if n == 1 {
		return "any one voter fails"
	}
	return fmt.Sprintf("any %d voters fail", n)
}

func (p *Printer) nodes(status wire.Status, labels bool) {
	table := NewTable("NODE", "STATUS", "ROLE", "ADDRESS", "CORES", "MEMORY", "GPUS", "RESOURCES", "VERSION", "LABELS")
	mixed := slices.ContainsFunc(status.Nodes, func(n wire.NodeStatus) bool { return n.Version != status.Nodes[0].Version })
	for _, node := range status.Nodes {
		state, style := nodeState(node)
		var version, labelText string
		if mixed {
			version = node.Version
		}
		if labels {
			own := maps.Clone(node.Labels)
			maps.DeleteFunc(own, func(key, value string) bool { return key == "node" && value == node.Name })
			labelText = pairs(own)
		}
		table.Row(node.Name, state, role(node, status.Leader), node.Address,
			coresOf(node), memoryOf(node), gpusOf(node), resourcesOf(node), version, labelText)
		table.Style(1, style)
	}
	p.Table(table)
	for _, node := range status.Nodes {
		if node.DrainBlockedBy != "" {
			p.Styled(Warn, "%s cannot drain: %s", node.Name, node.DrainBlockedBy)
		}
	}
}

func nodeState(node wire.NodeStatus) (string, Style) {
	switch {
	case node.Status == wire.NodeDown:
		return string(node.Status), Bad
	case node.Unreachable:
		return string(node.Status) + " (unreachable)", Warn
	case node.Status == wire.NodeReady:
		return string(node.Status), Good
	}
	return string(node.Status), Warn
}

func role(node wire.NodeStatus, leader string) string {
	switch {
	case node.Name == leader:
		return "leader"
	case node.Voter:
		return "voter"
	}
	return string(node.Role)
}

func coresOf(node wire.NodeStatus) string {
	return Number(node.Allocated.Cores) + "/" + Number(node.Capacity.Cores)
}

func memoryOf(node wire.NodeStatus) string {
	return Memory(node.Allocated.MemoryMiB) + "/" + Memory(node.Capacity.MemoryMiB)
}

func gpusOf(node wire.NodeStatus) string {
	if node.Capacity.GPUs == 0 {
		return ""
	}
	return Number(node.Allocated.GPUs) + "/" + Number(node.Capacity.GPUs)
}

func resourcesOf(node wire.NodeStatus) string {
	shares := map[string]string{}
	for name, amount := range node.Capacity.Resources {
		shares[name] = fmt.Sprintf("%d/%d", node.Allocated.Resources[name], amount)
	}
	return pairs(shares)
}

const (
	barCells = 10
	// More groups than this on one node would push a row over the terminal's edge.
	maxGroupsInRow = 6
)

// Plan prints how full each node is and what it holds, and then the apps.
func (p *Printer) Plan(status wire.Status) {
	held := holdings(status)
	table := NewTable("NODE", "STATUS", "CORES", "MEMORY", "GPUS", "RESOURCES", "HOLDS")
	for _, node := range status.Nodes {
		var state, gpus string
		if node.Status != wire.NodeReady {
			state = string(node.Status)
		}
		if node.Capacity.GPUs > 0 {
			gpus = bar(node.Allocated.GPUs, node.Capacity.GPUs) + gpusOf(node)
		}
		table.Row(node.Name, state, bar(node.Allocated.Cores, node.Capacity.Cores)+coresOf(node),
			bar(float64(node.Allocated.MemoryMiB), float64(node.Capacity.MemoryMiB))+memoryOf(node),
			gpus, resourcesOf(node), some(held[node.Name], maxGroupsInRow))
	}
	p.Table(table)
	if len(status.Apps) > 0 {
		p.Blank()
		p.apps(status.Apps)
	}
}

// bar is empty or full only where the node is.
func bar(used, capacity float64) string {
	filled := 0
	if used >= capacity && used > 0 {
		filled = barCells
	} else if used > 0 {
		filled = min(max(int(math.Round(used/capacity*barCells)), 1), barCells-1)
	}
	return "[" + strings.Repeat("#", filled) + strings.Repeat(".", barCells-filled) + "] "
}

// holdings lists the groups on each node, such as "etl.worker x3".
func holdings(status wire.Status) map[string][]string {
	held := map[string][]string{}
	for _, app := range status.Apps {
		if app.Master != nil {
			held[app.Master.Node] = append(held[app.Master.Node], app.Master.ID)
		}
		counts := map[string]map[string]int{}
		for _, executor := range app.Executors {
			if executor.State == wire.StateDone || executor.State == wire.StateFailed {
				continue
			}
			if counts[executor.Node] == nil {
				counts[executor.Node] = map[string]int{}
			}
			counts[executor.Node][executor.Group]++
		}
		for node, groups := range counts {
			for _, group := range slices.Sorted(maps.Keys(groups)) {
				held[node] = append(held[node], fmt.Sprintf("%s.%s x%d", app.Name, group, groups[group]))
			}
		}
	}
	return held
}
