package sysctl

import (
	"context"
	"os"

	"orch/internal/salt/function"
	"orch/minion/internal/undo"
)

// UndoKind is a parameter as the running kernel has it. Its value may be a key, so it is not shown.
func UndoKind() *undo.Kind {
	return &undo.Kind{
		Name: "sysctl",
		Look: func(_ context.Context, _ *function.Env, name string) (undo.Facts, error) {
			path, err := pathOf(name)
			if err != nil {
				return nil, err
			}
			// One that is missing or cannot be read has no value to go back to.
			text, _ := os.ReadFile(path)
			return undo.Facts{name: string(tidy(string(text)))}, nil
		},
		Describe: func(r undo.Restoration) string { return "set " + r.Name + " back" },
		Put: func(_ context.Context, _ *function.Env, r undo.Restoration) error {
			path, err := pathOf(r.Name)
			if err != nil {
				return err
			}
			return os.WriteFile(path, []byte(r.Facts[r.Name]+"\n"), 0o600)
		},
	}
}
