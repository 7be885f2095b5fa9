package gossip

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"covey/placement"
	"covey/transport/wire"
)

const (
	metaFormat = 1
	// Twice what the most labels of the greatest length take.
	maxRecordBytes = 256 << 10
)

// name is what memberlist calls a node: its id and its address. Memberlist
// ignores a known name at a new address until the old one is declared dead.
// This way a node that moved is simply new to it, and is heard at once.
type name struct {
	id      placement.NodeID // empty for a seed
	address string
}

func (n name) String() string { return string(n.id) + "@" + n.address }

func parseName(text string) (name, bool) {
	id, address, ok := strings.Cut(text, "@")
	return name{id: placement.NodeID(id), address: address}, ok
}

// digest names a record's JSON, as wire.NodeRecord.Digest does. It is taken
// over the bytes as sent, which a newer covey may have given more fields.
type digest [16]byte

func digestOf(record []byte) digest {
	sum := sha256.Sum256(record)
	return digest(sum[:len(digest{})])
}

// meta is a node's memberlist metadata: a header, then the record if it fits.
type meta struct {
	header
	record []byte
}

type header struct {
	Format uint8
	// Boot is when the agent started, in Unix nanoseconds. Of two addresses that both seem alive, the later boot is right.
	Boot int64
	// Revision orders the changes within one boot.
	Revision uint32
	Leads    wire.Term
	Digest   digest
}

func newMeta(record []byte, boot time.Time) *meta {
	m := &meta{header: header{Format: metaFormat, Boot: boot.UnixNano(), Digest: digestOf(record)}}
	if binary.Size(m.header)+len(record) <= memberlist.MetaMaxSize {
		m.record = record
	}
	return m
}

func (m meta) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, m.header) // every field has a fixed size
	return append(data, m.record...)
}

// decodeMeta returns a meta whose record points into data.
func decodeMeta(data []byte) (meta, error) {
	if len(data) > 0 && data[0] != metaFormat {
		return meta{}, fmt.Errorf("its gossip has format %d, and this covey knows only %d: upgrade this node", data[0], metaFormat)
	}
	var m meta
	size, err := binary.Decode(data, binary.BigEndian, &m.header)
	if err != nil {
		return meta{}, errors.New("its gossip is cut short")
	}
	m.record = data[size:]
	return m, nil
}

// decodeRecord returns the record, or nil if data is not the one with this digest.
func decodeRecord(data []byte, want digest) *wire.NodeRecord {
	if len(data) == 0 || len(data) > maxRecordBytes || digestOf(data) != want {
		return nil
	}
	var record wire.NodeRecord
	if json.Unmarshal(data, &record) != nil {
		return nil
	}
	return &record
}

// message goes straight from one node to another. Unknown kinds are ignored.
type message struct {
	kind kind
	from name
	body []byte
}

type kind byte

const (
	kindMeta   kind = 1 // the sender's meta, ahead of gossip
	kindWant   kind = 2 // asks for the receiver's record
	kindRecord kind = 3 // the sender's record
)

func (m message) encode() []byte {
	return fmt.Appendf(nil, "%c%s\n%s", m.kind, m.from, m.body)
}

func decodeMessage(data []byte) (message, bool) {
	head, body, ok := bytes.Cut(data, []byte("\n"))
	if !ok || len(head) == 0 {
		return message{}, false
	}
	from, ok := parseName(string(head[1:]))
	return message{kind: kind(head[0]), from: from, body: body}, ok
}
