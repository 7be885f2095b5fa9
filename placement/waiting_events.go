package placement

// resume carries the room over to a new pass. It reports false if too much has
// changed for the seats to mean anything.
func (w *waitingRoom) resume(s ledger, c Conditions) bool {
	old := w.conditions
	if c.Now.Before(old.Now) || c.PausedVersion != old.PausedVersion || c.Hesitant != old.Hesitant || (c.Paused == nil) != (old.Paused == nil) {
		return false
	}
	for name := range s.queues.Diff(w.state.queues) {
		if !s.queue(name).equal(w.state.queue(name).Queue) {
			return false
		}
	}
	w.conditions = c
	w.advance(s, true)
	for name := range w.timers.Values() {
		if w.seated[name].until.After(c.Now) {
			break
		}
		w.call(name)
	}
	return true
}

// advance moves the room to a later State, and calls the apps that the
// difference concerns. Unless farReaching, one app has only taken free room.
func (w *waitingRoom) advance(s ledger, farReaching bool) {
	old := w.state
	w.state = s
	if !s.hosts.Same(old.hosts) || !s.apps.Same(old.apps) {
		w.callAll(w.onAnyChange)
	}
	if !farReaching {
		return
	}
	var opened []NodeID
	for name := range s.apps.Diff(old.apps) {
		w.call(name)
		// Whether a master's last companion may be preempted depends on the whole app.
		if a := s.app(name); a != nil && a.colocated() && a.masterRecord() != nil {
			opened = append(opened, a.masterRecord().Node)
		}
	}
	if len(w.seated) == 0 {
		return
	}
	for id := range s.hosts.Diff(old.hosts) {
		before, after := old.host(id), s.host(id)
		if before == nil || after == nil || before.Node != after.Node {
			w.callAll(w.onNodes)
			opened = append(opened, id)
		} else if after.lostTenant(before) {
			opened = append(opened, id)
		}
	}
	if len(opened) > 0 {
		w.callAll(w.onOpening)
		w.offer(opened, old)
	}
}

// offer starts a new round of calls in each line that the opened hosts, or a queue's fallen use, might serve.
func (w *waitingRoom) offer(opened []NodeID, old ledger) {
	for _, l := range w.lines {
		q := w.state.queue(l.demand.queue)
		// With preemption, even an exchange of one tenant for another can make room under the cap.
		relieved := q.MaxMilliCores > 0 && (q.usedCores < old.queue(q.Name).usedCores || w.state.outranksAny(l.demand.priority))
		known := len(l.offered)
		for _, id := range opened {
			if w.state.mightServe(id, l.demand) {
				l.offered = append(l.offered, id)
			}
		}
		if relieved || len(l.offered) > known {
			l.anywhere = l.anywhere || relieved
			l.round++
			w.callFrom(l, "")
		}
	}
}

// lostTenant reports whether anything that took room on before has left, or come under other rules.
func (h *host) lostTenant(before *host) bool {
	for key := range h.shares.Diff(before.shares) {
		was, existed := before.shares.Get(key)
		is, _ := h.shares.Get(key)
		if !existed {
			continue
		}
		if is.rules != was.rules {
			return true
		}
		for index := range is.members.Diff(was.members) {
			old, existed := was.members.Get(index)
			if now, _ := is.members.Get(index); existed && !old.takesRoomLike(now) {
				return true
			}
		}
	}
	return false
}
