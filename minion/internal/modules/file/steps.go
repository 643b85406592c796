package file

import (
	"cmp"
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// steps gathers the many small changes of a state that manages a whole directory.
type steps struct {
	changes  *value.Dict
	warnings []string
	subjects []undo.Subject
	actions  []action
}

type action struct {
	apply func(context.Context, *state.Outcome) error
	// draft is what it places, and may be nil.
	draft *disk.Draft
}

func (s *steps) note(key string, change any) {
	if s.changes == nil {
		s.changes = value.NewDict()
	}
	s.changes.Set(key, change)
}

func (s *steps) add(subject undo.Subject, act func() error) {
	s.subjects = append(s.subjects, subject)
	s.actions = append(s.actions, action{apply: func(context.Context, *state.Outcome) error { return act() }})
}

// include adds another state's change, and reports what it did under path.
func (s *steps) include(path string, change state.Change) {
	s.warnings = append(s.warnings, change.Warnings...)
	if change.Apply == nil {
		return
	}
	s.note(path, change.Changes)
	s.subjects = append(s.subjects, change.Undo...)
	s.actions = append(s.actions, action{draft: change.Draft, apply: func(ctx context.Context, done *state.Outcome) error {
		part := state.Outcome{Changes: change.Changes}
		if err := change.Apply(ctx, &part); err != nil {
			return err
		}
		done.Changes.Set(path, part.Changes)
		return nil
	}})
}

func (s *steps) change(env *function.Env, name string) state.Change {
	if len(s.actions) == 0 {
		return state.Change{Summary: name + " is in the correct state", Warnings: s.warnings}
	}
	return state.Change{Summary: "update " + name, Changes: s.changes, Warnings: s.warnings, Undo: s.subjects,
		Apply: func(ctx context.Context, done *state.Outcome) error {
			done.Changes = value.NewDict() // A failure reports only the parts that were done.
			for left := s.actions; len(left) > 0; {
				count, err := applySome(ctx, env, left, done)
				if err != nil {
					return err
				}
				left = left[count:]
			}
			all := s.changes.Clone()
			all.Update(done.Changes)
			done.Changes = all
			return nil
		}}
}

// applySome takes the first action, and with it those that follow if all place drafts, which then share their syncs.
func applySome(ctx context.Context, env *function.Env, actions []action, done *state.Outcome) (count int, err error) {
	var drafts []*disk.Draft
	for _, next := range actions[:min(len(actions), disk.MaxTogether)] {
		if next.draft == nil {
			break
		}
		drafts = append(drafts, next.draft)
	}
	count = max(1, len(drafts))
	unsynced := disk.Together(ctx, drafts, func() {
		for _, next := range actions[:count] {
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = next.apply(ctx, done)
			}
		}
	}, syncInJob(env))
	for _, draft := range drafts {
		err = cmp.Or(err, unsynced[draft])
	}
	return count, err
}
