package file

import (
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

// Saving returns a change of something in the kernel, after which the file at path holds what dump gives.
// If there is no such change, the file alone is brought up to date.
func Saving(ctx context.Context, env *function.Env, change state.Change, path disk.Path, dump func(context.Context) (string, error)) (state.Change, error) {
	look := func(ctx context.Context) (state.Change, error) {
		text, err := dump(ctx)
		if err != nil {
			return state.Change{}, err
		}
		return edit{name: path, create: true, makeDirs: true}.look(env, func(string) (string, error) { return text, nil })
	}
	act := change.Apply
	if act == nil {
		write, err := look(ctx)
		if err != nil || write.Apply == nil {
			return change, err
		}
		write.Summary, write.Changes = "save "+string(path), value.NewDict("saved", string(path))
		return write, nil
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if err := act(ctx, done); err != nil {
			return err
		}
		done.Changes = done.Changes.Clone() // They stand, even if they cannot be saved.
		write, err := look(ctx)
		if err != nil || write.Apply == nil {
			return err
		}
		return write.Apply(ctx, &state.Outcome{})
	}
	return change, nil
}
