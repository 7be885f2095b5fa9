package fsm

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"covey/placement"
	"covey/placement/tree"
)

const (
	// snapshotFormat is the version of snapshots: gzip around two JSON documents, header and image.
	snapshotFormat = 1
	// Ten times the largest mesh that was measured; beyond it lies only a damaged or hostile file.
	maxSnapshotBytes = 1 << 30
)

type header struct {
	Format int `json:"covey_snapshot"`
	// Kinds are the commands that made the state. A build that lacks one would drop what it wrote.
	Kinds []string `json:"kinds"`
}

// image is a State as plain data, in canonical order.
type image struct {
	Index    uint64                `json:"index"`
	Mesh     Mesh                  `json:"mesh"`
	Plan     placement.Image       `json:"plan"`
	Pools    Pools                 `json:"pools"`
	Members  []Member              `json:"members"`
	Removed  []placement.NodeID    `json:"removed"`
	Tokens   []Token               `json:"tokens"`
	History  map[string][]Revision `json:"history"`
	Events   []Event               `json:"events"`
	Receipts receiptsImage         `json:"receipts"`
}

// WriteSnapshot writes the whole state. Equal states give equal bytes.
func (s State) WriteSnapshot(w io.Writer) error {
	data := image{
		Index: s.Index, Mesh: s.Mesh, Plan: s.Plan.Export(), Pools: s.Pools,
		Members: slices.Collect(s.Members()), Tokens: slices.Collect(s.Tokens()),
		History: maps.Collect(s.history.All()), Events: slices.Collect(s.Events(0)), Receipts: s.receipts.export(),
	}
	for id := range s.removed.All() {
		data.Removed = append(data.Removed, id)
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // only a wrong level fails
	encoder := json.NewEncoder(zipped)
	if err := encoder.Encode(header{Format: snapshotFormat, Kinds: s.Mesh.KindsUsed}); err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	if err := encoder.Encode(data); err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	return zipped.Close()
}

// ReadSnapshot reads and checks what WriteSnapshot wrote, in this or any earlier release.
func ReadSnapshot(r io.Reader) (State, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return State{}, invalid("not a covey snapshot: %v", err)
	}
	decoder := json.NewDecoder(io.LimitReader(zipped, maxSnapshotBytes))
	var head header
	if err := decoder.Decode(&head); err != nil || head.Format < 1 {
		return State{}, invalid("not a covey snapshot")
	}
	if head.Format > snapshotFormat {
		return State{}, fmt.Errorf("snapshot of format %d, %w (this one knows %d)", head.Format, ErrNewerFormat, snapshotFormat)
	}
	for _, kind := range head.Kinds {
		if commands[kind] == nil {
			return State{}, fmt.Errorf("snapshot that used command %q, %w", kind, ErrNewerFormat)
		}
	}
	var data image
	if err := decoder.Decode(&data); err != nil {
		return State{}, invalid("damaged snapshot: %v", err)
	}
	// Reading to the end is what makes gzip check its checksum.
	if _, err := decoder.Token(); err != io.EOF {
		return State{}, invalid("damaged snapshot: it does not end where it should (%v)", err)
	}
	return data.restore()
}

func (i image) restore() (State, error) {
	plan, err := placement.Import(i.Plan)
	if err != nil {
		return State{}, invalid("damaged snapshot: %v", err)
	}
	s := State{Index: i.Index, Mesh: i.Mesh, Plan: plan, Pools: i.Pools, receipts: i.Receipts.restore()}
	batch := new(tree.Batch)
	for _, member := range i.Members {
		s.members = s.members.SetIn(batch, member.Node.ID, &member)
		s.names = s.names.SetIn(batch, member.Node.Name, member.Node.ID)
	}
	for _, id := range i.Removed {
		s.removed = s.removed.SetIn(batch, id, struct{}{})
	}
	for _, token := range i.Tokens {
		s.tokens = s.tokens.SetIn(batch, token.ID, token)
	}
	for _, app := range slices.Sorted(maps.Keys(i.History)) {
		s.history = s.history.SetIn(batch, app, i.History[app])
	}
	for _, event := range i.Events {
		s.events = s.events.SetIn(batch, event.Sequence, &event)
	}
	for node := range plan.Nodes() {
		if _, ok := s.Member(node.ID); !ok {
			return State{}, invalid("damaged snapshot: node %s is in the plan but not on the roll", node.Name)
		}
	}
	return s, nil
}
