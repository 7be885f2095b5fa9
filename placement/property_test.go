package placement

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var histories = flag.Uint64("histories", 60, "how many random histories to check")

// rareHistories reach corners that the first hundreds do not: a master placed twice in
// one pass, a companion under a queue's cap, a minimum that fits only after room is
// taken, and timers of untried groups.
var rareHistories = []uint64{168, 2147, 809, 1144, 1261, 1372, 1494}

func TestRandomHistories(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playHistory(t, seed) })
	}
	for _, seed := range rareHistories {
		t.Run(fmt.Sprint("rare-", seed), func(t *testing.T) { playHistory(t, seed) })
	}
}

func playHistory(t *testing.T, seed uint64) {
	d, s := dice{rand.New(rand.NewPCG(seed, 0))}, newStory(t)
	s.edited(s.PutQueue(Queue{Name: "capped", MaxMilliCores: 10 * Milli}))
	for range 5 {
		s.put(d.node(d.nodeName()))
	}
	for round := range 50 {
		for range 1 + d.IntN(2) {
			d.event(s)
		}
		if d.oneIn(8) { // a dry run, or a commit that fails
			dry := *s
			d.event(&dry)
			s.planner.Plan(dry.ledger, dry.Conditions)
		}
		before := s.ledger
		s.plan()
		checks := []func(*story, ledger) string{checkResult, checkRules, checkNothingWaitsInVain, checkColocation}
		if round%5 == 0 {
			checks = append(checks, d.checkRestored, checkAnswers, checkRebalance)
		}
		for _, check := range checks {
			if fault := check(s, before); fault != "" {
				t.Fatalf("round %d: %s\nsteps: %v\nbefore: %s", round, fault, s.last.Steps, imageText(before))
			}
		}
	}
}

func imageText(s ledger) string {
	text, _ := json.Marshal(s.Export())
	return string(text)
}

// checkResult holds Plan to what its documentation promises.
func checkResult(s *story, before ledger) string {
	fresh := new(planner).Plan(before, s.Conditions)
	if !reflect.DeepEqual(fresh.Steps, s.last.Steps) || !fresh.WakeAt.Equal(s.last.WakeAt) {
		return fmt.Sprintf("a fresh planner gives %v and wakes at %v, not %v", fresh.Steps, fresh.WakeAt, s.last.WakeAt)
	}
	if !reflect.DeepEqual(s.last.Next.Export(), s.Export()) {
		return "Next is not what Commit gives"
	}
	if again := new(planner).Plan(s.ledger, s.Conditions); len(again.Steps) > 0 || !s.last.Unfinished && !again.WakeAt.Equal(s.last.WakeAt) {
		return fmt.Sprintf("a second pass gives %v and wakes at %v, not %v", again.Steps, again.WakeAt, s.last.WakeAt)
	}
	placed := map[ExecutorID]bool{}
	for _, c := range slices.Concat(s.last.Steps...) {
		if placed[c.ID] {
			return fmt.Sprint(c.ID, " is placed and changed again")
		}
		if placed[c.ID] = c.Op == OpPlace; placed[c.ID] && s.Paused != nil && s.Paused(c.Node) {
			return fmt.Sprint(c.ID, " goes to a paused node")
		}
		if c.Cause == CausePreempted && c.ID.IsMaster() {
			return "a master is preempted"
		}
	}
	return ""
}

func checkRules(s *story, before ledger) string {
	n := naiveOf(s.ledger)
	for _, node := range n.nodes {
		if rule := n.broken(node, n.on(node)); rule != "" && !node.Down {
			return fmt.Sprintf("%s is broken on %s", rule, node.Name)
		}
	}
	cores := map[string]int64{}
	for _, e := range n.copies {
		g, app := n.spec(e.ID), n.apps[e.ID.App]
		cores[app.Queue] += e.Size.MilliCores
		cores[e.ID.App+e.ID.Group] += e.Size.MilliCores
		counts := s.Counts(e.ID.App, e.ID.Group)
		if g.Count != All {
			counts.Desired = g.Count // total_cores is no excuse for starting below min_count
		}
		switch was := before.Counts(e.ID.App, e.ID.Group); {
		case e.ID.IsMaster():
		case g.TotalMilliCores > 0 && cores[e.ID.App+e.ID.Group] > g.TotalMilliCores:
			return fmt.Sprint(e.ID, " passes total_cores")
		case g.Count != All && countGroup(n.copies, e.ID)+counts.Done+counts.Failed > g.Count:
			return fmt.Sprint(e.ID, " passes count")
		case was.Placed+counts.Done+counts.Failed == 0 && counts.Placed > 0 && counts.Placed < min(g.MinCount, counts.Desired):
			return fmt.Sprint(e.ID, " started below min_count")
		}
	}
	if q := n.queues["capped"]; cores[q.Name] > max(q.MaxMilliCores, before.QueueMilliCores(q.Name)) {
		return "the queue passes its cap"
	}
	return ""
}

