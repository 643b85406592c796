package api

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/master/internal/bus/spool"
)

// What one node may send of its own accord, in bytes.
const (
	meterBurst     = 4 << 20
	meterPerSecond = 32 << 10
	smallestCharge = 256
	// An `orch-minion call` has the master walk its tree.
	callCharge = 8 << 10
)

// A node may keep the master busy for one part in workShare of the time. Calls quicker than freeWork do not count.
const (
	workShare = 20
	freeWork  = 100 * time.Millisecond
)

// How often keys may ask to enrol from one address, which a whole fleet may share.
const (
	enrolBurst     = 10_000
	enrolPerSecond = 200
	enrolOrigins   = 4096
)

func (a *API) meterOf(call bus.Call) *rate.Limiter {
	meter, known := a.meters.Load(call.Link.Peer.Name)
	if !known {
		meter, _ = a.meters.LoadOrStore(call.Link.Peer.Name, rate.NewLimiter(meterPerSecond, meterBurst))
	}
	return meter.(*rate.Limiter)
}

// metered paces a call that a node can repeat at will, and that costs the master
// by its size: in memory once decoded, in time under the store's lock, and in the log.
func (a *API) metered(unpaced route) route {
	return route{handle: func(ctx context.Context, call bus.Call) (protobuf.Message, error) {
		if len(call.Body) > meterBurst {
			return nil, fmt.Errorf("a call of %s may take %d MiB at most", call.Method, meterBurst>>20)
		}
		if err := a.charge(ctx, call, max(len(call.Body), smallestCharge)); err != nil {
			return nil, err
		}
		return unpaced.handle(ctx, call)
	}}
}

func (a *API) charge(ctx context.Context, call bus.Call, bytes int) error {
	meter := a.meterOf(call)
	if meter.Tokens() < float64(bytes) {
		spool.Release(ctx)
	}
	return meter.WaitN(ctx, max(bytes, 0))
}

// timed charges a node's meter for a call whose cost its size does not tell.
func (a *API) timed(untimed route) route {
	return route{handle: func(ctx context.Context, call bus.Call) (protobuf.Message, error) {
		began := time.Now()
		response, err := untimed.handle(ctx, call)
		if took := time.Since(began); took > freeWork {
			a.meterOf(call).ReserveN(time.Now(), min(int(took.Seconds()*workShare*meterPerSecond), meterBurst))
		}
		return response, err
	}}
}

// checkEnrolRate refuses at once, and the minion asks again later.
func (a *API) checkEnrolRate(origin netip.Prefix) error {
	a.enrolments.ContainsOrAdd(origin, rate.NewLimiter(enrolPerSecond, enrolBurst))
	if meter, found := a.enrolments.Get(origin); found && !meter.Allow() {
		return wire.Unavailable("more than %d keys a second ask to enrol from %s", enrolPerSecond, origin)
	}
	return nil
}
