package placement

import (
	"reflect"
	"slices"
	"time"
)

// Applied says what ApplyApp did.
type Applied struct {
	Created bool `json:"created,omitzero"`
	// Changed means a new version of the app; it is set beside Created too.
	Changed bool `json:"changed,omitzero"`
	// Rerun means that the app had finished, and runs again.
	Rerun bool `json:"rerun,omitzero"`
	// KeptCounts holds, by group, the scaled counts that stay although the file says otherwise.
	KeptCounts map[string]int `json:"kept_counts,omitempty"`
	// KeptTotals holds the same for total cores, in thousandths.
	KeptTotals map[string]int64 `json:"kept_totals,omitempty"`
}

func (s ledger) ApplyApp(spec AppSpec, now time.Time) (ledger, Applied, error) {
	spec = spec.WithDefaults()
	if err := spec.checkFile(); err != nil {
		return s, Applied{}, err
	}
	if err := s.findQueue(spec.Queue); err != nil {
		return s, Applied{}, err
	}
	inFile := map[string]asked{}
	for name, g := range spec.Groups {
		inFile[name] = g.asked()
	}
	old := s.app(spec.Name)
	applied := Applied{Created: old == nil, Changed: true}
	if old != nil {
		fileChanged := keepScaled(&applied, old, spec)
		applied.Changed, applied.Rerun = !reflect.DeepEqual(old.Spec, spec), old.finished()
		if !applied.Changed && !applied.Rerun && !fileChanged {
			return s, applied, nil
		}
	}
	e := s.edit()
	if applied.Rerun {
		e.rerun(spec.Name, now)
	}
	e.setSpec(spec, inFile, now)
	if !applied.Changed && !applied.Rerun {
		return e.snapshot(), applied, nil // the file only caught up with a scale
	}
	return e.done(), applied, nil
}

func (g GroupSpec) asked() asked { return asked{g.Count, g.TotalMilliCores} }

// keepScaled writes into spec the scaled numbers that the file leaves alone.
func keepScaled(applied *Applied, old *app, spec AppSpec) (fileChanged bool) {
	counts, totals := map[string]int{}, map[string]int64{}
	for name, next := range spec.Groups {
		g := old.group(name)
		if g == nil {
			continue
		}
		fileChanged = fileChanged || next.asked() != g.inFile
		if next.Count == g.inFile.count && next.Count != g.spec.Count {
			next.Count, counts[name] = g.spec.Count, g.spec.Count
		}
		total := g.spec.TotalMilliCores
		holdsMinimum := total >= next.Size.MilliCores*int64(max(1, next.MinCount))
		if next.TotalMilliCores == g.inFile.totalMilliCores && next.TotalMilliCores != total && holdsMinimum {
			next.TotalMilliCores, totals[name] = total, total
		}
		spec.Groups[name] = next
	}
	applied.KeptCounts, applied.KeptTotals = cloneMap(counts), cloneMap(totals)
	return fileChanged
}

func (s ledger) ReplaceApp(spec AppSpec, now time.Time) (ledger, error) {
	spec = spec.WithDefaults()
	if err := spec.check(); err != nil {
		return s, err
	}
	if _, err := s.FindApp(spec.Name); err != nil {
		return s, err
	}
	if err := s.findQueue(spec.Queue); err != nil {
		return s, err
	}
	old := s.app(spec.Name)
	if reflect.DeepEqual(old.Spec, spec) {
		return s, nil
	}
	// Numbers that a rollback changes are not a scale: the next apply sets them again.
	inFile := map[string]asked{}
	for name, next := range spec.Groups {
		if g := old.group(name); g == nil || g.spec.asked() != next.asked() {
			inFile[name] = next.asked()
		}
	}
	e := s.edit()
	e.setSpec(spec, inFile, now)
	return e.done(), nil
}

func (s ledger) RestartApp(name string, now time.Time) (ledger, error) {
	if _, err := s.FindApp(name); err != nil {
		return s, err
	}
	e, a := s.edit(), s.app(name)
	if a.finished() {
		e.rerun(name, now)
	}
	for _, r := range e.recordsOf(name) {
		if !r.Phase.Finished() && !r.runsOnce() {
			e.amend(r, func(r *record) { r.outdated = true })
		}
	}
	return e.done(), nil
}

func (s ledger) DeleteApp(name string) (ledger, error) {
	if _, err := s.FindApp(name); err != nil {
		return s, err
	}
	e := s.edit()
	for _, r := range e.recordsOf(name) {
		e.retire(r, nil)
	}
	e.enrol(e.app(name), false)
	e.apps = e.apps.DeleteIn(e.batch, name)
	return e.done(), nil
}

func (s *ledger) recordsOf(app string) (records []*record) {
	for g := range s.app(app).groups.Values() {
		records = slices.AppendSeq(records, g.records.Values())
	}
	return records
}

// rerun forgets a finished app's executors, and sends it to the back of the line.
func (e *editor) rerun(name string, now time.Time) {
	for _, r := range e.recordsOf(name) {
		e.retire(r, nil)
	}
	a := *e.app(name)
	e.enrol(&a, false)
	e.arrivals++
	a.arrival, a.turn = e.arrivals, turnOf(a.Spec.Priority, e.arrivals)
	for _, old := range slices.Collect(a.groups.Values()) {
		g := *old
		g.since = now.UTC()
		a.groups = a.groups.SetIn(e.batch, g.name, &g)
	}
	e.enrol(&a, true)
	e.putApp(&a)
}
