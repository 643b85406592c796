package bus

import (
	"context"
	"net/netip"
	"time"

	"orch/internal/rpc/wire"
)

// Usher is a Service in a cluster, where the active master says who may come in.
type Usher interface {
	// Usher is asked about a peer that has proved its key, and may take seconds. An error is a refusal, unless it wraps
	// wire.ErrUnavailable. seated is then given the peer's link, or nil if the bus has turned it away itself.
	Usher(ctx context.Context, peer wire.Peer, key string, origin netip.Prefix) (seated func(*Link), err error)
}

// Far is the way to a peer on the bus of a master in a cluster. Its methods are those of Link.
type Far interface {
	Order(packet []byte)
	RoundTrip() time.Duration
	Silence() time.Duration
	Transferring() bool
	Moving() bool
}

// FarLink returns the link that stands for such a peer on the active master, until ctx ends.
func FarLink(ctx context.Context, peer wire.Peer, origin netip.Prefix, far Far) *Link {
	return &Link{Peer: peer, Origin: origin, ctx: ctx, far: far}
}

// IsFar reports whether it was made by FarLink.
func (l *Link) IsFar() bool { return l.far != nil }

// Moving reports whether a link has ended through no doing of its peer, which will dial another master.
func (l *Link) Moving() bool { return l.far != nil && l.far.Moving() }

// RoundTrip returns how long a small message and its answer take.
func (l *Link) RoundTrip() time.Duration {
	if l.far != nil {
		return l.far.RoundTrip()
	}
	return l.reach.RoundTrip()
}

// Silence returns how long it is since a byte came.
func (l *Link) Silence() time.Duration {
	if l.far != nil {
		return l.far.Silence()
	}
	return l.reach.Silence()
}

// Transferring reports whether the parts of something large were crossing the link when it was last heard.
func (l *Link) Transferring() bool {
	if l.far != nil {
		return l.far.Transferring()
	}
	return l.reach.Transferring()
}

// End closes the connections of a link of this master's own bus.
func (l *Link) End() {
	l.bus.mu.Lock()
	defer l.bus.mu.Unlock()
	l.bus.end(l)
}

// usher lets every peer on, unless the service is an Usher.
func (b *Bus) usher(peer wire.Peer, key string, client uint64, origin netip.Prefix) (joined func(), err error) {
	usher, is := b.service.(Usher)
	if !is {
		return func() {}, nil
	}
	seated, err := usher.Usher(b.ctx, peer, key, origin)
	return func() {
		b.mu.RLock()
		link := b.byClient[client]
		b.mu.RUnlock()
		if link != nil && link.Peer != peer {
			link = nil
		}
		seated(link)
	}, err
}
