// Package relay lets every master of a cluster carry peers, while the active one decides all that they ask.
//
// Each master has a [Carrier] behind its own bus, and the active one has a [Hub]. A trunk joins them over the
// masters' NATS routes. Only whole calls cross it, after the bus has paced and queued them.
package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// termSubject is where the active master says that it is, with the number of its term.
	termSubject  = "trunk.term"
	beatInterval = time.Second
	// Silence is counted in beats, so the time for which this master itself stood still is no part of it.
	quietBeats, deadBeats = 2, 8
	// So many bytes may be on their way, which keeps the route's queue short for the log.
	window = 4 << 20
	// A batch takes frames until it has this size. With one more it still fits a message of NATS.
	fullBatch, largestFrame = 256 << 10, 512 << 10
)

// errMoving ends a link whose node has not gone away, and will dial another master.
var errMoving = errors.New("its master no longer carries it")

func errNoActive() error { return wire.Unavailable("it has no way to an active master") }

// subjects returns those of a trunk's two directions.
func subjects(term uint64, id string) (up, down string) {
	prefix := fmt.Sprintf("trunk.%d.%s.", term, id)
	return prefix + "up", prefix + "down"
}

// trunk delivers frames in order and without loss, or else ends. NATS alone drops what meets a broken route.
type trunk struct {
	conn     *nats.Conn
	to, from string
	// handle gets each frame that is not the trunk's own. It must not block.
	handle func(*proto.TrunkFrame)
	ctx    context.Context
	cancel context.CancelCauseFunc
	wake   chan struct{}
	silent atomic.Int32 // beats since the last batch came

	mu             sync.Mutex
	queue          []*proto.TrunkFrame
	sent, received uint64 // batches
	// Of bytes: those written, and of them those that the other side has taken; those taken here, and of them those that it was told of.
	written, confirmed, taken, told uint64
	numbered                        uint64 // asks and large bodies
	awaited                         map[uint64]chan *proto.TrunkFrame
	large                           map[uint64]*largeBody
}

func newTrunk(ctx context.Context, conn *nats.Conn, to, from string) *trunk {
	t := &trunk{
		conn: conn, to: to, from: from, wake: make(chan struct{}, 1),
		awaited: map[uint64]chan *proto.TrunkFrame{}, large: map[uint64]*largeBody{},
	}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t
}

func (t *trunk) end() { t.cancel(errMoving) }

func (t *trunk) alive() bool { return t != nil && t.ctx.Err() == nil }

// run writes until the trunk ends, and then tells the other side with an empty message.
func (t *trunk) run() {
	beats := time.NewTicker(beatInterval)
	defer beats.Stop()
	for t.alive() {
		select {
		case <-t.ctx.Done():
		case <-t.wake:
			t.flush(false)
		case <-beats.C:
			if t.silent.Add(1) > deadBeats {
				t.end()
			}
			t.flush(true)
		}
	}
	_ = t.conn.Publish(t.to, nil) // or else it finds out by the silence
}

func (t *trunk) flush(beat bool) {
	for batch := t.nextBatch(beat); batch != nil && t.alive(); batch = t.nextBatch(false) {
		data, err := protobuf.Marshal(batch)
		if err == nil {
			t.mu.Lock()
			t.written += uint64(len(data))
			t.mu.Unlock()
			// If nobody is there, NATS itself answers with an empty message.
			err = t.conn.PublishRequest(t.to, t.from, data)
		}
		if err != nil {
			t.end()
		}
	}
}

// nextBatch returns nil if there is nothing to say, or no room for it.
func (t *trunk) nextBatch(beat bool) *proto.TrunkBatch {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := 0
	for size := 0; count < len(t.queue) && size < fullBatch && t.written-t.confirmed < window; count++ {
		size += protobuf.Size(t.queue[count])
	}
	if count == 0 && !beat && !t.owesReceipt() {
		return nil
	}
	t.sent++
	batch := &proto.TrunkBatch{Sequence: t.sent, Taken: t.taken, Frames: t.queue[:count]}
	t.told, t.queue = t.taken, t.queue[count:]
	if len(t.queue) == 0 {
		t.queue = nil
	}
	return batch
}

func (t *trunk) owesReceipt() bool { return t.taken-t.told > window/4 }

func (t *trunk) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// send queues a frame, which nobody changes afterwards. It never blocks.
func (t *trunk) send(frame *proto.TrunkFrame) {
	if !t.alive() {
		return
	}
	t.mu.Lock()
	t.queue = append(t.queue, frame)
	t.mu.Unlock()
	t.signal()
}

// receive is given the other side's messages, one at a time.
func (t *trunk) receive(message *nats.Msg) {
	var batch proto.TrunkBatch
	if protobuf.Unmarshal(message.Data, &batch) != nil || !t.account(&batch, len(message.Data)) {
		t.end()
	}
	for _, frame := range batch.Frames {
		switch {
		case !t.alive():
			return
		case frame.Kind == proto.TrunkFrame_ANSWER:
			t.deliver(frame)
		case frame.Kind == proto.TrunkFrame_PART:
			t.sendPart(frame)
		case frame.Kind == proto.TrunkFrame_TAKEN:
			t.dropLarge(frame.Large)
		default:
			t.handle(frame)
		}
	}
}

// account reports whether a batch is the next one.
func (t *trunk) account(batch *proto.TrunkBatch, size int) bool {
	t.silent.Store(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.received++
	t.confirmed, t.taken = batch.Taken, t.taken+uint64(size)
	if len(t.queue) > 0 || t.owesReceipt() {
		t.signal()
	}
	return batch.Sequence == t.received
}
