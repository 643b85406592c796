package api

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	hookTag = "salt/netapi/hook"
	// A hook's event has its body twice: as it came, and parsed.
	maxHookData = 4 * wire.MaxEventData
)

func (a *API) serveSaltAPI() []operation {
	return []operation{
		serveRuled(calls.EventsHook, allowedHook, a.eventsHook),
	}
}

func allowedHook(_ context.Context, c *caller, request *proto.HookRequest, answer func() (*proto.Empty, error)) (*proto.Empty, error) {
	if err := c.Hook(request.Name); err != nil {
		return nil, err
	}
	return answer()
}

func (a *API) eventsHook(_ context.Context, c *caller, request *proto.HookRequest) (*proto.Empty, error) {
	tag := strings.TrimSuffix(hookTag+"/"+request.Name, "/")
	switch {
	case len(tag) > wire.MaxEventTag || strings.ContainsFunc(tag, unicode.IsControl):
		return nil, fmt.Errorf("a hook's tag is one line of at most %d bytes", wire.MaxEventTag)
	case protobuf.Size(request.Data) > maxHookData:
		return nil, fmt.Errorf("a hook's event may take %d KiB, with its headers and its body twice; send less", maxHookData>>10)
	}
	if err := a.Store.RoomForJob(); err != nil {
		return nil, err
	}
	// Other keys, such as id, would be taken for the master's word.
	sent := wire.DecodeDict(request.Data)
	data := value.NewDict("post", sent.At("post"), "body", sent.At("body"), "headers", sent.At("headers"), "user", c.Name)
	// A pipeline that has just written a rule expects it to hold.
	a.Triggers.Reload()
	return empty(a.Store.Update(func(tx *store.Tx) error {
		a.Events.Publish(tx, tag, data)
		return nil
	}))
}
