package events

import (
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

// The latest events are also held in memory, so that a listener that keeps up costs no reading.
const (
	held      = 1 << 14
	heldBytes = 16 << 20
)

const (
	pageSize  = 1000
	pageBytes = 4 << 20
)

// encoded is an event as it is held. Decoded, a node's data can take twenty times its size.
type encoded struct {
	sequence uint64
	timeMs   int64
	tag      string
	data     []byte
	// ending, if set, stands for the data.
	ending ending
}

// encode returns the event of a record that has a mark.
func encode(record *proto.Record) encoded {
	event := encoded{sequence: record.Mark.Sequence, timeMs: record.Mark.TimeMs}
	if stored := record.GetEvent(); stored != nil {
		event.tag, event.data = stored.Tag, stored.Data
		return event
	}
	made := ofJob(record)
	event.tag, event.ending = made.Tag, made.ending
	if made.data != nil {
		event.data, _ = wire.Marshal(made.data) // names cannot fail
	}
	return event
}

// value returns the event's data as a message.
func (e encoded) value() (*proto.Value, error) {
	if e.ending.job != "" {
		return wire.Encode(e.ending.data())
	}
	data := &proto.Value{}
	return data, protobuf.Unmarshal(e.data, data)
}

// recent is the latest events that are on disk.
type recent struct {
	mu      sync.Mutex
	ring    [held]encoded
	bytes   int    // of the data in ring
	first   uint64 // the sequence of the oldest event in ring
	next    uint64
	arrived chan struct{} // nil while nobody waits
}

func (r *recent) add(event encoded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Sequences jump only at the first event after a restore, when the ring is empty.
	if event.sequence != r.next {
		r.first, r.next = event.sequence, event.sequence
	}
	for r.bytes += len(event.data); r.next-r.first == held || r.bytes > heldBytes && r.first < r.next; r.first++ {
		r.bytes -= len(r.ring[r.first%held].data)
		r.ring[r.first%held] = encoded{}
	}
	r.ring[r.next%held] = event
	r.next++
	if r.arrived != nil {
		close(r.arrived)
		r.arrived = nil
	}
}

// from returns a page from cursor on, if that is held. end is the sequence of the next event, and arrived is closed when it comes.
func (r *recent) from(cursor uint64) (events []encoded, end uint64, arrived <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for size := 0; r.first <= cursor && cursor < r.next && len(events) < pageSize && size < pageBytes; cursor++ {
		events, size = append(events, r.ring[cursor%held]), size+len(r.ring[cursor%held].data)
	}
	if r.arrived == nil {
		r.arrived = make(chan struct{})
	}
	return events, r.next, r.arrived
}

func (r *recent) end() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.next
}
