package placement

import "strings"

// node has 1 GiB for each core, and labels written as k=v.
func node(name string, cores int64, labels ...string) Node {
	n := Node{ID: NodeID("id-" + name), Name: name, Labels: map[string]string{},
		Capacity: Resources{MilliCores: cores * Milli, MemoryMiB: cores * 1024}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		n.Labels[key] = value
	}
	return n
}

func workers(count int, cores int64) GroupSpec {
	return GroupSpec{Count: count, Template: Template{Size: Resources{MilliCores: cores * Milli}}}
}

func appOf(name string, g GroupSpec) AppSpec {
	return AppSpec{Name: name, Groups: map[string]GroupSpec{"w": g}}
}

func (a AppSpec) withMaster(where MasterPlacement) AppSpec {
	a.Master = &MasterSpec{Placement: where}
	return a
}

func (a AppSpec) withPriority(priority int) AppSpec {
	a.Priority = priority
	return a
}

func down(n *Node)  { n.Down = true }
func up(n *Node)    { n.Down, n.Drain = false, nil }
func drain(n *Node) { n.Drain = &Drain{} }

func (g GroupSpec) withTotal(cores int64) GroupSpec {
	g.TotalMilliCores = cores * Milli
	return g
}

func (g GroupSpec) withRequire(selector string) GroupSpec {
	g.Require = Selector{selector}
	return g
}

func (g GroupSpec) withMinimum(n int) GroupSpec {
	g.MinCount = n
	return g
}

func wholeNodes(count int) GroupSpec {
	return GroupSpec{Count: count, Template: Template{AllCores: true}}
}

type groups = map[string]GroupSpec

// mastered has a master of one core.
func mastered(where MasterPlacement, g groups) AppSpec {
	spec := AppSpec{Name: "app", Groups: g}.withMaster(where)
	spec.Master.Size.MilliCores = Milli
	return spec
}

func (g GroupSpec) running(command string) GroupSpec {
	g.Command = []string{command}
	return g
}

func batch(count int, cores int64) GroupSpec {
	g := workers(count, cores)
	g.Restart = RestartNever
	return g
}
