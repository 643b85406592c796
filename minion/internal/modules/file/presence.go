package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type nameArgs struct {
	Name disk.Path `arg:"name,required" doc:"The path."`
}

// absent removes name, whether it is a file, a link or a directory.
func absent(_ context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	name := string(args.Name)
	if name == "/" {
		return state.Change{}, errors.New("refusing to remove /")
	}
	if info, err := lstat(name); info == nil {
		return state.None("%s is not there", name), err
	}
	return state.Change{Summary: "remove " + name, Changes: value.NewDict("removed", name), Undo: []undo.Subject{undo.Tree(name)},
		Apply: func(context.Context, *state.Outcome) error { return os.RemoveAll(name) }}, nil
}

func exists(_ context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if _, err := os.Stat(string(args.Name)); err != nil {
		return state.Change{}, fmt.Errorf("%s: %w", args.Name, errors.Unwrap(err))
	}
	return state.None("%s exists", args.Name), nil
}

func missing(_ context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if _, err := os.Stat(string(args.Name)); !isMissing(err) {
		return state.Change{}, cmp.Or(err, fmt.Errorf("%s exists", args.Name))
	}
	return state.None("%s is not there", args.Name), nil
}

type touchArgs struct {
	nameArgs
	Atime    *float64 `arg:"atime" doc:"The time of last access, in seconds since 1970; by default now."`
	Mtime    *float64 `arg:"mtime" doc:"The time of last change, likewise."`
	MakeDirs bool     `arg:"makedirs" doc:"Create missing parent directories."`
}

func touch(_ context.Context, env *function.Env, args touchArgs) (state.Change, error) {
	name, what, subject := string(args.Name), "touched", undo.Time
	_, err := os.Stat(name)
	if err != nil {
		what, subject = "new", undo.File
	} else if env.Test && args.Atime == nil && args.Mtime == nil { // Salt predicts the change, but not as pending.
		return state.Change{Summary: name + " exists, and would be touched", Changes: value.NewDict(what, name)}, nil
	}
	return state.Change{Summary: "touch " + name, Changes: value.NewDict(what, name), Undo: []undo.Subject{subject(name)},
		Apply: func(context.Context, *state.Outcome) error {
			if what == "new" {
				if err := needParent(name, args.MakeDirs, disk.Perms{}); err != nil {
					return err
				}
				file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
				if err != nil {
					return err
				}
				defer file.Close()
				if err := disk.Label(name); err != nil {
					return err
				}
			}
			return os.Chtimes(name, timeOrNow(args.Atime), timeOrNow(args.Mtime))
		}}, nil
}

func timeOrNow(seconds *float64) time.Time {
	if seconds == nil {
		return time.Now()
	}
	return time.UnixMicro(int64(*seconds * 1e6))
}
