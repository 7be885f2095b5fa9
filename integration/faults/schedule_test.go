package faults_test

import (
	"fmt"
	"slices"
	"time"

	"covey/integration/internal/testmesh"
)

const (
	// Faults last from less than an election to well beyond the loss of a node and the end of its lease.
	shortestFault = 200 * time.Millisecond
	longestFault  = 7 * time.Second
	// longestLull is the most time from one fault's start to the next one's, if there is room for it.
	longestLull = 2500 * time.Millisecond
	// leaderShare of the faults are aimed at the leader. Others may hit it by chance.
	leaderShare = 0.3
)

// fault is one infliction of a kind.
type fault struct {
	kind         kind
	victims      victims
	onLeader     bool
	began, ended time.Time
	heal         func()
}

func (f fault) String() string {
	return fmt.Sprintf("%s to %s: %s on %s (second %s, leader %v)",
		clock(f.began), clock(f.ended), f.kind.name, f.victims.first.Name, f.victims.second.Name, f.onLeader)
}

// inflict starts this many faults, some of them overlapping, and returns once all are healed.
func (tr *trial) inflict(count int) {
	var active []fault // in the order in which they end
	healFirst := func() {
		f := active[0]
		active = active[1:]
		time.Sleep(time.Until(f.ended))
		f.heal()
		f.ended = time.Now()
		tr.report.faults = append(tr.report.faults, f)
	}
	for range count {
		f := fault{kind: tr.drawKind()}
		due := time.Now().Add(between(tr.random, 0, longestLull))
		for len(active) > 0 && (active[0].ended.Before(due) || len(active) == tr.plan.atOnce || f.kind.everywhere || active[0].kind.everywhere) {
			healFirst()
		}
		time.Sleep(time.Until(due))

		f.victims = tr.drawVictims(active)
		f.onLeader = f.kind.everywhere || f.victims.first.Name == *tr.leader.Load()
		length := between(tr.random, shortestFault, longestFault)
		if f.kind.everywhere {
			length /= 4 // nothing happens meanwhile
		}
		f.heal = f.kind.inflict(tr, f.victims)
		f.began = time.Now()
		f.ended = f.began.Add(length)
		active = append(active, f)
		slices.SortFunc(active, func(a, b fault) int { return a.ended.Compare(b.ended) })
	}
	for len(active) > 0 {
		healFirst()
	}
}

// drawKind deals from a shuffled deck, so that a short run meets every kind.
func (tr *trial) drawKind() kind {
	if len(tr.deck) == 0 {
		for _, i := range tr.random.Perm(len(tr.plan.kinds)) {
			tr.deck = append(tr.deck, tr.plan.kinds[i])
		}
	}
	drawn := tr.deck[0]
	tr.deck = tr.deck[1:]
	return drawn
}

func (tr *trial) drawVictims(active []fault) victims {
	var free []*testmesh.Agent
	for _, i := range tr.random.Perm(len(tr.mesh.Agents)) {
		if a := tr.mesh.Agents[i]; !slices.ContainsFunc(active, func(f fault) bool { return f.victims.first == a }) {
			free = append(free, a)
		}
	}
	leader := slices.IndexFunc(free, func(a *testmesh.Agent) bool { return a.Name == *tr.leader.Load() })
	if tr.random.Float64() < leaderShare && leader >= 0 {
		free[0], free[leader] = free[leader], free[0]
	}
	return victims{free[0], free[1]}
}
