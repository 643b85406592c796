package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type hardlinkArgs struct {
	Name     disk.Path  `arg:"name,required" doc:"The link."`
	Target   disk.Path  `arg:"target,required" doc:"The file that it is another name for."`
	Force    bool       `arg:"force" doc:"Replace a file that has no other name."`
	MakeDirs bool       `arg:"makedirs" doc:"Create missing parent directories."`
	User     string     `arg:"user" doc:"Their owner. The link has that of its target."`
	Group    string     `arg:"group" doc:"Their group."`
	DirMode  *disk.Mode `arg:"dir_mode" doc:"Their mode."`
}

func hardlink(_ context.Context, env *function.Env, args hardlinkArgs) (state.Change, error) {
	name, target := string(args.Name), string(args.Target)
	parents, ownerErr := disk.Owner{User: args.User, Group: args.Group}.Perms(env, args.DirMode)
	have, nameErr := lstat(name)
	wanted, targetErr := lstat(target)
	switch err := errors.Join(ownerErr, nameErr, targetErr); {
	case err != nil:
		return state.Change{}, err
	case wanted == nil && !env.Test: // Under test, an earlier state may be about to write it.
		return state.Change{}, fmt.Errorf("the target %s is not there", target)
	case wanted != nil && wanted.IsDir(), have != nil && have.IsDir():
		return state.Change{}, errors.New("a directory can have no hard link, and be none")
	case have == nil:
	case wanted != nil && os.SameFile(have, wanted):
		return state.None("%s is a hard link to %s", name, target), nil
	case have.Sys().(*syscall.Stat_t).Nlink == 1 && !args.Force:
		return state.Change{}, fmt.Errorf("%s exists and is not a hard link; set force to replace it", name)
	}
	return state.Change{Summary: fmt.Sprintf("link %s to %s", name, target), Changes: value.NewDict("new", name), Undo: []undo.Subject{undo.Path(name)},
		Apply: func(context.Context, *state.Outcome) error {
			if err := errors.Join(needParent(name, args.MakeDirs, parents), passOnSecret(env, target, name)); err != nil {
				return err
			}
			draft := disk.Sibling(name)
			if err := os.Link(target, draft); err != nil {
				return fmt.Errorf("cannot link %s: %w", name, errors.Unwrap(err))
			}
			defer os.Remove(draft)
			return os.Rename(draft, name)
		}}, nil
}
