package state

import (
	"cmp"
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/undo"
)

// Applying makes an execution function of a look. It makes the change at once, or
// under test only predicts it, and returns the changes.
func Applying[A any](look func(context.Context, *function.Env, A) (Change, error)) func(context.Context, *function.Env, A) (any, error) {
	return func(ctx context.Context, env *function.Env, args A) (any, error) {
		change, err := look(ctx, env, args)
		done := Outcome{Changes: change.Changes}
		undo.Accounted(env)
		if err == nil && change.Apply != nil && !env.Test {
			own := undo.State{Module: "module", Function: "run", ID: change.Summary, Name: change.Summary}
			_, refusal := undo.Around(ctx, env, undo.Change{State: own, Subjects: change.Undo}, func() bool {
				err = change.Apply(ctx, &done)
				return true
			})
			err = cmp.Or(refusal, err)
		}
		if done.Changes == nil {
			done.Changes = value.NewDict()
		}
		return done.Changes, err
	}
}

// Succeeding is [Applying] for a function that returns True.
func Succeeding[A any](look func(context.Context, *function.Env, A) (Change, error)) func(context.Context, *function.Env, A) (any, error) {
	return func(ctx context.Context, env *function.Env, args A) (any, error) {
		_, err := Applying(look)(ctx, env, args)
		return true, err
	}
}
