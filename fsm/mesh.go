package fsm

import "time"

func init() {
	register[Found]()
	register[Regenerate]()
	register[SetLostAfter]()
	register[SettleLostAfter]()
}

const (
	// Below a second, an election alone would look like a lost node.
	minLostAfter = time.Second
	maxLostAfter = 24 * time.Hour
	// Each generation's epochs start above all that an earlier one can have
	// given out in entries that the survivor never saw.
	epochsPerGeneration = 1_000_000_000_000
)

// Found gives an empty state its mesh.
type Found struct {
	Mesh Mesh `json:"mesh"`
}

// Kind names the command in the log.
func (Found) Kind() string { return "found" }

func (c Found) apply(e *edit) error {
	if e.Mesh.ID != "" {
		return invalid("the mesh is already founded")
	}
	if err := checkLostAfter(c.Mesh.LostAfter); err != nil {
		return err
	}
	c.Mesh.KindsUsed = e.Mesh.KindsUsed
	e.Mesh = c.Mesh
	e.record(Event{}, "founded the mesh")
	return nil
}

// Regenerate begins a new generation, after a recovery from a lost quorum.
type Regenerate struct {
	Generation uint64 `json:"generation"`
}

// Kind names the command in the log.
func (Regenerate) Kind() string { return "recover" }

func (c Regenerate) apply(e *edit) error {
	if c.Generation <= e.Mesh.Generation {
		return nil
	}
	e.Mesh.Generation = c.Generation
	e.Plan = e.Plan.RaiseEpochs((c.Generation - 1) * epochsPerGeneration)
	e.record(Event{}, "recovered from a lost quorum; generation %d begins", c.Generation)
	return nil
}

// SetLostAfter changes how long a node may be silent before it is down.
type SetLostAfter struct {
	LostAfter time.Duration `json:"lost_after_ns"`
}

// Kind names the command in the log.
func (SetLostAfter) Kind() string { return "set-lost-after" }

func (c SetLostAfter) apply(e *edit) error {
	if err := checkLostAfter(c.LostAfter); err != nil || c.LostAfter == e.Mesh.LostAfter {
		return err
	}
	e.Mesh.FormerLostAfter = max(e.Mesh.FormerLostAfter, e.Mesh.LostAfter)
	if e.Mesh.FormerLostAfter <= c.LostAfter {
		e.Mesh.FormerLostAfter = 0
	}
	e.Mesh.LostAfter = c.LostAfter
	e.record(Event{}, "set lost-after to %s", c.LostAfter)
	return nil
}

// SettleLostAfter says that all leases given under an earlier, longer lost-after have run out.
type SettleLostAfter struct{}

// Kind names the command in the log.
func (SettleLostAfter) Kind() string { return "settle-lost-after" }

func (SettleLostAfter) apply(e *edit) error {
	e.Changed = e.Mesh.FormerLostAfter != 0
	e.Mesh.FormerLostAfter = 0
	return nil
}

func checkLostAfter(d time.Duration) error {
	if d < minLostAfter || d > maxLostAfter {
		return invalid("lost-after must be from %s to %s, not %s", minLostAfter, maxLostAfter, d)
	}
	return nil
}
