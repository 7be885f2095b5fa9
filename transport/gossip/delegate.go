package gossip

import (
	"github.com/hashicorp/memberlist"
)

// delegate takes memberlist's calls. They come under its locks, so none blocks or calls back.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte { return d.meta.Load().encode() }

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	who, ok := parseName(node.Name)
	if !ok || who.id == "" {
		return
	}
	m, err := decodeMeta(node.Meta)
	if err != nil {
		d.config.Log.Warn("ignoring a peer", "address", who.address, "reason", err)
		return
	}
	d.table.alive(who, m)
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	if who, ok := parseName(node.Name); ok {
		d.table.dead(who)
	}
}

func (d delegate) NotifyMsg(data []byte) {
	msg, ok := decodeMessage(data)
	if !ok || msg.from.id == d.self.id {
		return
	}
	switch msg.kind {
	case kindMeta:
		if m, err := decodeMeta(msg.body); err == nil {
			d.table.revise(msg.from, m.header)
		}
		if !d.table.sees(msg.from) {
			offer(d.unmet, msg.from)
		}
	case kindRecord:
		d.table.learnRecord(msg.from.id, msg.body)
	case kindWant:
		offer(d.askers, msg.from)
	}
}

func offer(queue chan<- name, who name) {
	select {
	case queue <- who:
	default: // it will write again
	}
}

// LocalState hands a large record to whoever exchanges state with this node, its seed first of all.
func (d delegate) LocalState(bool) []byte {
	if len(d.meta.Load().record) > 0 {
		return nil
	}
	return message{kind: kindRecord, from: d.self, body: d.record}.encode()
}

func (d delegate) MergeRemoteState(data []byte, _ bool) { d.NotifyMsg(data) }

func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
