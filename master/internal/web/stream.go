package web

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

const eventStream = "text/event-stream"

// batch is server-sent events that go out together.
type batch struct{ bytes.Buffer }

// add takes one line for the data, since JSON escapes line breaks. An event with no name is the stream's usual kind.
func (b *batch) add(name string, data any) {
	text, err := value.JSON(data)
	if err != nil {
		b.add("gap", errorDocument(err))
		return
	}
	if name != "" {
		fmt.Fprintf(b, "event: %s\n", name)
	}
	fmt.Fprintf(b, "data: %s\n\n", text)
}

// mark gives the next event the ID from which a client would go on.
func (b *batch) mark(id uint64) { fmt.Fprintf(b, "id: %d\n", id) }

// stream sends what next adds, until that is done or fails. Only the first failure can still be a status.
func (r *request) stream(next func(*batch) (done bool, err error)) (any, error) {
	for first := true; ; first = false {
		var events batch
		done, err := next(&events)
		if err != nil && first {
			return nil, err
		} else if err != nil {
			events.add("error", errorDocument(err))
		}
		r.w.Header().Set("Content-Type", eventStream)
		if r.send(events.Bytes()) != nil || done || err != nil {
			return nil, nil
		}
	}
}

func (r *request) send(data []byte) error {
	if err := r.control.SetWriteDeadline(time.Now().Add(clientPatience)); err != nil {
		return err
	}
	_, err := r.w.Write(data)
	return cmp.Or(err, r.control.Flush())
}

// lastEventID returns where a client has got to, if it says.
func (r *request) lastEventID(bits int) (id uint64, given bool, err error) {
	header := r.Header.Get("Last-Event-ID")
	if id, err = strconv.ParseUint(cmp.Or(header, "0"), 10, bits); err != nil {
		return 0, false, fmt.Errorf("the Last-Event-ID %.40q is not an id of this stream", header)
	}
	return id, header != "", nil
}

type eventsParams struct {
	Tag   string `arg:"tag"`
	Since string `arg:"since"`
}

func followEvents(r *request, given eventsParams) (any, error) {
	question := &proto.EventsRequest{Glob: given.Tag, NoWait: true}
	if last, resumes, err := r.lastEventID(63); err != nil {
		return nil, err
	} else if resumes {
		question.Cursor = last + 1
	} else if given.Since != "" {
		since, err := time.Parse(time.RFC3339, given.Since)
		if err != nil {
			return nil, fmt.Errorf("since is a time such as 2026-01-31T08:00:00Z, not %.40q", given.Since)
		}
		question.SinceMs = max(since.UnixMilli(), 1)
	}
	return r.stream(func(events *batch) (bool, error) {
		page, err := calls.EventsWait.Ask(r.Context(), r.call, question)
		if err != nil {
			return false, err
		} else if page.Gap {
			events.add("gap", value.NewDict("error", "some events are no longer held"))
		}
		for _, event := range page.Events {
			events.mark(event.Sequence)
			events.add("", document.Event(event))
		}
		// An ID alone is no event. It moves the client past those that did not match, and keeps the connection alive.
		events.mark(page.Cursor - 1)
		question.Cursor, question.NoWait = page.Cursor, false
		return false, events.WriteByte('\n')
	})
}

func followRun(r *request, _ none) (any, error) {
	seen, _, err := r.lastEventID(32)
	if err != nil {
		return nil, err
	}
	question := &proto.RunWaitRequest{Run: r.PathValue("id"), Cursor: uint32(seen), Detail: proto.RunWaitRequest_SUMMARY}
	return r.stream(func(events *batch) (bool, error) {
		news, err := calls.RunsWait.Ask(r.Context(), r.call, question)
		if err != nil {
			return false, err
		}
		for i, line := range news.Events {
			events.mark(uint64(news.Cursor) - uint64(len(news.Events)-i-1))
			events.add("", document.WithAny(value.NewDict("time", document.Stamp(line.TimeMs), "text", line.Text), "failure", line.Failure, "step", line.Step, "node", line.Node))
		}
		events.mark(uint64(news.Cursor))
		events.add("run", document.RunSummary(news.View.Summary))
		question.Cursor, question.Wait = news.Cursor, true
		return progress.Ended(news.View.Summary) && !news.More, nil
	})
}
