package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

func writeFunctions() []function.Func {
	return []function.Func{
		function.Changes("file.write", "Replace a file's content with some lines.", writeLines),
		function.Changes("file.append", "Add lines to the end of a file.", addLines(func(old, lines string) string { return endLine(old) + lines })),
		function.Changes("file.prepend", "Add lines to the start of a file.", addLines(func(old, lines string) string { return lines + old })),
		function.Changes("file.replace", "Do what the state file.replace does, and return the diff.", diffOf(replace)),
		function.Changes("file.blockreplace", "Do what the state file.blockreplace does, and return the diff.", diffOf(blockreplace)),
		function.Changes("file.line", "Do what the state file.line does, and return the diff.", diffOf(line)),
		function.Changes("file.touch", "Create a file, or set its times.", func(ctx context.Context, env *function.Env, a touchArgs) (any, error) {
			_, err := apply(ctx, env, touch, a)
			return true, err
		}),
		function.Changes("file.remove", "Remove a file, link or directory, and report whether it was there.", func(ctx context.Context, env *function.Env, a absoluteArgs) (any, error) {
			changes, err := apply(ctx, env, absent, nameArgs{a.Path})
			return changes.Len() > 0, err
		}),
		function.Changes("file.mkdir", "Create a directory and its parents.", func(_ context.Context, env *function.Env, a mkdirArgs) (any, error) {
			return true, a.make(env, disk.ExpandHome(a.Path))
		}),
		function.Changes("file.makedirs", "Create the directories that a path is in.", func(_ context.Context, env *function.Env, a mkdirArgs) (any, error) {
			dir, _ := filepath.Split(a.Path)
			return nil, a.make(env, disk.ExpandHome(dir))
		}),
		function.Changes("file.rename", "Move a file or directory.", func(_ context.Context, env *function.Env, a transferArgs) (any, error) {
			if err := checkApart(string(a.From), string(a.To)); err != nil {
				return nil, err
			}
			if err := passOnSecret(env, string(a.From), string(a.To)); err != nil {
				return nil, err
			}
			return true, os.Rename(string(a.From), string(a.To))
		}),
		function.Changes("file.copy", "Copy a file, with its owner and mode.", copyOne),
		function.Changes("file.symlink", "Create a symbolic link.", func(_ context.Context, _ *function.Env, a linkArgs) (any, error) {
			if target, err := os.Readlink(string(a.Path)); err == nil && target == a.Target {
				return true, nil
			}
			return true, os.Symlink(a.Target, string(a.Path))
		}),
		function.Changes("file.set_mode", "Set a file's mode.", func(_ context.Context, _ *function.Env, a setModeArgs) (any, error) {
			return a.Mode.String(), os.Chmod(string(a.Path), a.Mode.FileMode())
		}),
		function.Changes("file.chown", "Set a file's owner and group.", func(_ context.Context, env *function.Env, a chownArgs) (any, error) {
			want, err := a.Perms(env, nil)
			if err != nil {
				return nil, err
			}
			uid, gid := want.IDs()
			return nil, os.Chown(string(a.Path), uid, gid)
		}),
	}
}

type absoluteArgs struct {
	Path disk.Path `arg:"path,required" doc:"The absolute path."`
}

type setModeArgs struct {
	absoluteArgs
	Mode disk.Mode `arg:"mode,required" doc:"The mode, in octal."`
}

type chownArgs struct {
	absoluteArgs
	disk.Owner
}

type linkArgs struct {
	Target string `arg:"src,required" doc:"What the link points to."`
	absoluteArgs
}

// apply runs both halves of a state, and returns its changes.
func apply[A any](ctx context.Context, env *function.Env, look func(context.Context, *function.Env, A) (state.Change, error), args A) (*value.Dict, error) {
	change, err := look(ctx, env, args)
	if err != nil || change.Apply == nil {
		return nil, err
	}
	done := state.Outcome{Changes: change.Changes}
	err = change.Apply(ctx, &done)
	return done.Changes, err
}

func diffOf[A any](look func(context.Context, *function.Env, A) (state.Change, error)) func(context.Context, *function.Env, A) (any, error) {
	return func(ctx context.Context, env *function.Env, args A) (any, error) {
		changes, err := apply(ctx, env, look, args)
		return cmp.Or(changes.At("diff"), ""), err
	}
}

type writeArgs struct {
	absoluteArgs
	Lines []string `arg:"*lines" doc:"The lines."`
	Named []string `arg:"args" doc:"The lines again, for those that hold an equals sign."`
}

func (a writeArgs) text() string { return lines.Join(slices.Concat(a.Lines, a.Named)) }

func (a writeArgs) report() string {
	return fmt.Sprintf("Wrote %d lines to %q", len(a.Lines)+len(a.Named), a.Path)
}

func writeLines(_ context.Context, env *function.Env, a writeArgs) (any, error) {
	path, err := disk.Resolve(string(a.Path))
	if err != nil {
		return nil, err
	}
	var want disk.Perms
	secret := env.Secrets.Holds(a.text())
	if _, err := os.Lstat(path); err != nil && secret {
		want = want.ForOwner()
	}
	if err := disk.Write(path, strings.NewReader(a.text()), want); err != nil {
		return nil, err
	}
	return a.report(), disk.NoteSecret(env, path, secret)
}

// addLines joins the lines with the file's text.
func addLines(join func(old, lines string) string) func(context.Context, *function.Env, writeArgs) (any, error) {
	return func(ctx context.Context, env *function.Env, a writeArgs) (any, error) {
		_, err := apply(ctx, env, func(_ context.Context, env *function.Env, e edit) (state.Change, error) {
			return e.look(env, func(old string) (string, error) { return join(old, a.text()), nil })
		}, edit{name: a.Path, create: true, hide: true})
		return a.report(), err
	}
}

type mkdirArgs struct {
	Path string `arg:"dir_path|path,required" doc:"The absolute path."`
	disk.Owner
	Mode *disk.Mode `arg:"mode" doc:"The mode, in octal."`
}

func (a mkdirArgs) make(env *function.Env, dir string) error {
	want, err := a.Perms(env, a.Mode)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(dir) {
		return fmt.Errorf("%q is not an absolute path", a.Path)
	}
	return disk.MakeDirs(filepath.Clean(dir), want)
}

type transferArgs struct {
	From disk.Path `arg:"src,required" doc:"The old path."`
	To   disk.Path `arg:"dst,required" doc:"The new path."`
}

func copyOne(_ context.Context, env *function.Env, a transferArgs) (any, error) {
	perms, err := permsOfCopy(env, string(a.From))
	if err != nil {
		return nil, err
	}
	to, err := disk.Resolve(string(a.To))
	if err != nil {
		return nil, err
	}
	if err := passOnSecret(env, string(a.From), to); err != nil {
		return nil, err
	}
	return true, copyFile(string(a.From), to, perms)
}
