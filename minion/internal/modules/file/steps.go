package file

import (
	"context"

	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// steps gathers the many small changes of a state that manages a whole directory.
type steps struct {
	changes  *value.Dict
	warnings []string
	subjects []undo.Subject
	actions  []func(context.Context, *state.Outcome) error
}

func (s *steps) note(key string, change any) {
	if s.changes == nil {
		s.changes = value.NewDict()
	}
	s.changes.Set(key, change)
}

func (s *steps) add(subject undo.Subject, action func() error) {
	s.subjects = append(s.subjects, subject)
	s.actions = append(s.actions, func(context.Context, *state.Outcome) error { return action() })
}

// include adds another state's change, and reports what it did under path.
func (s *steps) include(path string, change state.Change) {
	s.warnings = append(s.warnings, change.Warnings...)
	if change.Apply == nil {
		return
	}
	s.note(path, change.Changes)
	s.subjects = append(s.subjects, change.Undo...)
	s.actions = append(s.actions, func(ctx context.Context, done *state.Outcome) error {
		part := state.Outcome{Changes: change.Changes}
		if err := change.Apply(ctx, &part); err != nil {
			return err
		}
		done.Changes.Set(path, part.Changes)
		return nil
	})
}

func (s *steps) change(name string) state.Change {
	if len(s.actions) == 0 {
		return state.Change{Summary: name + " is in the correct state", Warnings: s.warnings}
	}
	return state.Change{Summary: "update " + name, Changes: s.changes, Warnings: s.warnings, Undo: s.subjects,
		Apply: func(ctx context.Context, done *state.Outcome) error {
			done.Changes = value.NewDict() // A failure reports only the parts that were done.
			for _, action := range s.actions {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := action(ctx, done); err != nil {
					return err
				}
			}
			all := s.changes.Clone()
			all.Update(done.Changes)
			done.Changes = all
			return nil
		}}
}
