package placement

import (
	"reflect"
	"slices"
)

func (s ledger) PutNode(n Node) (ledger, error) {
	n = n.normal()
	if old := s.host(n.ID); old != nil && reflect.DeepEqual(*old.Node, n) {
		return s, nil
	}
	if err := s.checkNode(n); err != nil {
		return s, err
	}
	e := s.edit()
	e.putNode(n)
	return e.done(), nil
}

func (s *ledger) checkNode(n Node) error {
	if err := n.Validate(); err != nil {
		return err
	}
	if n.ID == "" {
		return invalid("node %s has no id", n.Name)
	}
	if other := s.hostNamed(n.Name); other != nil && other.ID != n.ID {
		return invalid("another node is already called %s", n.Name)
	}
	return nil
}

func (e *editor) putNode(n Node) {
	old, h := e.host(n.ID), host{}
	if old != nil {
		h = *old
		e.names = e.names.DeleteIn(e.batch, old.Name)
	}
	h.Node = &n
	e.names = e.names.SetIn(e.batch, n.Name, n.ID)
	e.putHost(old, &h)
	// A new deadline alone concerns the tenants' apps too, so they are rewritten for it.
	if old != nil && (old.Down != n.Down || !reflect.DeepEqual(old.Drain, n.Drain)) {
		for _, t := range slices.Collect(h.tenants()) {
			e.amend(t.record, func(r *record) { r.standing = standingOn(&n) })
		}
	}
	if n.Down {
		e.forgetStopping(n.ID)
	}
	e.recheck(n.ID)
}

func (s ledger) RemoveNode(id NodeID) (ledger, error) {
	h := s.host(id)
	if h == nil {
		return s, notFound("node", string(id), nil)
	}
	e := s.edit()
	e.misfitted = e.misfitted.DeleteIn(e.batch, id)
	for t := range h.tenants() {
		if t.runsOnce() {
			e.fail(t.record, "its node was removed")
		} else {
			e.swap(t.record, nil)
		}
	}
	e.forgetStopping(id)
	e.names = e.names.DeleteIn(e.batch, h.Name)
	e.putHost(e.host(id), nil)
	return e.done(), nil
}
