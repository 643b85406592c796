package bus

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"orch/internal/rpc/wire"
)

// A large message counts as many, or a flood of them would never fill the queue.
const bytesPerTurn = 4 << 10

// allowance is what one peer may ask of one lane.
type allowance struct {
	workers   int // calls handled at once
	messages  int // waiting; one more and the peer is cut off
	bytes     int
	perSecond rate.Limit
	// What may be under way in parts, in each direction.
	transfers     int
	transferBytes int64
}

func allowanceOf(kind wire.Kind) allowance {
	switch kind {
	case wire.Node:
		return allowance{workers: 1, messages: 1024, bytes: 24 << 20, perSecond: 5000, transfers: 64, transferBytes: 2 * wire.MaxBody}
	case wire.Operator:
		// Each orchctl that waits for something holds a worker.
		return allowance{workers: 1024, messages: 4096, bytes: 256 << 20, perSecond: rate.Inf, transfers: 1024, transferBytes: 64 * wire.MaxBody}
	}
	return allowance{workers: 1, messages: 4, bytes: 64 << 10, perSecond: 2}
}

// Link is a peer for as long as it stays connected.
type Link struct {
	Peer wire.Peer
	// Origin is where its first connection came from.
	Origin netip.Prefix
	reach
	// far is set if it only stands for a link. Then it has no more than ctx of what follows.
	far Far

	bus       *Bus
	orders    string
	ctx       context.Context
	cancel    context.CancelFunc
	clients   map[uint64]bool // guarded by bus.mu
	allowance allowance
	pace      *rate.Limiter
	answers   transfers
	sentBytes atomic.Int64

	mu            sync.Mutex
	control, bulk queue
}

type queue struct {
	waiting []*nats.Msg
	bytes   int
	workers int
}

func newLink(bus *Bus, peer wire.Peer) *Link {
	link := &Link{Peer: peer, bus: bus, orders: peer.Orders(), clients: map[uint64]bool{}, allowance: allowanceOf(peer.Kind)}
	link.pace = rate.NewLimiter(link.allowance.perSecond, link.allowance.messages)
	link.answers.spool, link.answers.allowance = bus.Spool, link.allowance
	link.ctx, link.cancel = context.WithCancel(bus.ctx)
	context.AfterFunc(link.ctx, link.answers.dropAll)
	return link
}

// Alive reports whether the peer is still on this link. A nil Link is not alive.
func (l *Link) Alive() bool { return l != nil && l.ctx.Err() == nil }

// Ended is closed once the link is not alive.
func (l *Link) Ended() <-chan struct{} { return l.ctx.Done() }

// Order sends a node an encoded packet. It may be lost, so its sender repeats it.
func (l *Link) Order(packet []byte) {
	switch {
	case !l.Alive():
	case l.far != nil:
		l.far.Order(packet)
	default:
		_ = l.bus.lanes[wire.Control].Publish(l.orders, packet)
		l.sent(len(packet))
	}
}

// receive queues whatever may have to wait, so that no peer can hold up the lane.
func (b *Bus) receive(lane wire.Lane, message *nats.Msg) {
	peer, method, _ := wire.ParseUp(message.Subject)
	b.mu.RLock()
	link := b.links[peer]
	b.mu.RUnlock()
	switch {
	case link == nil:
	case method == wire.JobResult && link.takesAtOnce(lane, message):
		link.serve(lane, message)
	case !link.enqueue(lane, message):
		b.bar(link, "it sends faster than it may")
	}
}

// takesAtOnce reports whether a result may pass the queue. One that nobody waits for takes less time than a worker does to start.
func (l *Link) takesAtOnce(lane wire.Lane, message *nats.Msg) bool {
	if l.Peer.Kind != wire.Node || lane != wire.Control || message.Reply != "" || message.Size() >= bytesPerTurn {
		return false
	} else if _, waitsForAnother := l.bus.service.(Usher); waitsForAnother {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.control.workers == 0 && l.Alive() && l.pace.Allow()
}

func (l *Link) enqueue(lane wire.Lane, message *nats.Msg) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := &l.control
	if lane == wire.Bulk {
		q = &l.bulk
	}
	if len(q.waiting) >= l.allowance.messages || q.bytes+message.Size() > l.allowance.bytes {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, message), q.bytes+message.Size()
	if q.workers < l.allowance.workers {
		q.workers++
		go l.work(lane, q)
	}
	return true
}

func (l *Link) work(lane wire.Lane, q *queue) {
	for message := l.dequeue(q); message != nil; message = l.dequeue(q) {
		if l.pace.WaitN(l.ctx, min(1+message.Size()/bytesPerTurn, l.pace.Burst())) == nil {
			l.serve(lane, message)
		}
	}
}

func (l *Link) dequeue(q *queue) *nats.Msg {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(q.waiting) == 0 {
		q.waiting = nil
		q.workers--
		return nil
	}
	message := q.waiting[0]
	q.waiting[0] = nil
	q.waiting, q.bytes = q.waiting[1:], q.bytes-message.Size()
	return message
}
