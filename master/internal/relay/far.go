package relay

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/proto"
)

var errTurnedAway = errors.New("the peer is not let in")

func errEnded() error { return wire.Unavailable("the connection has ended") }

// far is a seat as the hub has it: a bus.Far.
type far struct {
	line   *line
	number uint64
	link   *bus.Link
	ctx    context.Context
	end    context.CancelCauseFunc
	// decided is closed once it has been let in, or has ended.
	decided chan struct{}

	// The hub's lock guards these.
	isIn     bool
	calledAt time.Time

	roundTrip, silence   atomic.Int64
	transferring, asking atomic.Bool
}

// add is called with h.mu held. The seat is listed before its key is checked, so CutOff cannot miss one that is being let in.
func (h *Hub) add(l *line, frame *proto.TrunkFrame) {
	var seat proto.Seat
	var origin netip.Prefix
	if protobuf.Unmarshal(frame.Body, &seat) != nil || origin.UnmarshalBinary(seat.Origin) != nil {
		l.end()
		return
	}
	peer := wire.ParsePeer(string(seat.Peer))
	f := &far{line: l, number: frame.Seat, decided: make(chan struct{}), calledAt: time.Now()}
	f.ctx, f.end = context.WithCancelCause(l.ctx)
	f.link = bus.FarLink(f.ctx, peer, origin, f)
	l.seats[f.number], h.byPeer[peer] = f, append(h.byPeer[peer], f)
	go func() {
		if frame.Kind == proto.TrunkFrame_JOIN {
			h.join(f, string(seat.Key), frame.Ask)
		} else if !h.letIn(f, false) || !h.service.Resume(f.link, seat.Standing) {
			f.end(nil)
		}
		close(f.decided)
		context.AfterFunc(f.ctx, func() { h.remove(f) })
	}()
}

func (h *Hub) join(f *far, key string, ask uint64) {
	peer := f.link.Peer
	var err error
	if h.service.Occupied(f.ctx, peer, key) || !h.service.Admit(peer, key) {
		err = errTurnedAway
	} else if !h.letIn(f, true) {
		err = errEnded()
	}
	if f.line.answer(f.ctx, ask, &proto.TrunkFrame{}, err); err != nil {
		f.end(nil)
	}
}

// letIn leaves a node or a stranger one link in the whole cluster. If it has one already, only a new connection replaces that.
func (h *Hub) letIn(f *far, isNew bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	peer := f.link.Peer
	if !f.link.Alive() {
		return false
	}
	for _, other := range h.byPeer[peer] {
		switch {
		case !other.isIn || !other.link.Alive() || peer.Kind == wire.Operator:
		case !isNew:
			return false
		case other.line.silent.Load() >= quietBeats:
			// That it did not answer says nothing of its minion, whose place is kept.
			other.end(errMoving)
		default:
			other.end(nil)
		}
	}
	if f.isIn = true; peer.Kind == wire.Node {
		f.line.nodes++
	}
	return true
}

func (h *Hub) remove(f *far) {
	peer := f.link.Peer
	h.mu.Lock()
	delete(f.line.seats, f.number)
	if h.byPeer[peer] = slices.DeleteFunc(h.byPeer[peer], func(other *far) bool { return other == f }); len(h.byPeer[peer]) == 0 {
		delete(h.byPeer, peer)
	}
	wasIn := f.isIn
	if wasIn && peer.Kind == wire.Node {
		f.line.nodes--
	}
	h.mu.Unlock()
	f.line.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_END, Seat: f.number})
	if wasIn {
		h.service.Left(f.link)
	}
}

func (f *far) hearCall(frame *proto.TrunkFrame) {
	f.calledAt = time.Now()
	f.silence.Store(0)
	if frame.Kind == proto.TrunkFrame_CALL {
		f.roundTrip.Store(frame.RoundTripNs)
	}
}

func (f *far) hearReach(frame *proto.TrunkFrame) {
	f.roundTrip.Store(frame.RoundTripNs)
	f.transferring.Store(frame.Transferring)
	f.silence.Store(frame.SilenceNs)
	f.asking.Store(false)
}

// Order implements bus.Far.
func (f *far) Order(packet []byte) {
	f.silence.Store(0)
	if len(packet) <= largestFrame {
		f.line.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_ORDER, Seat: f.number, Body: packet})
	}
}

// Silence implements bus.Far. It gives what the carrier has said since the last order or call, and asks it again.
// So a node is never taken for silent because its master is.
func (f *far) Silence() time.Duration {
	if !f.asking.Swap(true) {
		f.line.send(&proto.TrunkFrame{Kind: proto.TrunkFrame_REACH, Seat: f.number})
	}
	return time.Duration(f.silence.Load())
}

// RoundTrip implements bus.Far.
func (f *far) RoundTrip() time.Duration { return time.Duration(f.roundTrip.Load()) }

// Transferring implements bus.Far.
func (f *far) Transferring() bool { return f.transferring.Load() }

// Moving implements bus.Far.
func (f *far) Moving() bool { return errors.Is(context.Cause(f.ctx), errMoving) }
