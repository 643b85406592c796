package web

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// salt-api's /events and /hook.

// A browser's EventSource can send no header.
type saltEventsParams struct {
	Token     string `arg:"token"`
	SaltToken string `arg:"salt_token"`
}

func saltEvents(r *request, given saltEventsParams) (any, error) {
	if err := r.identifySession(cmp.Or(given.Token, given.SaltToken)); err != nil {
		return nil, err
	}
	// A node chooses its events' tags, and must not write a line of the stream.
	oneLine := strings.NewReplacer("\r", " ", "\n", " ")
	question := &proto.EventsRequest{}
	return r.stream(func(events *batch) (bool, error) {
		page, err := calls.EventsWait.Ask(r.Context(), r.call, question)
		if err != nil {
			return false, err
		}
		if question.Cursor == 0 {
			events.WriteString("retry: 400\n")
		}
		if page.Gap {
			events.add("gap", value.NewDict("error", "some events are no longer held"))
		}
		for _, event := range page.Events {
			data := value.NewDict()
			data.Update(wire.DecodeDict(event.Data))
			data.Set("_stamp", time.UnixMilli(event.TimeMs).UTC().Format("2006-01-02T15:04:05.000000"))
			fmt.Fprintf(events, "tag: %s\n", oneLine.Replace(event.Tag))
			events.add("", value.NewDict("tag", event.Tag, "data", data))
		}
		question.Cursor = page.Cursor
		return false, nil
	})
}

func saltHook(r *request) (any, error) {
	if r.Header.Get("Idempotency-Key") != "" {
		return nil, errors.New("a hook takes no Idempotency-Key, and is an event each time that it is posted")
	}
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	var posted any = value.NewDict()
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case len(body) == 0:
	case kind == "application/x-www-form-urlencoded":
		posted, err = parseForm(string(body))
	case kind == "application/json":
		posted, err = parseJSON(body)
	default:
		err = errContentType(kind)
	}
	if err != nil {
		return nil, err
	}
	question := &proto.HookRequest{Name: strings.TrimSuffix(r.PathValue("name"), "/")}
	if question.Data, err = wire.Encode(value.NewDict("post", posted, "body", string(body), "headers", withoutCredentials(r.Header))); err != nil {
		return nil, err
	}
	_, err = calls.EventsHook.Ask(r.Context(), r.call, question)
	return value.NewDict("success", true), err
}

func withoutCredentials(header http.Header) *value.Dict {
	kept := map[string]any{}
	for name, values := range header {
		kept[name] = strings.Join(values, ", ")
	}
	for _, name := range []string{"Authorization", "Proxy-Authorization", "Cookie", "X-Auth-Token"} {
		delete(kept, name)
	}
	return value.FromMap(kept)
}
