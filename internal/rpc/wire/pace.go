package wire

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	smallestPart = 2 << 10
	// Nothing is known of a link at first, and this much takes 2 s at 64 kbit/s.
	firstWindow = 16 << 10
	firstPart   = 4 << 10
	// A near link needs no more to be kept busy, however fast it is, and the master holds it for each node.
	nearWindow    = 2 * PartSize
	largestWindow = 8 << 20
	// A shaper may let a burst through at any speed, so a window is at most this many times what has arrived.
	windowGrowth = 16
	// queueTime is how long a transfer may hold up other messages, beyond a share of the round trip.
	queueTime = 250 * time.Millisecond
	// A link may have changed when it has carried no part for this long, and a few round trips.
	forgetAfter = 2 * time.Second
	// How much of its weight a measurement keeps at each later one.
	decay = 7.0 / 8
)

// pacer keeps enough parts on their way to fill the link, and so few that nothing waits long behind them.
// All the transfers of a connection share it.
type pacer struct {
	mu        sync.Mutex
	roundTrip time.Duration // of a small message, with nothing ahead of it
	up, down  flow
}

// flow is one direction of a link.
type flow struct {
	turn chan struct{} // held by the transfer that is next
	room chan struct{} // signalled when a part has arrived

	inFlight    int64
	granted     int64 // the window that the master allows, or 0
	lastArrival time.Time
	gauge
}

// gauge is what has been measured of a flow since it was last idle.
type gauge struct {
	parts, arrived int64
	// How long the link was busy for how many bytes, with the latest weighing most.
	bytes, seconds float64
	// ceiling limits the window once parts have waited in a queue, and is 0 until then. On a link that
	// others share, a burst passes at the whole link's rate, so only the wait shows what is this flow's share.
	ceiling float64
}

// parcel is a part that is on its way.
type parcel struct {
	size int64
	load int64 // of its flow when it was sent, with itself
	sent time.Time
}

func newPacer(roundTrip time.Duration) *pacer {
	newFlow := func() flow { return flow{turn: make(chan struct{}, 1), room: make(chan struct{}, 1)} }
	return &pacer{roundTrip: roundTrip, up: newFlow(), down: newFlow()}
}

func (p *pacer) slack() time.Duration { return queueTime + p.roundTrip/8 }

// sizes returns how large a part should be, and how much may be on its way. It is called with p.mu held.
func (p *pacer) sizes(f *flow) (part, window int64) {
	if f.inFlight == 0 && time.Since(f.lastArrival) > forgetAfter+4*p.roundTrip {
		f.gauge = gauge{}
	}
	first := firstWindow * (1 + p.roundTrip.Seconds())
	// Only the gap between two parts shows the rate for sure.
	if f.parts < 2 {
		return firstPart, int64(first)
	}
	rate := f.bytes / max(f.seconds, 1e-6)
	window = int64(min(
		rate*(p.roundTrip+p.slack()).Seconds(),
		nearWindow+2*rate*p.roundTrip.Seconds(),
		first+windowGrowth*float64(f.arrived),
		cmp.Or(f.ceiling, largestWindow),
		float64(cmp.Or(f.granted, largestWindow)),
		largestWindow,
	))
	part = max(min(int64(rate*p.slack().Seconds()/2), window/2, largestPart), smallestPart)
	return part, max(window, 2*smallestPart)
}

// grant takes in the window that a receipt allows.
func (p *pacer) grant(window int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.up.granted = window
}

// window returns how much of a flow may be on its way.
func (p *pacer) window(f *flow) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, window := p.sizes(f)
	return window
}

// admit waits until a part may go. arrive must follow.
func (p *pacer) admit(ctx context.Context, f *flow, most int64) (parcel, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return parcel{}, context.Cause(ctx)
	}
	for {
		if next := p.take(f, most); next.size > 0 {
			return next, nil
		}
		select {
		case <-f.room:
		case <-ctx.Done():
			return parcel{}, context.Cause(ctx)
		}
	}
}

func (p *pacer) take(f *flow, most int64) parcel {
	p.mu.Lock()
	defer p.mu.Unlock()
	part, window := p.sizes(f)
	if f.inFlight >= window {
		return parcel{}
	}
	f.inFlight += min(part, most)
	return parcel{size: min(part, most), load: f.inFlight, sent: time.Now()}
}

// arrive notes the answer to a part. It is not telling if the master had work to do for it.
func (p *pacer) arrive(f *flow, part parcel, telling bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	took := now.Sub(part.sent)
	p.roundTrip = min(p.roundTrip, took)
	if telling {
		// The link was busy with it since it could have arrived, or else since the part ahead of it did.
		busy := min(took-p.roundTrip, now.Sub(f.lastArrival))
		f.bytes = f.bytes*decay + float64(part.size)
		f.seconds = f.seconds*decay + busy.Seconds()
		f.parts++
		f.arrived += part.size
		f.moveCeiling(part, (p.roundTrip+p.slack()).Seconds()/took.Seconds())
	}
	f.inFlight -= part.size
	f.lastArrival = now
	select {
	case f.room <- struct{}{}:
	default:
	}
}

// moveCeiling takes in a part that was allowed headroom times as long as it took.
func (g *gauge) moveCeiling(part parcel, headroom float64) {
	if headroom < 1 {
		g.ceiling = max(float64(part.load)*headroom, smallestPart)
	} else if g.ceiling > 0 {
		// Over a round trip the second term gives each flow as much, which evens out their shares.
		g.ceiling += float64(part.size) * (2*(headroom-1) + smallestPart/g.ceiling)
	}
}

// queued returns how much a ping would have ahead of it.
func (p *pacer) queued() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.up.inFlight + p.down.inFlight
}

// pinged takes the time of a ping that had so many bytes ahead of it, and returns the round trip.
func (p *pacer) pinged(took time.Duration, queued int64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The transfers' own queue must not count as distance, or it would grow for ever.
	rerouted := queued <= 3*smallestPart && took > 2*(p.roundTrip+p.slack())
	if queued == 0 || rerouted || took < p.roundTrip {
		p.roundTrip = took
	}
	return p.roundTrip
}
