package function

import (
	"context"

	"orch/proto"
)

// An outbox is sent once it holds so many events, or bytes of their data.
const outboxEvents, outboxBytes = 128, 16 << 10

// Outbox gathers events that follow each other at once, so that they share a round trip and a sync. One goroutine uses it.
type Outbox struct {
	events []*proto.EventRequest
	bytes  int
	send   SendEvents
}

// SendEvents returns once the master has stored the events, in their order.
type SendEvents func(context.Context, []*proto.EventRequest) error

type outboxKey struct{}

// Gathering returns a context whose events go into the outbox. Whoever takes it must call [Outbox.Flush].
func (o *Outbox) Gathering(ctx context.Context) context.Context {
	return context.WithValue(ctx, outboxKey{}, o)
}

// Flush sends what has been gathered.
func (o *Outbox) Flush(ctx context.Context) error {
	events := o.events
	if o.events, o.bytes = nil, 0; len(events) == 0 {
		return nil
	}
	return o.send(ctx, events)
}

// Post sends an event, or leaves it in the outbox of ctx.
func Post(ctx context.Context, event *proto.EventRequest, send SendEvents) error {
	o, gathers := ctx.Value(outboxKey{}).(*Outbox)
	if !gathers {
		return send(ctx, []*proto.EventRequest{event})
	}
	o.events, o.bytes, o.send = append(o.events, event), o.bytes+len(event.Data), send
	if len(o.events) < outboxEvents && o.bytes < outboxBytes {
		return nil
	}
	return o.Flush(ctx)
}
