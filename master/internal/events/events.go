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

// Event is something that has happened.
type Event struct {
	Tag  string
	Time time.Time

	data   *value.Dict
	ending ending
}

// New returns an event for PublishFrom.
func New(tag string, data *value.Dict) Event { return Event{Tag: tag, data: data} }

// Data returns what the event says. Nobody changes it.
func (e Event) Data() *value.Dict {
	if e.ending.job != "" {
		return e.ending.data()
	}
	return e.data
}

// EndedJob returns the job whose outcome on a node the event is, or "".
func (e Event) EndedJob() string { return e.ending.job }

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
		f.publish(tx, node, key, event.Tag, event.data)
	}
}

func (f *Feed) publish(tx *store.Tx, node string, key uint64, tag string, data *value.Dict) {
	// Data that nests too deeply is left out, so that it cannot stop the listeners.
	encoded, _ := wire.Marshal(data)
	record := &proto.Record{Kind: &proto.Record_Event{Event: &proto.StoredEvent{Tag: tag, Data: encoded, Node: node, Key: key}}}
	f.mark(tx, record, "")
	f.Tell(tx, Event{Tag: tag, Time: time.UnixMilli(record.Mark.TimeMs), data: data})
}

// Record stores a new job, or a node's outcome of a job of function, as an event. The caller passes that to Tell.
func (f *Feed) Record(tx *store.Tx, record *proto.Record, function string) Event {
	f.mark(tx, record, function)
	return ofJob(record)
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
