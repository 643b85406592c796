package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// obstacle holds the arguments that say what to do with something that is in the way.
type obstacle struct {
	Force      bool   `arg:"force" doc:"Replace a file or link that is in the way, and whatever is at backupname."`
	BackupName string `arg:"backupname" doc:"Move what is in the way to this path, or to this name beside it."`
}

// plan returns the action that clears name, or why that is not allowed.
func (o obstacle) plan(name, wanted string) (func() error, error) {
	backup := o.BackupName
	switch {
	case backup == "" && o.Force:
		return func() error { return os.Remove(name) }, nil
	case backup == "":
		return nil, fmt.Errorf("%s exists and is not a %s; set force or backupname", name, wanted)
	case backup == filepath.Base(backup):
		backup = filepath.Join(filepath.Dir(name), backup)
	case !filepath.IsAbs(backup):
		return nil, fmt.Errorf("backupname %q is neither an absolute path nor a file name", backup)
	}
	if err := checkApart(name, filepath.Clean(backup)); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(backup); err == nil && !o.Force {
		return nil, fmt.Errorf("the backupname %s exists already; set force to replace it", backup)
	}
	return func() error { return move(name, backup) }, nil
}

// subjects returns what is changed by putting something else in the place of name.
func (o obstacle) subjects(name string) []undo.Subject {
	switch {
	case o.BackupName == "":
		return []undo.Subject{undo.Path(name)}
	case filepath.IsAbs(o.BackupName):
		return undo.Moved(name, o.BackupName)
	}
	return undo.Moved(name, filepath.Join(filepath.Dir(name), o.BackupName))
}

type symlinkArgs struct {
	Name   disk.Path `arg:"name,required" doc:"The link."`
	Target string    `arg:"target,required" doc:"What it points to."`
	obstacle
	disk.Owner
	Inherit  bool       `arg:"inherit_user_and_group" doc:"Keep the owner of an existing link. Otherwise it is the minion's user by default."`
	MakeDirs bool       `arg:"makedirs" doc:"Create missing parent directories."`
	Mode     *disk.Mode `arg:"mode" doc:"Their mode."`
	Atomic   bool       `arg:"atomic" doc:"Replace a file that is in the way. A link is always replaced atomically."`
}

func symlink(_ context.Context, env *function.Env, args symlinkArgs) (state.Change, error) {
	name := string(args.Name)
	target := args.Target
	if !filepath.IsAbs(target) {
		target = filepath.Dir(name) + "/" + target
	}
	env.Await(name)
	env.Await(target)
	if leadsThrough(target, name) {
		return state.Change{}, fmt.Errorf("the target %s leads back to %s, which would link to itself", args.Target, name)
	}
	info, err := lstat(name)
	if err != nil {
		return state.Change{}, err
	}
	want, err := args.Perms(env, nil)
	if err != nil {
		return state.Change{}, err
	}
	if args.Inherit && isLink(info) {
		want = want.Or(disk.PermsOf(info).WithMode(nil))
	}
	want = withDefaultOwner(env, want)
	change := state.Change{Summary: fmt.Sprintf("link %s to %s", name, args.Target), Changes: value.NewDict("new", name)}
	change.Undo, change.Only = []undo.Subject{undo.Path(name)}, name
	clearWay := func() error { return nil }
	if isLink(info) {
		if target, err := os.Readlink(name); err == nil && filepath.Clean(target) == filepath.Clean(args.Target) {
			if want.Lacking(info) == (disk.Perms{}) {
				return state.None("%s links to %s", name, args.Target), nil
			}
			env.Await("/etc/passwd")
			env.Await("/etc/group")
			change.Changes = value.NewDict("ownership", userName(*want.UID)+":"+groupName(*want.GID))
			change.Apply = func(context.Context, *state.Outcome) error { return want.Set(name) }
			return change, nil
		}
	} else if info != nil {
		change.Changes = nil // Salt predicts none.
		change.Undo, change.Only = args.subjects(name), ""
		if args.BackupName != "" || !args.Force && !args.Atomic {
			if clearWay, err = args.plan(name, "link"); err != nil {
				return state.Change{}, err
			}
		} else if info.IsDir() {
			clearWay = func() error {
				return fmt.Errorf("%s is a directory, which force does not remove; set backupname", name)
			}
		}
	}
	change.Apply = func(_ context.Context, done *state.Outcome) error {
		if err := needParent(name, args.MakeDirs, want.WithMode(args.Mode)); err != nil {
			return err
		}
		if err := putLink(args.Target, name, want, clearWay); err != nil {
			return err
		}
		done.Changes = value.NewDict("new", name)
		return nil
	}
	return change, nil
}

// putLink makes the link under another name first, so that there is no moment without one.
func putLink(target, name string, want disk.Perms, clearWay func() error) error {
	draft := disk.Sibling(name)
	if err := os.Symlink(target, draft); err != nil {
		return fmt.Errorf("cannot link %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(draft)
	if err := want.Set(draft); err != nil {
		return err
	}
	if err := clearWay(); err != nil {
		return err
	}
	if err := os.Rename(draft, name); err != nil {
		return err
	}
	return disk.Label(name)
}

// withDefaultOwner fills in the minion's user, and the user's own group.
func withDefaultOwner(env *function.Env, want disk.Perms) disk.Perms {
	if want.UID != nil && want.GID == nil {
		env.Await("/etc/passwd")
		if account, err := process.LookupUser(strconv.Itoa(*want.UID)); err == nil {
			want.GID = &account.GID
		}
	}
	return want.Or(disk.Perms{UID: new(os.Geteuid()), GID: new(os.Getegid())})
}
