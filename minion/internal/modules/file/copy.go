package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type renameArgs struct {
	Name     disk.Path `arg:"name,required" doc:"The new path."`
	Source   disk.Path `arg:"source,required" doc:"A file or directory on the node."`
	Force    bool      `arg:"force" doc:"Replace what is at the new path."`
	MakeDirs bool      `arg:"makedirs" doc:"Create missing parent directories."`
}

type copyArgs struct {
	renameArgs
	disk.Owner
	Mode     *disk.Mode `arg:"mode" doc:"The mode; by default the source's, closed to others if it holds a secret."`
	DirMode  *disk.Mode `arg:"dir_mode" doc:"The mode of parent directories that are created."`
	Preserve bool       `arg:"preserve" doc:"Keep the source's owner and mode, whatever user, group and mode say."`
	Subdir   bool       `arg:"subdir" doc:"If the new path is a directory, copy into it."`
}

// change is the Change of a copy or a move, which as in Salt predicts no changes.
func (a renameArgs) change(env *function.Env, verb string, parents disk.Perms, transfer func(from, to string) error) (state.Change, error) {
	from, to := string(a.Source), string(a.Name)
	if info, err := lstat(to); err != nil || info != nil && !a.Force {
		return state.None("%s exists, and force is not set", to), err
	}
	if err := checkApart(from, to); err != nil {
		return state.Change{}, err
	}
	subjects := []undo.Subject{undo.Tree(to)}
	if verb == "move" {
		subjects = undo.Moved(from, to)
	}
	return state.Change{Summary: fmt.Sprintf("%s %s to %s", verb, from, to), Undo: subjects,
		Apply: func(_ context.Context, done *state.Outcome) error {
			if err := needParent(to, a.MakeDirs, parents); err != nil {
				return err
			}
			if err := passOnSecret(env, from, to); err != nil {
				return err
			}
			if err := transfer(from, to); err != nil {
				return err
			}
			done.Changes = value.NewDict(to, from)
			return nil
		}}, nil
}

func rename(_ context.Context, env *function.Env, args renameArgs) (state.Change, error) {
	if info, err := lstat(string(args.Source)); info == nil {
		return state.None("%s has been moved already", args.Source), err
	}
	return args.change(env, "move", disk.Perms{}, move)
}

func copyPath(_ context.Context, env *function.Env, args copyArgs) (state.Change, error) {
	if args.Subdir && isDir(string(args.Name)) {
		args.Name = disk.Path(filepath.Join(string(args.Name), filepath.Base(string(args.Source))))
	}
	source, err := filepath.EvalSymlinks(string(args.Source))
	if err != nil {
		return state.Change{}, fmt.Errorf("the source %s does not exist", args.Source)
	}
	info, err := os.Stat(source)
	if err != nil {
		return state.Change{}, err
	}
	want := disk.PermsOf(info)
	if !args.Preserve {
		asked, err := args.Perms(env, args.Mode)
		if err != nil {
			return state.Change{}, err
		}
		want = withDefaultOwner(env, asked).Or(want)
	}
	args.Source = disk.Path(source)
	parents := want.WithMode(parentMode(args.DirMode, want.Mode))
	if args.Mode == nil && disk.HoldsSecret(env, source) {
		want = want.ForOwner()
	}
	if args.Force && isCopyOf(string(args.Name), source, want) {
		return state.None("%s is a copy of %s", args.Name, source), nil
	}
	return args.change(env, "copy", parents, func(from, to string) error {
		if args.Preserve {
			return copyOver(from, to, disk.Perms{})
		}
		return copyOver(from, to, want)
	})
}

// isCopyOf reports whether name is another regular file with the content of source, and with want.
func isCopyOf(name, source string, want disk.Perms) bool {
	info, _ := lstat(name)
	original, _ := lstat(source)
	if info == nil || original == nil || !info.Mode().IsRegular() || !original.Mode().IsRegular() {
		return false
	}
	if os.SameFile(info, original) || info.Size() != original.Size() || want.Lacking(info) != (disk.Perms{}) {
		return false
	}
	got, gotErr := fetch.SumOfFile(name, "sha256")
	wanted, wantedErr := fetch.SumOfFile(source, "sha256")
	return gotErr == nil && wantedErr == nil && got == wanted
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// checkApart refuses paths of which one holds the other, because replacing one would destroy the other.
func checkApart(from, to string) error {
	if a, b := actual(from), actual(to); within(a, b) || within(b, a) {
		return fmt.Errorf("%s and %s are the same, or one holds the other", from, to)
	}
	if leadsThrough(from, to) {
		return fmt.Errorf("%s links to %s, so the two are the same", from, to)
	}
	return nil
}

// actual returns path with the links among its parents followed.
func actual(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

// leadsThrough reports whether following the absolute path, link by link, comes to name.
func leadsThrough(path, name string) bool {
	name = actual(name)
	reached, ahead := "/", strings.Split(path, "/")
	for links := 0; len(ahead) > 0 && links <= disk.MaxLinks; {
		next := filepath.Join(reached, ahead[0])
		if ahead = ahead[1:]; next == name {
			return true
		}
		target, err := os.Readlink(next)
		if err != nil {
			reached = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			reached = "/"
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return false
}

// move puts from in the place of whatever is at to, on any file system.
func move(from, to string) error {
	draft := disk.Sibling(to)
	// Renaming straight to an existing directory would fail before saying whether it is on another file system.
	if !isDir(from) && !isDir(to) {
		draft = to
	}
	err := os.Rename(from, draft)
	switch {
	case errors.Is(err, syscall.EXDEV):
		if err := copyOver(from, to, disk.Perms{}); err != nil {
			return err
		}
		return os.RemoveAll(from)
	case err != nil || draft == to:
		return err
	}
	if err := renameOver(draft, to); err != nil {
		return errors.Join(err, os.Rename(draft, from))
	}
	return nil
}

func renameOver(from, to string) error {
	if isDir(from) || isDir(to) {
		if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	return os.Rename(from, to)
}

// copyOver replaces to only once the copy is whole. The mode of want is for the top alone.
func copyOver(from, to string, want disk.Perms) error {
	draft := disk.Sibling(to)
	defer os.RemoveAll(draft)
	if err := copyTree(from, draft, want); err != nil {
		return err
	}
	if err := renameOver(draft, to); err != nil {
		return err
	}
	return disk.LabelTree(to)
}

func copyTree(from, to string, want disk.Perms) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	own := want.Or(disk.PermsOf(info))
	switch info.Mode().Type() {
	case 0:
		return copyFile(from, to, own)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		if err := os.Symlink(target, to); err != nil {
			return err
		}
	case fs.ModeDir:
		entries, err := os.ReadDir(from)
		if err != nil {
			return err
		}
		if err := os.Mkdir(to, 0o700); err != nil {
			return err
		}
		for _, entry := range entries {
			if err := copyTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), want.WithMode(nil)); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("cannot copy %s, which is not a file, link or directory", from)
	}
	return own.Set(to)
}