// checkNothingWaitsInVain looks, for each waiting group that no other rule may hold back, for a node that would do.
func checkNothingWaitsInVain(s *story, _ ledger) string {
	n := naiveOf(s.ledger)
	for name, app := range n.apps {
		if app.Queue == "capped" || app.Master != nil && (s.Counts(name, MasterGroup).Placed == 0 || app.Master.Placement == MasterColocate) {
			continue
		}
		for group, g := range app.Groups {
			counts := s.Counts(name, group)
			waits := counts.Placed+counts.Done+counts.Failed < g.Count || g.Count == All && counts.Done+counts.Failed == 0
			if !waits || g.Near != nil || g.MinCount > 0 || g.TotalMilliCores > 0 || g.AllCores || g.AllMemory || g.Ports != nil {
				continue
			}
			for _, node := range n.nodes {
				if node.Down || s.Paused != nil && s.Paused(node.ID) {
					continue
				}
				if _, fits := n.try(ExecutorID{App: name, Group: group}, node); fits && (g.Count != All || !drainCouldUse(s, n, node)) {
					return fmt.Sprintf("%s.%s waits, and fits on %s", name, group, node.Name)
				}
			}
		}
	}
	return ""
}

// drainCouldUse reports whether a copy that must leave a draining node, and needs a new place, fits on this one.
func drainCouldUse(s *story, n *naive, node Node) bool {
	return slices.ContainsFunc(n.copies, func(e Executor) bool {
		from, _ := s.Node(e.Node)
		g := n.spec(e.ID)
		if from.Drain == nil || from.Down || s.Template(e).Restart == RestartNever || g.Count == All && g.TotalMilliCores == 0 {
			return false
		}
		_, fits := n.try(e.ID, node)
		return fits
	})
}

// checkColocation lets a master be alone only where something other than the planner's choice parted them.
func checkColocation(s *story, before ledger) string {
	for a := range s.apps.Values() {
		was := before.app(a.Spec.Name)
		if !s.lonely(a) || a.live == 0 || a.ended > 0 || before.lonely(was) {
			continue
		}
		forced := slices.ContainsFunc(slices.Concat(s.last.Steps...), func(c Change) bool {
			return c.ID.App == a.Spec.Name && c.Op != OpPlace && (c.Cause == CauseMisfit || c.Cause == CauseDrain || c.Cause == CauseScaleIn && len(a.Spec.Groups) > 1)
		})
		if !forced {
			return "the master of " + a.Spec.Name + " is left alone"
		}
	}
	return ""
}

// checkRestored rebuilds every index from a shuffled image, and expects the same plan.
func (d dice) checkRestored(s *story, before ledger) string {
	var image Image
	if err := json.Unmarshal([]byte(imageText(before)), &image); err != nil {
		return err.Error()
	}
	d.Shuffle(len(image.Nodes), reflect.Swapper(image.Nodes))
	d.Shuffle(len(image.Apps), reflect.Swapper(image.Apps))
	restored, err := importImage(image)
	if err != nil || imageText(restored) != imageText(before) {
		return fmt.Sprintf("the image does not come back: %v", err)
	}
	if steps := new(planner).Plan(restored, s.Conditions).Steps; !reflect.DeepEqual(steps, s.last.Steps) {
		return fmt.Sprintf("the restored state gives %v", steps)
	}
	adopted := s.Adopt(restored, 0)
	if _, err := importImage(adopted.Export()); err != nil {
		return "after Adopt: " + err.Error()
	}
	slim, err := importImage(before.ExportForAdopt())
	for _, present := range []ledger{s.ledger, {}} {
		if err != nil || imageText(present.Adopt(slim, 0)) != imageText(present.Adopt(restored, 0)) {
			return fmt.Sprintf("ExportForAdopt leaves out what Adopt needs: %v", err)
		}
	}
	return ""
}

func checkAnswers(s *story, _ ledger) string {
	for a := range s.Apps() {
		explained, err := s.Explain(a.Spec.Name, s.Conditions)
		if err != nil {
			return err.Error()
		}
		for _, w := range explained.Waiting {
			if strings.Contains(w.Reason, "about to") || strings.Contains(w.Reason, "no nodes") && s.hosts.Len() > 0 || strings.Contains(w.Reason, "its 0 cores") {
				return fmt.Sprintf("%s.%s: %s", a.Spec.Name, w.Group, w.Reason)
			}
		}
	}
	for n := range s.Nodes() {
		if why := s.DrainBlocker(n.ID, s.Conditions); why != "" && n.Drain == nil {
			return n.Name + " is not draining, yet " + why
		}
	}
	return ""
}

func checkRebalance(s *story, _ ledger) string {
	steps, err := s.Rebalance("", 0, s.Conditions)
	if err != nil {
		return err.Error()
	}
	moves := slices.Concat(steps...)
	after := &story{TB: s.TB, Conditions: s.Conditions}
	if after.ledger, err = s.Commit(moves); err != nil {
		return err.Error()
	}
	moved := map[ExecutorID]bool{}
	for _, c := range moves {
		if old, _ := s.Executor(c.ID); moved[c.ID] || old.Node == c.Node {
			return fmt.Sprintf("rebalance moves %s needlessly: %v", c.ID, moves)
		}
		moved[c.ID] = true
	}
	return checkRules(after, s.ledger) + checkColocation(after, s.ledger)
}
