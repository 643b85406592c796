package events

import (
	"context"
	"slices"
	"sort"

	"orch/master/internal/store"
	"orch/proto"
)

// A span is read whole, so it ends once it has passed one of these.
const (
	spanEvents = 1024
	spanFrames = 256
	spanBytes  = 4 << 20
)

const (
	// The latest events keep this much of the log. Older ones last for as long as jobs keep theirs.
	keptBytes = 32 << 20
	keptSpans = 1 << 14
)

// next returns the sequence after that of the last event.
func (f *Feed) next(*store.Tx) uint64 {
	if len(f.spans) == 0 {
		return 1
	}
	return f.spans[len(f.spans)-1].LastEvent + 1
}

// Apply implements store.Part.
func (f *Feed) Apply(tx *store.Tx, record *proto.Record, at store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_EventIndex:
		f.spans, f.growth = kind.EventIndex.Spans, f.store.Growth(tx)
		for node, key := range kind.EventIndex.Sent {
			f.sent[node] = key
		}
	case *proto.Record_Event:
		if kind.Event.Key != 0 {
			f.sent[kind.Event.Node] = kind.Event.Key
		}
	case *proto.Record_KeyDeleted:
		delete(f.sent, kind.KeyDeleted.Id)
	case *proto.Record_Restored:
		f.restored = true
	}
	if record.Mark != nil {
		f.index(tx, record.Mark, at.Sequence)
	}
}

func (f *Feed) index(tx *store.Tx, mark *proto.EventMark, commit uint64) {
	span := f.grow(tx)
	if span == nil || mark.Sequence != span.LastEvent+1 ||
		commit != span.LastCommit && (mark.Sequence-span.FirstEvent >= spanEvents || commit-span.FirstCommit >= spanFrames || span.Bytes >= spanBytes) {
		span = &proto.EventIndex_Span{FirstEvent: mark.Sequence, FirstCommit: commit}
		f.spans = append(f.spans, span)
	}
	span.LastEvent, span.LastCommit, span.LatestMs = mark.Sequence, commit, max(span.LatestMs, mark.TimeMs)
	f.restored = false
}

// grow counts the log's growth towards the last span, and returns that or nil.
func (f *Feed) grow(tx *store.Tx) (last *proto.EventIndex_Span) {
	if len(f.spans) > 0 {
		last = f.spans[len(f.spans)-1]
		last.Bytes += f.store.Growth(tx) - f.growth
	}
	f.growth = f.store.Growth(tx)
	return last
}

// Checkpoint implements store.Part.
func (f *Feed) Checkpoint(tx *store.Tx, emit func(*proto.Record)) (oldest uint64) {
	f.grow(tx)
	readable, later := f.readable(tx), uint64(0)
	for _, span := range slices.Backward(readable) {
		// What follows a span's last event counts too, or one event would keep a log that has no others.
		if later += span.Bytes; later > keptBytes {
			break
		}
		oldest = span.FirstCommit
	}
	f.spans = slices.Delete(f.spans, 0, max(0, len(f.spans)-min(max(len(readable), 1), keptSpans)))
	emit(&proto.Record{Kind: &proto.Record_EventIndex{EventIndex: &proto.EventIndex{Spans: f.spans, Sent: f.sent}}})
	return oldest
}

// readable returns the spans that the log still has.
func (f *Feed) readable(tx *store.Tx) []*proto.EventIndex_Span {
	return f.spans[sort.Search(len(f.spans), func(i int) bool { return f.spans[i].FirstCommit >= f.store.First(tx) }):]
}

// since returns a cursor that is not past any event from a time on, and not past end.
func (f *Feed) since(timeMs int64, end uint64) (cursor uint64) {
	f.store.View(func(tx *store.Tx) {
		spans := f.readable(tx)
		switch at := slices.IndexFunc(spans, func(span *proto.EventIndex_Span) bool { return span.LatestMs >= timeMs }); {
		case at > 0:
			cursor = spans[at].FirstEvent
		case at == 0 || len(spans) == 0:
			cursor = 1 // which reports a gap, if some are gone
		default:
			cursor = end
		}
	})
	return min(cursor, end)
}

// stored returns the events of one span from cursor on, or else those of the next that is kept. All before end are on disk.
func (f *Feed) stored(ctx context.Context, cursor, end uint64) (events []encoded, err error) {
	var first, last uint64
	f.store.View(func(tx *store.Tx) {
		spans := f.readable(tx)
		if at := sort.Search(len(spans), func(i int) bool { return spans[i].LastEvent >= cursor }); at < len(spans) && spans[at].FirstEvent < end {
			first, last = spans[at].FirstCommit, spans[at].LastCommit
		}
	})
	if first == 0 {
		return nil, nil
	}
	size := 0
	err = f.store.Scan(ctx, first, last, func(record *proto.Record) bool {
		if record.Mark.GetSequence() >= cursor {
			events = append(events, encode(record))
			size += len(events[len(events)-1].data)
		}
		return record.Mark.GetSequence()+1 < end && size < pageBytes
	})
	return events, err
}
