package placement

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// ScaleApp is one atomic change of an app's counts.
type ScaleApp struct {
	App string `json:"app"`
	// Counts goes by group; "" is the app's only group.
	Counts map[string]Count `json:"counts,omitempty"`
	// TotalMilliCores sets the cap of the app's only group, or of the one group in Counts.
	TotalMilliCores *int64 `json:"total_milli_cores,omitempty"`
	// Remove stops exactly these executors, and lowers their groups' counts.
	Remove []ExecutorID `json:"remove,omitempty"`
}

// Count is a number of executors or, if Relative, a change to it.
type Count struct {
	N        int  `json:"n"`
	Relative bool `json:"relative,omitzero"`
}

func (s ledger) Scale(request ScaleApp, now time.Time) (ledger, error) {
	if _, err := s.FindApp(request.App); err != nil {
		return s, err
	}
	a := s.app(request.App)
	sc := scaling{a, maps.Clone(a.Spec.Groups), map[string]bool{}}
	if err := sc.setCounts(request.Counts); err != nil {
		return s, err
	}
	if err := sc.setTotal(request.TotalMilliCores); err != nil {
		return s, err
	}
	leaving, err := sc.remove(request.Remove)
	if err != nil {
		return s, err
	}
	changed := sc.changed()
	if len(leaving)+len(changed) == 0 {
		return s, nil
	}
	e := s.edit()
	for _, r := range leaving {
		e.retire(r, nil)
	}
	e.recount(*e.app(request.App), sc.groups, changed, now)
	return e.done(), nil
}

// recount is setSpec for a spec in which only the numbers of the changed groups are new.
func (e *editor) recount(a app, groups map[string]GroupSpec, changed []string, now time.Time) {
	a.Spec.Groups = groups
	a.Version += uint64(one(len(changed) > 0))
	for _, name := range changed {
		old := a.group(name)
		g := *old
		g.spec = new(groups[name])
		e.noteRequest(old, &g, now)
		a.sumOut(old)
		a.sumIn(e.batch, &g)
	}
	e.putApp(&a)
}

// scaling works out an app's groups after a ScaleApp.
type scaling struct {
	app     *app
	groups  map[string]GroupSpec
	counted map[string]bool
}

func (sc scaling) changed() (names []string) {
	for g := range sc.app.executorGroups() {
		if g.spec.asked() != sc.groups[g.name].asked() {
			names = append(names, g.name)
		}
	}
	return names
}

func (sc scaling) resolve(name string) (string, error) {
	if _, ok := sc.groups[name]; ok {
		return name, nil
	}
	switch names := sortedKeys(sc.groups); {
	case name == MasterGroup:
		return "", invalid("a master cannot be scaled; an app has at most one")
	case name != "":
		return "", notFound("group", name, names)
	case len(names) > 1:
		return "", invalid("app %s has several groups (%.200s); say which, as in %s=2", sc.app.Spec.Name, strings.Join(names, ", "), names[0])
	default:
		return names[0], nil
	}
}

func (sc scaling) setCounts(counts map[string]Count) error {
	for _, given := range sortedKeys(counts) {
		name, err := sc.resolve(given)
		if err != nil {
			return err
		}
		g, count := sc.groups[name], counts[given]
		base := g.Count * one(count.Relative)
		switch {
		case sc.counted[name]:
			return invalid("group %s is given two counts", name)
		case count.Relative && g.Count == All:
			return invalid("group %s has count: all, which takes no +N or -N; give a number", name)
		case count.N < -base && count.Relative:
			return invalid("group %s has a count of %d, so %d would go below zero", name, base, count.N)
		case count == Count{N: All} && g.Autoscale != nil:
			return invalid("group %s has autoscale, which sets its count; give a number, not all", name)
		case count.N < -base && count.N != All:
			return invalid("a count of %d is below zero", count.N)
		case count.N > MaxExecutorsPerGroup-base:
			return invalid("group %s would pass the limit of %d executors", name, MaxExecutorsPerGroup)
		}
		g.Count = base + count.N
		sc.groups[name], sc.counted[name] = g, true
	}
	return nil
}

func (sc scaling) setTotal(total *int64) error {
	if total == nil {
		return nil
	}
	name := ""
	if len(sc.counted) == 1 {
		name = sortedKeys(sc.counted)[0]
	}
	name, err := sc.resolve(name)
	if err != nil {
		return err
	}
	g := sc.groups[name]
	switch least := g.Size.MilliCores * int64(max(1, g.MinCount)); {
	case *total <= 0 || *total > MaxMilliCores:
		return invalid("total cores must be between 0.001 and %d; to stop every executor, scale to 0", MaxMilliCores/Milli)
	case *total < least:
		return invalid("a total of %s cores is less than the %s that group %s needs to start", milliText(*total), milliText(least), name)
	}
	g.TotalMilliCores = *total
	sc.groups[name] = g
	return nil
}

func (sc scaling) remove(ids []ExecutorID) (leaving []*record, err error) {
	for _, id := range slices.Compact(slices.SortedFunc(slices.Values(ids), ExecutorID.Compare)) {
		held := sc.app.group(id.Group)
		switch {
		case id.App != sc.app.Spec.Name:
			return nil, invalid("%s is not an executor of app %s", quote(id.String()), sc.app.Spec.Name)
		case id.IsMaster():
			return nil, invalid("%s is a master, and cannot be removed by scaling", id)
		case held == nil || held.record(id.Index) == nil:
			return nil, notFound("executor", id.String(), sc.executorNames())
		case sc.counted[id.Group]:
			return nil, invalid("group %s is given both a count and executors to remove; removing lowers the count itself", id.Group)
		}
		g := sc.groups[id.Group]
		if g.Count == All {
			g.Count = held.records.Len()
		}
		g.Count = max(0, g.Count-1)
		sc.groups[id.Group] = g
		leaving = append(leaving, held.record(id.Index))
	}
	return leaving, nil
}

func (sc scaling) executorNames() (names []string) {
	for g := range sc.app.executorGroups() {
		for r := range g.records.Values() {
			names = append(names, r.ID.String())
		}
	}
	return names
}
