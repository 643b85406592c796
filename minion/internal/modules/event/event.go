// Package event sends events from a run of states.
package event

import (
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// States returns the event states.
func States() []state.Func {
	return []state.Func{
		state.New("event.send", "Send an event to the master, in every run.", send).Without("preload", "with_env", "with_grains", "with_pillar"),
	}
}

type sendArgs struct {
	Tag         string      `arg:"name,required" doc:"The event's tag."`
	Data        *value.Dict `arg:"data" doc:"Its data."`
	ShowChanged bool        `arg:"show_changed" default:"true" doc:"With false, it counts as no change."`
}

func send(_ context.Context, env *function.Env, args sendArgs) (state.Change, error) {
	data := args.Data.Clone()
	change := state.Change{Summary: "send the event " + args.Tag, Apply: func(ctx context.Context, _ *state.Outcome) error {
		_, err := env.Call(ctx, "event.send", []any{args.Tag, data}, nil)
		return err
	}}
	if args.ShowChanged {
		change.Changes = value.NewDict("tag", args.Tag, "data", data)
	}
	return change, nil
}
