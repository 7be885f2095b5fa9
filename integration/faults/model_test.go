package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// counter is an app as its clients see it.
type counter struct {
	count   int
	version uint64
}

type verb string

const (
	read         verb = "read"
	set          verb = "set"
	add          verb = "add"
	setIfVersion verb = "set-if-version"
)

var verbs = []verb{read, set, add, setIfVersion}

// operation is one request, with all its attempts, and the answer that ended them.
type operation struct {
	app     string
	verb    verb
	amount  int
	version uint64 // for setIfVersion

	sent, answered time.Time
	through        []string
	conflict       bool
	// saw is the app in the answer. That of a write may show later writes as well.
	saw counter
}

func (op operation) String() string {
	return fmt.Sprintf("%s to %s through %v: %s %s %d (knowing version %d): conflict %v, saw %+v",
		clock(op.sent), clock(op.answered), op.through, op.app, op.verb, op.amount, op.version, op.conflict, op.saw)
}

// step is the whole specification: it says whether op may happen to c, and what c then is.
func step(c counter, op operation) (possible bool, next counter) {
	if op.verb == read {
		return op.saw == c, c
	}
	if stale := op.verb == setIfVersion && op.version != c.version; stale || op.conflict {
		return stale && op.conflict, c
	}
	next = counter{count: op.amount, version: c.version}
	if op.verb == add {
		next.count += c.count
	}
	if next.count != c.count {
		next.version++
	}
	return op.saw.version >= next.version, next
}

// linearize returns an error unless some order of one app's operations, true to their times, explains every answer.
func linearize(initial counter, history []operation) error {
	model := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) { return step(state.(counter), input.(operation)) },
	}
	var timed []porcupine.Operation
	for _, op := range history {
		call, answer := op.sent.Sub(history[0].sent).Nanoseconds(), op.answered.Sub(history[0].sent).Nanoseconds()
		timed = append(timed, porcupine.Operation{Input: op, Call: call, Return: answer})
		if op.verb != read && !op.conflict {
			op.verb = read // what a write's answer shows must have been true too
			timed = append(timed, porcupine.Operation{Input: op, Call: call, Return: answer})
		}
	}
	result, info := porcupine.CheckOperationsVerbose(model, timed, time.Minute)
	if result == porcupine.Ok {
		return nil
	}
	explained := map[int]bool{}
	if orders := info.PartialLinearizations()[0]; len(orders) > 0 {
		for _, i := range slices.MaxFunc(orders, func(a, b []int) int { return len(a) - len(b) }) {
			explained[i] = true
		}
	}
	var stuck time.Time
	for i, t := range timed {
		if op := t.Input.(operation); !explained[i] && (stuck.IsZero() || op.answered.Before(stuck)) {
			stuck = op.answered
		}
	}
	return fmt.Errorf("the check says %s, from %+v on; no order explains the answer at %s:\n%s", result, initial, clock(stuck), leadingUpTo(stuck, history))
}

func leadingUpTo(moment time.Time, history []operation) string {
	const shown = 8
	var lines []string
	for _, op := range history {
		if op.sent.Before(moment) {
			lines = append(lines, op.String())
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[max(0, len(lines)-shown):], "\n")
}

// checkHistory holds a round's operations against the model, and against the state in which the round ended.
func (tr *trial) checkHistory(history []operation, final map[string]counter) {
	tr.report.operations = append(tr.report.operations, history...)
	now := time.Now()
	for _, app := range scaledApps {
		own := slices.DeleteFunc(slices.Clone(history), func(op operation) bool { return op.app != app })
		if len(own) == 0 {
			tr.report.violate(heals, "no request about %s was answered in a whole round", app)
		}
		own = append(own, operation{app: app, verb: read, sent: now, answered: now.Add(1), saw: final[app]})
		if err := linearize(tr.counters[app], own); err != nil {
			tr.report.violate(linearizable, "%v", err)
		}
	}
	sum := tr.counters[ledgerApp].count
	for _, op := range history {
		if op.app == ledgerApp {
			sum += op.amount
		}
	}
	if got := final[ledgerApp].count; got < sum {
		tr.report.violate(nothingLost, "the acknowledged requests add up to %d, the ledger to %d", sum, got)
	} else if got > sum {
		tr.report.violate(appliedOnce, "the acknowledged requests add up to %d, the ledger to %d", sum, got)
	}
}

func TestModelTellsRightHistoriesFromWrong(t *testing.T) {
	at := func(sent, answered int64, op operation) operation {
		op.sent, op.answered = time.Unix(sent, 0), time.Unix(answered, 0)
		return op
	}
	plusOne := at(1, 4, operation{verb: add, amount: 1, saw: counter{3, 2}})
	guarded := func(amount int, conflict bool, saw counter) operation {
		return at(1, 4, operation{verb: setIfVersion, amount: amount, version: 1, conflict: conflict, saw: saw})
	}
	for _, c := range []struct {
		name    string
		right   bool
		history []operation
	}{
		{"an old value during a write", true, []operation{plusOne, at(2, 3, operation{verb: read, saw: counter{2, 1}})}},
		{"an old value after a write", false, []operation{plusOne, at(5, 6, operation{verb: read, saw: counter{2, 1}})}},
		{"a write applied twice", false, []operation{plusOne, at(5, 6, operation{verb: read, saw: counter{4, 3}})}},
		{"an answer from before its own write", false, []operation{at(1, 2, operation{verb: set, amount: 5, saw: counter{2, 1}})}},
		{"a scale to the same count", true, []operation{at(1, 2, operation{verb: set, amount: 2, saw: counter{2, 1}})}},
		{"one winner of a version", true, []operation{guarded(5, false, counter{5, 2}), guarded(6, true, counter{})}},
		{"two winners of a version", false, []operation{guarded(5, false, counter{5, 2}), guarded(6, false, counter{6, 3})}},
		{"a conflict without a cause", false, []operation{guarded(6, true, counter{})}},
	} {
		if err := linearize(counter{count: 2, version: 1}, c.history); (err == nil) != c.right {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
