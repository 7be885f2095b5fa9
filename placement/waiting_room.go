package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"covey/placement/internal/pqueue"
	"covey/placement/tree"
)

// waitingRoom knows, for one State, which unsettled apps are worth a try.
// Every other one is seated with the events that could help it.
type waitingRoom struct {
	state      ledger
	conditions Conditions

	calls  *pqueue.Queue[call]
	seated map[string]seat
	lines  map[lineKey]*line
	timers tree.Map[string, string] // app names by time
	// The apps seated under each broad kind of wait.
	onOpening, onNodes, onAnyChange map[string]bool
}

type seat struct {
	turn  string
	lines []*line
	until time.Time
}

// call asks for an app to be tried: on its own account, or as the next of a line.
type call struct {
	turn, app string
	line      *line
	round     int
}

// line holds the apps that wait for like room, so that when the room is gone
// again the rest of them cost nothing.
type line struct {
	key    lineKey
	demand *demand
	apps   tree.Map[string, string] // by turn
	// The current round of calls offers these hosts or, after the queue's use has fallen, any.
	round    int
	offered  []NodeID
	anywhere bool
}

// lineKey is what the demands of one line have in common.
type lineKey struct {
	queue, require, custom           string
	priority                         int
	master                           bool
	milliCores, memoryMiB, milliGPUs int64
}

func newWaitingRoom(s ledger, c Conditions) *waitingRoom {
	w := &waitingRoom{state: s, conditions: c, seated: map[string]seat{}, lines: map[lineKey]*line{},
		onOpening: map[string]bool{}, onNodes: map[string]bool{}, onAnyChange: map[string]bool{},
		calls: pqueue.New(func(a, b call) int { return strings.Compare(a.turn, b.turn) })}
	for name := range s.unsettled.Values() {
		w.call(name)
	}
	return w
}

// call queues an app for a try, unless it has settled.
func (w *waitingRoom) call(name string) {
	w.unseat(name)
	if a := w.state.app(name); a != nil {
		if _, unsettled := w.state.unsettled.Get(a.turn); unsettled {
			w.calls.Push(call{turn: a.turn, app: name})
		}
	}
}

func (w *waitingRoom) callAll(apps map[string]bool) {
	for name := range apps {
		w.call(name)
	}
}

// called returns the apps that are called on their own account, in turn.
func (w *waitingRoom) called() (names []string) {
	var calls []call
	for w.calls.Len() > 0 {
		calls = append(calls, w.calls.Pop())
	}
	for _, c := range calls {
		if w.calls.Push(c); c.line == nil {
			names = append(names, c.app)
		}
	}
	return slices.Compact(names)
}

// next returns the first app in turn that is worth a try.
func (w *waitingRoom) next() (name string, ok bool) {
	for w.calls.Len() > 0 {
		c := w.calls.Pop()
		if c.line == nil {
			// An app that is seated again has had its try since this call.
			if _, tried := w.seated[c.app]; !tried {
				return c.app, true
			}
		} else if c.round == c.line.round && w.stillOffers(c.line) {
			w.callFrom(c.line, c.turn+"\x00")
			if _, waits := c.line.apps.Get(c.turn); waits {
				w.unseat(c.app)
				return c.app, true
			}
		}
	}
	return "", false
}

// callFrom calls the first app of a line at or after a turn, or ends the round.
func (w *waitingRoom) callFrom(l *line, from string) {
	for turn, name := range l.apps.From(from) {
		w.calls.Push(call{turn, name, l, l.round})
		return
	}
	l.offered, l.anywhere = nil, false
}

func (w *waitingRoom) stillOffers(l *line) bool {
	for len(l.offered) > 0 && !w.state.mightServe(l.offered[0], l.demand) {
		l.offered = l.offered[1:]
	}
	capped := w.state.queue(l.demand.queue).coresLeft() < l.demand.size.MilliCores && !w.state.outranksAny(l.demand.priority)
	if capped {
		l.offered, l.anywhere = nil, false
	}
	return l.anywhere || len(l.offered) > 0
}

// mightServe errs towards yes.
func (s *ledger) mightServe(id NodeID, d *demand) bool {
	h := s.host(id)
	return h != nil && (h.hasRoom(d) || s.outranksAny(d.priority) && h.holdsBelow(d.priority)) && h.suits(d)
}

// seat records why an app for which nothing could be done waits.
func (w *waitingRoom) seat(name string, why wait) {
	a := w.state.app(name)
	if _, unsettled := w.state.unsettled.Get(a.turn); !unsettled {
		return
	}
	s := seat{turn: a.turn, until: why.until}
	for _, d := range why.demands {
		l := w.lineFor(d)
		l.apps, s.lines = l.apps.Set(a.turn, name), append(s.lines, l)
	}
	if !s.until.IsZero() {
		w.timers = w.timers.Set(timerKey(s.until, name), name)
	}
	enter := func(apps map[string]bool, when bool) {
		if when {
			apps[name] = true
		}
	}
	enter(w.onOpening, why.onOpening)
	enter(w.onNodes, why.onNodes)
	enter(w.onAnyChange, why.onAnyChange)
	w.seated[name] = s
}

func (w *waitingRoom) unseat(name string) {
	s, ok := w.seated[name]
	if !ok {
		return
	}
	for _, l := range s.lines {
		if l.apps = l.apps.Delete(s.turn); l.apps.Len() == 0 {
			delete(w.lines, l.key)
		}
	}
	if !s.until.IsZero() {
		w.timers = w.timers.Delete(timerKey(s.until, name))
	}
	delete(w.seated, name)
	delete(w.onOpening, name)
	delete(w.onNodes, name)
	delete(w.onAnyChange, name)
}

// lineFor keeps of a demand only what many apps can have in common.
func (w *waitingRoom) lineFor(d *demand) *line {
	key := lineKey{queue: d.queue, require: d.require.key(), priority: d.priority, master: d.master,
		milliCores: d.size.MilliCores, memoryMiB: d.size.MemoryMiB, milliGPUs: d.size.MilliGPUs}
	if len(d.size.Custom) > 0 {
		key.custom = fmt.Sprint(d.size.Custom)
	}
	if w.lines[key] == nil {
		common := &rules{terms: terms{queue: d.queue, priority: d.priority, master: d.master}, matcher: d.matcher}
		w.lines[key] = &line{key: key, demand: &demand{common, &revision{}, d.size, d.queueMatcher}}
	}
	return w.lines[key]
}

func timerKey(t time.Time, app string) string {
	return t.UTC().Format("2006-01-02T15:04:05.000000000") + app
}

func (w *waitingRoom) nextTimer() time.Time {
	for name := range w.timers.Values() {
		return w.seated[name].until
	}
	return time.Time{}
}
