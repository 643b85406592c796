package cron

import (
	"context"

	"orch/internal/salt/function"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/undo"
)

// UndoKind is a user's crontab.
func UndoKind() *undo.Kind {
	return &undo.Kind{
		Name: "crontab",
		Look: func(ctx context.Context, _ *function.Env, user string) (undo.Facts, error) {
			text, err := read(ctx, user)
			return undo.Facts{place(user): text}, err
		},
		Describe: func(r undo.Restoration) string { return "restore " + place(r.Name) },
		Put: func(ctx context.Context, _ *function.Env, r undo.Restoration) error {
			command := process.Command{Argv: []string{"crontab", "-u", r.Name, "-r"}}
			if text := r.Facts[place(r.Name)]; text != "" {
				command = process.Command{Argv: []string{"crontab", "-u", r.Name, "-"}, Stdin: lines.Join(split(text))}
			}
			_, err := command.Output(ctx)
			return err
		},
	}
}
