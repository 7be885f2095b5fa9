package placement

import (
	"fmt"
	"strings"
	"time"
)

// ring is a node's distance from a group's data.
type ring int

const (
	onNearNode ring = iota
	inNearRack
	anywhere
)

// reach is how far from its data a group may go just now.
type reach struct {
	nodes, racks map[string]bool // both nil without near: then every node is near
	limit        ring
	widensAt     time.Time // zero if it never does
	// hopeless means that no near node could take the group even when empty.
	hopeless bool
}

func (r reach) ring(h *host) ring {
	switch {
	case r.racks == nil || r.nodes[h.Name]:
		return onNearNode
	case !r.racks[h.Labels[LabelRack]]:
		return anywhere
	case len(r.nodes) == 0:
		return onNearNode
	default:
		return inNearRack
	}
}

func (r reach) allows(h *host) bool { return r.ring(h) <= r.limit }

func (s *ledger) reachOf(g *group, now time.Time) reach {
	near := g.spec.Near
	if near == nil {
		return reach{}
	}
	r := reach{nodes: map[string]bool{}, racks: map[string]bool{}, limit: anywhere}
	for _, rack := range near.Racks {
		r.racks[rack] = true
	}
	for _, name := range near.Nodes {
		r.nodes[name] = true
		if h := s.hostNamed(name); h != nil && h.Labels[LabelRack] != "" {
			r.racks[h.Labels[LabelRack]] = true
		}
	}
	d := s.demandOf(g)
	r.hopeless = true
	for _, h := range s.nearHosts(near) {
		r.hopeless = r.hopeless && h.firstObstacle(d, nodeDown, wrongQueueLabels) != noObstacle
	}
	// Under never, admission keeps the group near; the rings only order what is left.
	switch waited := now.Sub(g.since); {
	case near.NeverRelax || r.hopeless || waited >= 2*near.RelaxAfter:
	case waited >= near.RelaxAfter:
		r.limit, r.widensAt = inNearRack, g.since.Add(2*near.RelaxAfter)
	default:
		r.limit, r.widensAt = onNearNode, g.since.Add(near.RelaxAfter)
	}
	return r
}

// nearHosts returns the hosts that a group may use before it has relaxed.
func (s *ledger) nearHosts(near *Near) (hosts []*host) {
	for _, name := range near.Nodes {
		if h := s.hostNamed(name); h != nil {
			hosts = append(hosts, h)
		}
	}
	if len(near.Racks) == 0 || len(near.Nodes) > 0 && !near.NeverRelax {
		return hosts
	}
	listed := &demand{rules: &rules{terms: terms{only: &Near{Racks: near.Racks}}}}
	for h := range s.hosts.Values() {
		if !h.blocks(listed, notNear) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// watchReach notes what would widen the reach of an app's groups. It takes
// them all, so that the time to wake does not depend on which were tried.
func (p *pass) watchReach(a *app) {
	for g := range a.groups.Values() {
		if g.spec.Near != nil {
			p.wait.wakeAt(p.reachOf(g, p.Now).widensAt)
			p.wait.onNodes = true
		}
	}
}

// nearConflict names why none of a group's near nodes can ever take it, or returns "".
func (s *ledger) nearConflict(g *group) string {
	near := g.spec.Near
	if near == nil {
		return ""
	}
	hosts, d := s.nearHosts(near), s.demandOf(g)
	places := strings.Join(near.Nodes, ", ")
	if places == "" {
		places = "rack " + strings.Join(near.Racks, ", ")
	}
	if len(hosts) == 0 {
		return fmt.Sprintf("near (%.200s) names no node of the mesh", places)
	}
	var lacking census
	for _, h := range hosts {
		o := h.firstObstacle(d, mastersOnly, wrongQueueLabels)
		if o == noObstacle {
			return ""
		}
		lacking.add(h.phrase(d, o))
	}
	return fmt.Sprintf("near (%.200s) conflicts with require: %s", places, lacking)
}

func (s ledger) Warnings(app string) (warnings []string) {
	a := s.app(app)
	if a == nil {
		return nil
	}
	for g := range a.groups.Values() {
		if conflict := s.nearConflict(g); conflict != "" && g.only != nil {
			warnings = append(warnings, fmt.Sprintf("%s: %s; it waits, since relax_after is never", g.name, conflict))
		} else if conflict != "" {
			warnings = append(warnings, fmt.Sprintf("%s: %s; near is relaxed at once", g.name, conflict))
		}
		if label := g.spec.SpreadBy; label != "" && s.hosts.Len() > 0 && !s.anyHostHas(label) {
			warnings = append(warnings, fmt.Sprintf("%s: no node has the label %s of spread_by", g.name, label))
		}
	}
	if s.lonely(a) && a.live > 0 && a.ended == 0 {
		warnings = append(warnings, "master: it is to be colocated, but no node has room for it and an executor")
	}
	return warnings
}

func (s *ledger) anyHostHas(label string) bool {
	for h := range s.hosts.Values() {
		if _, ok := h.Labels[label]; ok {
			return true
		}
	}
	return false
}
