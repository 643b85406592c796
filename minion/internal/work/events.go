package work

import (
	"context"
	"errors"
	"math/rand/v2"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/beacon"
	"orch/minion/internal/runner"
	"orch/proto"
)

func (w *Worker) sendEvent(ctx context.Context, tag string, data *value.Dict) error {
	encoded, err := wire.Marshal(data)
	if err != nil {
		return err
	}
	// Here too, so that a wrong one fails where it is made, and takes no other with it.
	event := &proto.EventRequest{Tag: tag, Data: encoded}
	if err := wire.CheckEvent(w.ID, event); err != nil {
		return err
	}
	return function.Post(ctx, event, w.sendEvents)
}

// sendEvents makes one call at a time, so the master tells a repeat by the key of the last.
func (w *Worker) sendEvents(ctx context.Context, events []*proto.EventRequest) error {
	select {
	case w.sendingEvent <- struct{}{}:
		defer func() { <-w.sendingEvent }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return w.Uplink.Call(ctx, wire.EventSend, &proto.EventRequest{Several: events, Key: rand.Uint64()}, &proto.Empty{})
}

func (w *Worker) newBeacons() *beacon.Set {
	running := func(ctx context.Context, service string) (bool, error) {
		result := w.Runner.Run(ctx, &function.Env{ID: w.ID, Log: w.Log}, "service.status", []any{service}, nil)
		if result.Errored {
			return false, errors.New(value.Str(result.Value))
		}
		return result.Value == true, nil
	}
	return &beacon.Set{File: w.BeaconsFile, Node: beacon.Node{ID: w.ID, Send: w.sendEvent, Grains: w.lastGrains, Running: running, Log: w.Log}}
}

// run calls a function, and keeps the beacons abreast: they may be told to ignore states, and it may rewrite their file.
func (w *Worker) run(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) runner.Result {
	if !w.Runner.ReadOnly(name) {
		defer w.beacons.Reload(w.ctx)
	}
	if w.appliesStates(name) {
		w.beacons.Applying(true)
		defer w.beacons.Applying(false)
	}
	return w.Runner.Run(ctx, env, name, positional, keywords)
}
