package builtin

import (
	"context"
	"errors"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// eventSender is a [function.Node] that has a master.
type eventSender interface {
	SendEvent(ctx context.Context, tag string, data *value.Dict) error
}

func eventFunctions() []function.Func {
	return []function.Func{
		function.Changes("event.send", "Send an event to the master, where a run may be waiting for it.", func(ctx context.Context, env *function.Env, a struct {
			Tag  string      `arg:"tag,required"`
			Data *value.Dict `arg:"data"`
			More *value.Dict `arg:"**kwargs" doc:"Added to the data."`
		}) (any, error) {
			sender, connected := env.Node.(eventSender)
			if !connected {
				return nil, errors.New("event.send needs a minion that has a master")
			}
			data := a.Data.Clone()
			data.Update(a.More)
			if err := env.RefuseSecrets("events are stored and shown to operators", a.Tag, data); err != nil {
				return nil, fmt.Errorf("the event was not sent: %w", err)
			}
			return true, sender.SendEvent(ctx, a.Tag, data)
		}),
	}
}
