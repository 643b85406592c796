// Package events keeps what has happened in the master, and tells whoever listens.
//
// An event is a record of the log with a mark on it. Those of a job are marks
// on the job's own records, so they take no commit and almost no room.
package events

import (
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/proto"
)

// Event is something that has happened. Nobody changes its data.
type Event struct {
	Tag  string
	Time time.Time
	Data *value.Dict
}

// Feed is a store.Part.
type Feed struct {
	store     *store.Store
	observers []func(*store.Tx, Event)
	recent    recent

	// The rest is guarded by the store's lock.
	spans    []*proto.EventIndex_Span // oldest first; the last is never dropped
	growth   uint64                   // of the store, when the last span's bytes were counted
	sent     map[string]uint64        // the key of each node's latest event
	restored bool                     // from a backup, and there has been no event since
}

// NewFeed returns an empty feed, for the store to load.
func NewFeed(st *store.Store) *Feed { return &Feed{store: st, sent: map[string]uint64{}} }

// Start follows the store's Load.
func (f *Feed) Start(tx *store.Tx) { f.recent.first, f.recent.next = f.next(tx), f.next(tx) }

// Observe has observer called inside the transaction of each event. It comes before the master serves.
func (f *Feed) Observe(observer func(*store.Tx, Event)) { f.observers = append(f.observers, observer) }

// Publish stores an event. Listeners hear of it only once tx is on disk.
func (f *Feed) Publish(tx *store.Tx, tag string, data *value.Dict) { f.publish(tx, "", 0, tag, data) }

// PublishFrom is Publish for a node. It ignores a repeat, which has the key of that node's last call.
func (f *Feed) PublishFrom(tx *store.Tx, node string, key uint64, events ...Event) {
	if key != 0 && f.sent[node] == key {
		return
	}
	for _, event := range events {
		f.publish(tx, node, key, event.Tag, event.Data)
	}
}

func (f *Feed) publish(tx *store.Tx, node string, key uint64, tag string, data *value.Dict) {
	// Data that nests too deeply is left out, so that it cannot stop the listeners.
	encoded, _ := wire.Marshal(data)
	record := &proto.Record{Kind: &proto.Record_Event{Event: &proto.StoredEvent{Tag: tag, Data: encoded, Node: node, Key: key}}}
	f.mark(tx, record, "")
	f.Tell(tx, Event{Tag: tag, Time: time.UnixMilli(record.Mark.TimeMs), Data: data})
}

// Record stores a new job, or a node's outcome of a job of function, as an event. The caller passes that to Tell.
func (f *Feed) Record(tx *store.Tx, record *proto.Record, function string) Event {
	f.mark(tx, record, function)
	tag, data := ofJob(record)
	return Event{Tag: tag, Time: time.UnixMilli(record.Mark.TimeMs), Data: data}
}

// Tell calls the observers.
func (f *Feed) Tell(tx *store.Tx, event Event) {
	for _, observer := range f.observers {
		observer(tx, event)
	}
}

func (f *Feed) mark(tx *store.Tx, record *proto.Record, function string) {
	now := time.Now()
	record.Mark = &proto.EventMark{Sequence: f.next(tx), TimeMs: now.UnixMilli(), Function: function}
	// Listeners may have had sequences that the backup does not know of.
	if f.restored {
		record.Mark.Sequence = max(f.next(tx), uint64(now.UnixMicro()))
	}
	tx.Record(record)
	tx.After(func() { f.recent.add(encode(record)) })
}

// encoded is an event as it is held. Decoded, a node's data can take twenty times its size.
type encoded struct {
	sequence uint64
	timeMs   int64
	tag      string
	data     []byte
}

// encode returns the event of a record that has a mark.
func encode(record *proto.Record) encoded {
	event := encoded{sequence: record.Mark.Sequence, timeMs: record.Mark.TimeMs}
	if stored := record.GetEvent(); stored != nil {
		event.tag, event.data = stored.Tag, stored.Data
		return event
	}
	tag, data := ofJob(record)
	event.tag = tag
	event.data, _ = wire.Marshal(data) // names and numbers cannot fail
	return event
}

func ofJob(record *proto.Record) (tag string, data *value.Dict) {
	if job := record.GetJob(); job != nil {
		return "salt/job/" + job.Id + "/new",
			value.NewDict("jid", job.Id, "fun", job.Function, "tgt", job.Target, "minions", value.ListOf(job.Nodes), "user", job.Operator)
	}
	id, outcome, retcode := record.GetJobOutcome().GetJob(), record.GetJobOutcome().GetOutcome(), 1
	if outcome.GetStatus() == proto.NodeStatus_NODE_STATUS_OK {
		retcode = 0
	}
	return "salt/job/" + id + "/ret/" + outcome.GetNode(), value.NewDict(
		"jid", id, "id", outcome.GetNode(), "fun", record.Mark.Function, "success", retcode == 0, "retcode", retcode, "status", outcome.GetStatus().Word())
}
