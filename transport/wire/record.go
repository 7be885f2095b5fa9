package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"covey/placement"
)

// NodeRecord is what a node says of itself. Gossip spreads it, and the leader
// commits it once the node's own stream vouches for its digest.
type NodeRecord struct {
	Name        string              `json:"name"`
	Labels      map[string]string   `json:"labels,omitempty"`
	Capacity    placement.Resources `json:"capacity"`
	Head        bool                `json:"head,omitzero"`
	MastersOnly bool                `json:"masters_only,omitzero"`
	NeverVote   bool                `json:"never_vote,omitzero"`
	Version     string              `json:"version,omitempty"`
}

// Digest names the record's content.
func (r NodeRecord) Digest() string {
	encoded, _ := json.Marshal(r) // plain data always encodes
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// Peer is a node and where it was last reached.
type Peer struct {
	ID      placement.NodeID `json:"id"`
	Name    string           `json:"name,omitempty"`
	Address string           `json:"address"`
}

// Term orders leaders: raft's term within one generation of the mesh.
type Term struct {
	Generation uint64 `json:"generation"`
	Number     uint64 `json:"number"`
}

// After reports whether t is the later term.
func (t Term) After(other Term) bool {
	if t.Generation != other.Generation {
		return t.Generation > other.Generation
	}
	return t.Number > other.Number
}
