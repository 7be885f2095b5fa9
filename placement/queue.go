package placement

import (
	"iter"
	"math"
	"slices"
	"strings"

	"covey/placement/tree"
)

// Queue binds the apps that name it.
type Queue struct {
	Name    string   `json:"name"`
	Require Selector `json:"require,omitempty"`
	// MaxMilliCores caps the cores of all its apps together. Zero means no cap.
	MaxMilliCores int64 `json:"max_milli_cores,omitzero"`
}

// defaultQueue always exists, and binds nothing until it is set.
const defaultQueue = "default"

// Validate checks the queue's name, selector and cap.
func (q Queue) Validate() error {
	if err := ValidateName("queue", q.Name); err != nil {
		return err
	}
	if err := q.Require.Validate(); err != nil {
		return invalid("queue %s: %v", q.Name, err)
	}
	if q.MaxMilliCores < 0 || q.MaxMilliCores > MaxMilliCores {
		return invalid("queue %s: max cores must be between 0 (no cap) and %d", q.Name, MaxMilliCores/Milli)
	}
	return nil
}

// queue is a Queue with its apps and what they hold.
type queue struct {
	Queue
	matcher matcher
	// usedCores counts copies on down nodes too, so that a node's return cannot break the cap.
	usedCores int64
	apps      tree.Map[string, string] // by turn
}

func (s *ledger) queue(name string) queue {
	q, _ := s.queues.Get(name)
	q.Name = name
	return q
}

func (q queue) coresLeft() int64 {
	if q.MaxMilliCores == 0 {
		return math.MaxInt64 / 2
	}
	return q.MaxMilliCores - q.usedCores
}

// queueAllows is the cores that the cap leaves a group, which may use those of its lost copies again.
func (s *ledger) queueAllows(g *group) int64 {
	return max(0, s.queue(g.queue).coresLeft()) + g.lostCores
}

func (q Queue) equal(other Queue) bool {
	return q.MaxMilliCores == other.MaxMilliCores && slices.Equal(q.Require, other.Require)
}

func (s ledger) Queues() iter.Seq[Queue] {
	all := []Queue{s.queue(defaultQueue).Queue}
	for q := range s.queues.Values() {
		if q.Name != defaultQueue {
			all = append(all, q.Queue)
		}
	}
	slices.SortFunc(all, func(a, b Queue) int { return strings.Compare(a.Name, b.Name) })
	return slices.Values(all)
}

func (s ledger) QueueMilliCores(name string) int64 { return s.queue(name).usedCores }

func (s *ledger) findQueue(name string) error {
	if _, ok := s.queues.Get(name); ok || name == defaultQueue {
		return nil
	}
	return notFound("queue", name, append(keysOf(s.queues), defaultQueue))
}

func (s ledger) PutQueue(q Queue) (ledger, error) {
	if err := q.Validate(); err != nil {
		return s, err
	}
	old := s.queue(q.Name)
	if s.findQueue(q.Name) == nil && old.equal(q) {
		return s, nil
	}
	e := s.edit()
	e.putQueue(q)
	if old.usedCores > 0 && !slices.Equal(old.Require, q.Require) {
		e.recheckAll()
	}
	return e.done(), nil
}

func (e *editor) putQueue(spec Queue) {
	q := e.queue(spec.Name)
	spec.Require = cloneList(spec.Require)
	q.Queue, q.matcher = spec, spec.Require.compile()
	e.queues = e.queues.SetIn(e.batch, q.Name, q)
}

func (s ledger) DeleteQueue(name string) (ledger, error) {
	if name == defaultQueue {
		return s.PutQueue(Queue{Name: name})
	}
	if err := s.findQueue(name); err != nil {
		return s, err
	}
	if users := s.queue(name).apps; users.Len() > 0 {
		_, first := users.At(0)
		return s, invalid("queue %s is used by app %s; delete its apps or move them to another queue first", name, first)
	}
	e := s.edit()
	e.queues = e.queues.DeleteIn(e.batch, name)
	return e.done(), nil
}

// enrol lists an app in its queue, or takes it off every list that goes by turn.
func (e *editor) enrol(a *app, add bool) {
	q := e.queue(a.Spec.Queue)
	q.apps = setOrDelete(e.batch, q.apps, a.turn, a.Spec.Name, add)
	e.queues = e.queues.SetIn(e.batch, q.Name, q)
	if !add {
		e.unsettled = e.unsettled.DeleteIn(e.batch, a.turn)
	}
}
