package gossip

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/memberlist"

	"covey/transport/wire"
)

var (
	me      = name{id: "me", address: "192.0.2.1:7700"}
	oldHome = name{id: "b", address: "192.0.2.2:7700"}
	newHome = name{id: "b", address: "192.0.2.3:7700"}
	small   = []byte(`{"name":"b"}`)
)

func booted(second int64) meta { return *newMeta(small, time.Unix(second, 0)) }

func TestAMovedNodeIsFollowedBeforeItsOldAddressDies(t *testing.T) {
	table := newTable(me, hclog.NewNullLogger())
	table.alive(newHome, booted(2))
	table.alive(oldHome, booted(1))
	if b, _ := table.member("b"); b.Address != newHome.address {
		t.Errorf("b is at %s", b.Address)
	}
	table.dead(oldHome)
	if b, _ := table.member("b"); !b.Alive {
		t.Error("b died with its old address")
	}
}

func TestAMovedNodeIsFollowedThoughItsClockWentBack(t *testing.T) {
	table := newTable(me, hclog.NewNullLogger())
	table.alive(oldHome, booted(2))
	table.alive(newHome, booted(1))
	table.dead(oldHome)
	if b, _ := table.member("b"); !b.Alive || b.Address != newHome.address {
		t.Errorf("b is %+v", b)
	}
}

func TestLateWordDoesNotUndoAClaim(t *testing.T) {
	table := newTable(me, hclog.NewNullLogger())
	before, claim := booted(1), booted(1)
	claim.Revision, claim.Leads = 1, wire.Term{Number: 3}
	table.alive(oldHome, before)
	table.revise(oldHome, claim.header)
	table.alive(oldHome, before)
	table.revise(oldHome, before.header)
	if leader, _ := table.leader(); leader.Leads != claim.Leads {
		t.Errorf("the leader is %+v", leader)
	}
}

func TestForgottenAndLongDeadNodesGo(t *testing.T) {
	table := newTable(me, hclog.NewNullLogger())
	table.alive(oldHome, booted(1))
	table.forget("b")
	if _, ok := table.member("b"); !ok {
		t.Error("a node that still gossips was dropped")
	}
	table.dead(oldHome)
	if _, ok := table.member("b"); ok {
		t.Error("a forgotten node outlived its death")
	}
	table.alive(oldHome, booted(2))
	table.dead(oldHome)
	table.expire(time.Now().Add(-time.Hour))
	if len(table.members()) != 1 {
		t.Error("a node that just died was dropped")
	}
	table.expire(time.Now().Add(time.Hour))
	if len(table.members()) != 0 {
		t.Error("a long-dead node was kept")
	}
}

func TestARecordFromANewerCoveyIsKept(t *testing.T) {
	newer := []byte(`{"name":"b","unheard_of":true}`)
	if record := decodeRecord(newer, digestOf(newer)); record == nil || record.Name != "b" {
		t.Errorf("got %+v", record)
	}
	if record := decodeRecord(newer, digestOf(small)); record != nil {
		t.Error("a record was taken under another's digest")
	}
	if _, err := decodeMeta([]byte{metaFormat + 1}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestMetadataNeverPassesMemberlistsLimit(t *testing.T) {
	for size := range 2 * memberlist.MetaMaxSize {
		if got := len(newMeta(make([]byte, size), time.Now()).encode()); got > memberlist.MetaMaxSize {
			t.Fatalf("a record of %d bytes makes %d bytes of metadata", size, got)
		}
	}
}

// FuzzRecords plays a peer that says anything at all, as metadata and then as a message.
func FuzzRecords(f *testing.F) {
	large, _ := json.Marshal(wire.NodeRecord{Name: strings.Repeat("b", 600)})
	f.Add(oldHome.String(), booted(1).encode(), message{kind: kindMeta, from: oldHome, body: booted(1).encode()}.encode())
	f.Add(oldHome.String(), newMeta(large, time.Now()).encode(), message{kind: kindRecord, from: oldHome, body: large}.encode())
	f.Add("me@elsewhere", booted(9).encode(), message{kind: kindWant, from: oldHome}.encode())
	f.Fuzz(func(t *testing.T, node string, metadata, msg []byte) {
		log := hclog.NewNullLogger()
		d := delegate{&Gossip{config: Config{Log: log}, self: me, table: newTable(me, log)}}
		d.table.alive(me, booted(1))
		d.NotifyJoin(&memberlist.Node{Name: node, Meta: metadata})
		d.NotifyMsg(msg)
		if self, _ := d.Member(me.id); self.Address != me.address {
			t.Errorf("a peer moved this node to %q", self.Address)
		}
		d.NotifyLeave(&memberlist.Node{Name: node})
		if leader, ok := d.Leader(); ok && !leader.Alive {
			t.Errorf("a dead node leads: %+v", leader)
		}
		if m, err := decodeMeta(metadata); err == nil && !bytes.Equal(m.encode(), metadata) {
			t.Errorf("%x came back as %x", metadata, m.encode())
		}
	})
}
