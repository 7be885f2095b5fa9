package doctor

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"covey/placement"
	"covey/transport/wire"
)

// patient is one node, and what was learnt of it.
type patient struct {
	wire.Peer
	// checkup is nil if the node could not be reached.
	checkup *Checkup
	// ahead is how far its clock is certainly ahead of the asker's; negative if behind.
	ahead time.Duration
}

// Examine asks each of the nodes, and returns what is wrong.
func (d Doctor) Examine(ctx context.Context, nodes []wire.Peer) wire.Diagnosis {
	view := d.Peers.View()
	patients := make([]patient, len(nodes))
	var group errgroup.Group
	group.SetLimit(parallelCheckups)
	for i, node := range nodes {
		patients[i].Peer = node
		group.Go(func() error {
			d.visit(ctx, &patients[i], Question{Node: node.ID, Probe: probesOf(i, nodes, view)}, d.goBetween(node.ID, nodes))
			return nil
		})
	}
	_ = group.Wait() // no visit fails
	return diagnose(d.Peers.Self.Name, patients, view)
}

func probesOf(i int, nodes []wire.Peer, view wire.View) (probes []placement.NodeID) {
	for _, server := range view.Servers {
		probes = append(probes, server.ID)
	}
	for step := 1; step <= min(neighbours, len(nodes)); step++ {
		probes = append(probes, nodes[(i+step)%len(nodes)].ID, nodes[(i-step+len(nodes))%len(nodes)].ID)
	}
	slices.Sort(probes)
	return slices.DeleteFunc(slices.Compact(probes), func(id placement.NodeID) bool { return id == nodes[i].ID })
}

// goBetween picks a third node, for when this one cannot reach the patient.
func (d Doctor) goBetween(patient placement.NodeID, nodes []wire.Peer) placement.NodeID {
	for _, node := range nodes {
		if node.ID != patient && node.ID != d.Peers.Self.ID && d.Peers.Alive(node.ID) {
			return node.ID
		}
	}
	return ""
}

func (d Doctor) visit(ctx context.Context, p *patient, question Question, goBetween placement.NodeID) {
	for _, via := range []placement.NodeID{p.ID, goBetween} {
		if via == "" {
			return
		}
		sent := time.Now()
		checkup, err := d.ask(ctx, via, question)
		if err != nil {
			continue
		}
		// On an exact clock, the checkup would lie between the question and its answer.
		p.checkup = &checkup
		p.ahead = max(0, time.Until(checkup.Ended)) + min(0, checkup.Began.Sub(sent))
		return
	}
}
