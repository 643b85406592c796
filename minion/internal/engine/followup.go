package engine

import (
	"context"
	"fmt"

	"orch/internal/salt/value"
)

// grainsReloader is a [function.Node] that can look at its grains again.
type grainsReloader interface {
	ReloadGrains() (*value.Dict, error)
}

// followUp acts on the arguments reload_grains and fire_event, once the state has ended.
func (r *run) followUp(ctx context.Context, t *turn) {
	warn := func(argument string, err error) {
		t.result.warnings = append(t.result.warnings, t.chunk.ArgPosition(argument).Errorf("%s failed: %w", argument, err).Error())
	}
	if node, ok := r.env.Node.(grainsReloader); ok && value.Truthy(t.chunk.Args.At("reload_grains")) && !t.wait().notRun {
		if grains, err := node.ReloadGrains(); err != nil {
			warn("reload_grains", err)
		} else {
			r.env.Grains.Update(grains)
		}
	}
	// Not under test, because an event can let a waiting run go on.
	if name := t.chunk.Args.At("fire_event"); value.Truthy(name) && !r.env.Test {
		if name == true {
			name = t.chunk.Name
		}
		tag := fmt.Sprintf("salt/state_result/%s/%s/%s", r.env.Job, r.env.ID, value.Str(name))
		data := value.NewDict("ret", t.wait().entry(t.chunk, len(r.order)-1))
		// It is a report, and so is masked as the job's is.
		masked := []any{r.env.Secrets.Mask(tag), r.env.Secrets.MaskValue(data)}
		if _, err := r.env.Call(ctx, "event.send", masked, nil); err != nil {
			warn("fire_event", err)
		}
	}
}
