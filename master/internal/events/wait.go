package events

import (
	"context"

	"orch/internal/rpc/wire"
	"orch/internal/salt/glob"
	"orch/master/internal/store"
	"orch/proto"
)

// Wait returns the events from the request's cursor on whose tags match, and waits a while if there are none.
// A tag that visible refuses is not matched at all, so not even the time of the answer tells of it.
func (f *Feed) Wait(ctx context.Context, request *proto.EventsRequest, visible func(tag string) bool) (*proto.EventsResponse, error) {
	patience, cancel := context.WithTimeout(ctx, wire.LongPoll)
	defer cancel()
	response, err := f.begin(ctx, request)
	for err == nil {
		var events []encoded
		var arrived <-chan struct{}
		if events, arrived, err = f.advance(ctx, response); err != nil {
			break
		}
		for _, event := range events {
			if visible(event.tag) && (request.Glob == "" || glob.Match(request.Glob, event.tag)) {
				data, err := event.value()
				if err != nil {
					return nil, err
				}
				response.Events = append(response.Events, &proto.Event{Sequence: event.sequence, Tag: event.tag, TimeMs: event.timeMs, Data: data})
			}
		}
		if len(response.Events) > 0 || response.Gap || request.Cursor == 0 || request.NoWait || patience.Err() != nil {
			return response, nil
		} else if !response.More {
			select {
			case <-arrived:
			case <-patience.Done():
			}
		}
	}
	return nil, err
}

// begin returns an answer with no events, and with the cursor that the request stands for.
func (f *Feed) begin(ctx context.Context, request *proto.EventsRequest) (*proto.EventsResponse, error) {
	end := f.recent.end()
	switch {
	case request.Cursor > end:
		// It is from before a restore, unless this master has been replaced and does not know yet.
		return &proto.EventsResponse{Cursor: end, Gap: true}, f.store.Update(func(*store.Tx) error { return nil })
	case request.Cursor > 0:
		return &proto.EventsResponse{Cursor: request.Cursor}, nil
	case request.SinceMs == 0:
		return &proto.EventsResponse{Cursor: end}, nil
	}
	response := &proto.EventsResponse{Cursor: f.since(request.SinceMs, end), More: true}
	for response.More {
		events, _, err := f.advance(ctx, response)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			if event.timeMs >= request.SinceMs {
				response.Cursor = event.sequence
				return response, nil
			}
			response.Gap = false // those that are gone are older still
		}
	}
	return response, nil
}

// advance moves the response's cursor past a page of events, and returns them.
func (f *Feed) advance(ctx context.Context, response *proto.EventsResponse) ([]encoded, <-chan struct{}, error) {
	events, end, arrived := f.recent.from(response.Cursor)
	if len(events) == 0 && response.Cursor < end {
		var err error
		// The log may have been cut just now, and then the next try reports the gap.
		if events, err = f.stored(ctx, response.Cursor, end); err != nil {
			return nil, nil, wire.Unavailable("%v", err)
		}
	}
	from, to := end, end
	if len(events) > 0 {
		from, to = events[0].sequence, events[len(events)-1].sequence+1
	}
	response.Gap, response.Cursor, response.More = response.Gap || from != response.Cursor, to, to < end
	return events, arrived, nil
}
