package fsm

import "covey/placement"

func init() {
	register[SetQueue]()
	register[DeleteQueue]()
}

// SetQueue creates or changes a queue. What is nil stays as it is.
type SetQueue struct {
	Name          string              `json:"name"`
	Require       *placement.Selector `json:"require,omitempty"`
	MaxMilliCores *int64              `json:"max_milli_cores,omitempty"`
}

// Kind names the command in the log.
func (SetQueue) Kind() string { return "set-queue" }

func (c SetQueue) apply(e *edit) (err error) {
	queue := placement.Queue{Name: c.Name}
	for existing := range e.Plan.Queues() {
		if existing.Name == c.Name {
			queue = existing
		}
	}
	if c.Require != nil {
		queue.Require = *c.Require
	}
	if c.MaxMilliCores != nil {
		queue.MaxMilliCores = *c.MaxMilliCores
	}
	before := e.Plan.Version()
	if e.Plan, err = e.Plan.PutQueue(queue); err == nil && e.Plan.Version() != before {
		e.record(Event{}, "set queue %s", c.Name)
	}
	return err
}

// DeleteQueue deletes a queue that no app uses.
type DeleteQueue struct {
	Name string `json:"name"`
}

// Kind names the command in the log.
func (DeleteQueue) Kind() string { return "delete-queue" }

func (c DeleteQueue) apply(e *edit) (err error) {
	e.record(Event{}, "deleted queue %s", c.Name)
	e.Plan, err = e.Plan.DeleteQueue(c.Name)
	return err
}
