package placement

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// naive restates the rules over plain lists, with no index and none of the planner's code.
type naive struct {
	nodes  []Node
	queues map[string]Queue
	apps   map[string]AppSpec
	copies []Executor // unfinished
}

func naiveOf(s ledger) *naive {
	n := &naive{nodes: slices.Collect(s.Nodes()), queues: map[string]Queue{}, apps: map[string]AppSpec{}}
	for q := range s.Queues() {
		n.queues[q.Name] = q
	}
	for a := range s.Apps() {
		n.apps[a.Spec.Name] = a.Spec
		for e := range s.Executors(a.Spec.Name) {
			if !e.Phase.Finished() {
				n.copies = append(n.copies, e)
			}
		}
	}
	return n
}

func (n *naive) spec(id ExecutorID) GroupSpec {
	if m := n.apps[id.App].Master; id.IsMaster() {
		return GroupSpec{Template: m.Template, Require: m.Require, Near: m.Near, Avoid: m.Avoid}
	}
	return n.apps[id.App].Groups[id.Group]
}

func (n *naive) on(node Node) []Executor {
	return slices.DeleteFunc(slices.Clone(n.copies), func(e Executor) bool { return e.Node != node.ID })
}

func countGroup(copies []Executor, id ExecutorID) (count int) {
	for _, e := range copies {
		count += one(e.ID.App == id.App && e.ID.Group == id.Group)
	}
	return count
}

// broken names a hard rule that the copies would break together on the node, or returns "".
func (n *naive) broken(node Node, copies []Executor) string {
	var cores, memory, licences int64
	devices := map[int]int64{}
	for _, e := range copies {
		cores, memory, licences = cores+e.Size.MilliCores, memory+e.Size.MemoryMiB, licences+e.Size.Custom["licence"]
		for _, device := range e.GPUs {
			if devices[device] += e.Size.MilliGPUs / int64(len(e.GPUs)); devices[device] > Milli || int64(device) >= node.Capacity.MilliGPUs/Milli {
				return fmt.Sprint("device ", device)
			}
		}
		if rule := n.brokenBy(e, node, copies); rule != "" {
			return fmt.Sprint(rule, " of ", e.ID)
		}
	}
	if cores > node.Capacity.MilliCores || memory > node.Capacity.MemoryMiB || licences > node.Capacity.Custom["licence"] {
		return "capacity"
	}
	return ""
}

func (n *naive) brokenBy(e Executor, node Node, copies []Executor) string {
	g, app := n.spec(e.ID), n.apps[e.ID.App]
	switch {
	case !g.Require.compile().matches(node.Labels) || !n.queues[app.Queue].Require.compile().matches(node.Labels):
		return "require"
	case node.MastersOnly && !e.ID.IsMaster():
		return "masters only"
	case g.Near != nil && g.Near.NeverRelax && !slices.Contains(g.Near.Nodes, node.Name) && !slices.Contains(g.Near.Racks, node.Labels["rack"]):
		return "near"
	case g.MaxPerNode > 0 && countGroup(copies, e.ID) > g.MaxPerNode:
		return "max_per_node"
	case slices.ContainsFunc(copies, func(o Executor) bool { return slices.Contains(g.Avoid, o.ID.App) }):
		return "avoid"
	case e.ID.IsMaster() && app.Master.Placement == MasterDedicated && slices.ContainsFunc(copies, func(o Executor) bool { return !o.ID.IsMaster() }):
		return "dedicated"
	default:
		return ""
	}
}

// try returns a new copy on the node if it fits there, on the fullest devices that hold it.
func (n *naive) try(id ExecutorID, node Node) (Executor, bool) {
	others, e := n.on(node), Executor{ID: id, Node: node.ID, Size: n.spec(id).Size}
	used := make([]int64, node.Capacity.MilliGPUs/Milli)
	for _, o := range others {
		for _, device := range o.GPUs {
			used[device] += o.Size.MilliGPUs / int64(len(o.GPUs))
		}
	}
	for device := range used {
		if used[device]+min(e.Size.MilliGPUs, Milli) <= Milli {
			e.GPUs = append(e.GPUs, device)
		}
	}
	slices.SortStableFunc(e.GPUs, func(a, b int) int { return cmp.Compare(used[b], used[a]) })
	wanted := int((e.Size.MilliGPUs + Milli - 1) / Milli)
	if node.Down || node.Drain != nil || len(e.GPUs) < wanted {
		return e, false
	}
	e.GPUs = e.GPUs[:wanted]
	return e, n.broken(node, append(others, e)) == ""
}

