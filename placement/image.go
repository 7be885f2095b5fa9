package placement

import (
	"cmp"
	"slices"
	"time"
)

// imageFormat is the version of Image that this build writes, and the newest that it reads.
const imageFormat = 1

// Image is a State as plain data, to be stored as JSON. Equal States have equal Images.
type Image struct {
	Format   int        `json:"format"`
	Version  uint64     `json:"version"`
	Epoch    uint64     `json:"epoch"`
	Arrivals uint64     `json:"arrivals"`
	Nodes    []Node     `json:"nodes,omitempty"`
	Queues   []Queue    `json:"queues,omitempty"`
	Apps     []appImage `json:"apps,omitempty"`
	Stopping []Stopping `json:"stopping,omitempty"`
	Shapes   []gpuShape `json:"shapes,omitempty"`
}

type appImage struct {
	App
	Arrival uint64       `json:"arrival"`
	Groups  []groupImage `json:"groups"`
}

// groupImage is one group, or the master, of an app.
type groupImage struct {
	Name     string `json:"name"`
	Revision uint64 `json:"revision"`
	// FileCount and FileTotalMilliCores are as last applied, before any scale.
	FileCount           int       `json:"file_count,omitzero"`
	FileTotalMilliCores int64     `json:"file_total_milli_cores,omitzero"`
	Since               time.Time `json:"since,omitzero"`
	// Older holds the earlier templates that copies were made from.
	Older  []revisionImage `json:"older,omitempty"`
	Copies []copyImage     `json:"copies,omitempty"`
}

// revisionImage is an earlier template of a group.
type revisionImage struct {
	Revision uint64   `json:"revision"`
	Template Template `json:"template"`
}

type copyImage struct {
	Executor
	NodeName string `json:"node_name,omitempty"`
	Outdated bool   `json:"outdated,omitzero"`
	Moved    bool   `json:"moved,omitzero"`
}

func (s ledger) Export() Image { return s.export(func(*record) bool { return true }) }

func (s ledger) ExportForAdopt() Image {
	image := s.export(func(r *record) bool { return r.Phase.Finished() || r.runsOnce() })
	image.Stopping = nil
	image.Nodes = slices.DeleteFunc(image.Nodes, func(n Node) bool {
		return !slices.ContainsFunc(slices.Collect(s.host(n.ID).tenants()), tenant.runsOnce)
	})
	return image
}

func (s ledger) export(keep func(*record) bool) Image {
	image := Image{Format: imageFormat, Version: s.version, Epoch: s.epoch, Arrivals: s.arrivals,
		Nodes: slices.Collect(s.Nodes()), Shapes: slices.Collect(s.shapes.Values())}
	for q := range s.queues.Values() {
		if q.Name != defaultQueue || !q.equal(Queue{}) {
			image.Queues = append(image.Queues, q.Queue)
		}
	}
	for a := range s.apps.Values() {
		out := appImage{App: a.App, Arrival: a.arrival}
		for g := range a.groups.Values() {
			out.Groups = append(out.Groups, g.export(keep))
		}
		image.Apps = append(image.Apps, out)
	}
	for copies := range s.stopping.Values() {
		image.Stopping = slices.AppendSeq(image.Stopping, copies.Values())
	}
	return image
}

func (g *group) export(keep func(*record) bool) groupImage {
	out := groupImage{Name: g.name, Revision: g.current.number, Since: g.since,
		FileCount: g.inFile.count, FileTotalMilliCores: g.inFile.totalMilliCores}
	seen := map[uint64]bool{g.current.number: true}
	for r := range g.records.Values() {
		if !keep(r) {
			continue
		}
		out.Copies = append(out.Copies, copyImage{r.Executor, r.nodeName, r.outdated, r.moved})
		if !seen[r.Revision] {
			seen[r.Revision] = true
			out.Older = append(out.Older, revisionImage{r.Revision, r.made.Template})
		}
	}
	slices.SortFunc(out.Older, func(a, b revisionImage) int { return cmp.Compare(a.Revision, b.Revision) })
	return out
}