// place adds one executor by sorting every node.
func (n *naive) place(id ExecutorID) bool {
	g := n.spec(id)
	rank := func(node Node) []int64 {
		inDomain, here, free := 0, countGroup(n.on(node), id), node.Capacity.MilliCores
		for _, other := range n.nodes {
			if g.SpreadBy != "" && other.Labels[g.SpreadBy] == node.Labels[g.SpreadBy] {
				inDomain += countGroup(n.on(other), id)
			}
		}
		for _, e := range n.on(node) {
			free -= e.Size.MilliCores
		}
		if g.Strategy == Consolidate {
			here = -here
		}
		return []int64{int64(inDomain), int64(here), -free}
	}
	for _, node := range slices.SortedStableFunc(slices.Values(n.nodes), func(a, b Node) int { return slices.Compare(rank(a), rank(b)) }) {
		if e, ok := n.try(id, node); ok {
			n.copies = append(n.copies, e)
			return true
		}
	}
	return false
}

func describe(copies []Executor) (lines []string) {
	for _, e := range copies {
		lines = append(lines, fmt.Sprint(e.ID, " ", e.Node, " ", e.GPUs))
	}
	slices.Sort(lines)
	return lines
}

func TestPlannerAgreesWithItsNaiveTwin(t *testing.T) {
	for seed := range uint64(200) {
		d, s := dice{rand.New(rand.NewPCG(seed, 1))}, newStory(t)
		var arrivals []string
		for step := range 14 {
			if name := fmt.Sprint("app", len(arrivals)); step > 2 && d.oneIn(2) {
				s.ledger, _, _ = s.ApplyApp(appOf(name, d.plainGroup(name)), s.Now)
				arrivals = append(arrivals, name)
			} else {
				s.ledger, _ = s.PutNode(d.node(fmt.Sprint("n", step)))
			}
			if d.oneIn(2) {
				continue
			}
			twin := naiveOf(s.ledger)
			for _, name := range arrivals {
				id := ExecutorID{App: name, Group: "w"}
				id.Index = countGroup(twin.copies, id)
				for id.Index < twin.spec(id).Count && twin.place(id) {
					id.Index++
				}
			}
			if got, want := describe(naiveOf(s.plan().ledger).copies), describe(twin.copies); !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d:\nplanner %v\ntwin    %v", seed, step, got, want)
			}
		}
	}
}

func TestNoVictimOfPreemptionCouldHaveStayed(t *testing.T) {
	victims := 0
	for seed := range uint64(300) {
		d, s := dice{rand.New(rand.NewPCG(seed, 2))}, newStory(t)
		for i := range 4 {
			s.put(d.node(fmt.Sprint("n", i)))
		}
		for i := range 5 {
			name := fmt.Sprint("app", i)
			s.apply(appOf(name, d.plainGroup(name)).withPriority(d.IntN(3)))
		}
		before := s.ledger
		after, _, _ := before.ApplyApp(appOf("app5", d.plainGroup("app5")).withPriority(2), s.Now)
		var evicted []Executor
		for _, step := range new(planner).Plan(after, s.Conditions).Steps {
			if step[len(step)-1].ID.App != "app5" {
				break
			}
			after, _ = after.Commit(step)
			for _, c := range step {
				if e, ok := before.Executor(c.ID); ok {
					evicted = append(evicted, e)
				}
			}
		}
		twin := naiveOf(after)
		for _, e := range evicted {
			node, _ := after.Node(e.Node)
			if victims++; twin.apps[e.ID.App].Priority >= 2 || twin.broken(node, append(twin.on(node), e)) == "" {
				t.Fatalf("seed %d: %s was preempted, and could have stayed", seed, e.ID)
			}
		}
	}
	if victims < 100 {
		t.Errorf("only %d victims were checked", victims)
	}
}
