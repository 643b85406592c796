package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type directoryArgs struct {
	Name disk.Path `arg:"name,required" doc:"The directory."`
	disk.Owner
	DirMode        *disk.Mode `arg:"dir_mode" doc:"The mode, in octal."`
	Mode           *disk.Mode `arg:"mode" doc:"Another name for dir_mode, which wins."`
	FileMode       *disk.Mode `arg:"file_mode" doc:"The mode that recurse gives files; by default dir_mode."`
	MakeDirs       bool       `arg:"makedirs" doc:"Create missing parent directories."`
	Recurse        []string   `arg:"recurse" doc:"What to enforce on everything inside: user, group, mode; with ignore_files, ignore_dirs or silent."`
	MaxDepth       *int       `arg:"max_depth" doc:"How many levels of subdirectories recurse enters."`
	ChildrenOnly   bool       `arg:"children_only" doc:"Leave the owner and mode of the directory itself alone."`
	FollowSymlinks bool       `arg:"follow_symlinks" doc:"Set the owner and mode of what links point to."`
	AllowSymlink   bool       `arg:"allow_symlink" default:"true" doc:"A link to a directory will do."`
	obstacle
	cleaning
}

func directory(ctx context.Context, env *function.Env, args directoryArgs) (state.Change, error) {
	name := string(args.Name)
	if err := args.validate(); err != nil {
		return state.Change{}, err
	}
	want, err := args.Perms(env, cmp.Or(args.DirMode, args.Mode))
	if err != nil {
		return state.Change{}, err
	}
	info, err := lstat(name)
	if err != nil {
		return state.Change{}, err
	}
	if info == nil || !info.IsDir() && (!isDir(name) || !args.AllowSymlink || args.Force) {
		return args.create(want, info != nil)
	}
	var steps steps
	if !args.ChildrenOnly {
		if err := args.enforce(&steps, name, info, want, func() error { return want.Set(name) }); err != nil {
			return state.Change{}, err
		}
	}
	if err := args.enforceInside(ctx, &steps, want); err != nil {
		return state.Change{}, err
	}
	if slices.Contains(args.Recurse, "silent") && steps.changes.Len() > 0 {
		steps.changes = value.NewDict("recursion", "Changes silenced")
	}
	removed, err := args.clean(ctx, env, &steps, name, nil)
	if len(removed) > 0 {
		steps.note("removed", value.ListOf(removed))
	}
	return steps.change(env, name), err
}

func (a directoryArgs) validate() error {
	for _, word := range a.Recurse {
		if !slices.Contains([]string{"user", "group", "mode", "ignore_files", "ignore_dirs", "silent", "False"}, word) {
			return fmt.Errorf("recurse takes a list of user, group, mode, ignore_files, ignore_dirs and silent, not %q", word)
		}
	}
	if slices.Contains(a.Recurse, "ignore_files") && slices.Contains(a.Recurse, "ignore_dirs") {
		return errors.New("recurse takes only one of ignore_files and ignore_dirs")
	}
	if a.Clean && a.MaxDepth != nil {
		return errors.New("give only one of clean and max_depth")
	}
	return nil
}

func (a directoryArgs) create(want disk.Perms, blocked bool) (state.Change, error) {
	name := string(a.Name)
	clearWay, subjects := func() error { return nil }, []undo.Subject{undo.Path(name)}
	if blocked {
		subjects = append(a.subjects(name), undo.Tree(name))
		var err error
		if clearWay, err = a.plan(name, "directory"); err != nil {
			return state.Change{}, err
		}
	}
	return state.Change{Summary: "create " + name, Changes: value.NewDict(name, value.NewDict("directory", "new")), Undo: subjects,
		Apply: func(_ context.Context, done *state.Outcome) error {
			if err := needParent(name, a.MakeDirs, want); err != nil {
				done.Changes = done.Changes.Clone() // Salt reports the directory that it could not make.
				return err
			}
			if err := clearWay(); err != nil {
				return err
			}
			return disk.MakeDirs(name, want)
		}}, nil
}

// enforce adds set to steps if the file lacks something of want.
func (a directoryArgs) enforce(steps *steps, path string, info fs.FileInfo, want disk.Perms, set func() error) error {
	subject := undo.Perms(path)
	if isLink(info) && a.FollowSymlinks {
		target, err := disk.Resolve(path)
		if err != nil {
			return err
		}
		if info, err = lstat(target); info == nil {
			return err
		}
		subject, set = undo.Perms(target), func() error { return want.Set(target) }
	}
	if lacking := want.Lacking(info); lacking != (disk.Perms{}) {
		steps.note(path, a.Describe(lacking, value.NewDict()))
		steps.add(subject, set)
	}
	return nil
}

func (a directoryArgs) enforceInside(ctx context.Context, steps *steps, want disk.Perms) error {
	asked := func(word string) bool { return slices.Contains(a.Recurse, word) }
	var forDirs, forFiles disk.Perms
	if asked("user") {
		forDirs.UID = want.UID
	}
	if asked("group") {
		forDirs.GID = want.GID
	}
	if forFiles = forDirs; asked("mode") {
		forDirs.Mode, forFiles.Mode = want.Mode, cmp.Or(a.FileMode, want.Mode)
	}
	if forFiles == (disk.Perms{}) {
		return nil
	}
	top := string(a.Name)
	return walk(ctx, top, func(name string, entry fs.DirEntry) error {
		want, ignored := forFiles, asked("ignore_files")
		if entry.IsDir() || a.FollowSymlinks && isDir(filepath.Join(top, name)) {
			want, ignored = forDirs, asked("ignore_dirs")
		}
		if entry.IsDir() && a.MaxDepth != nil && strings.Count(name, "/") >= *a.MaxDepth {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if ignored || err != nil {
			return unlessMissing(err)
		}
		return a.enforce(steps, filepath.Join(top, name), info, want, func() error {
			return inRoot(top, func(root *os.Root) error { return unlessMissing(want.SetIn(root, name)) })
		})
	})
}

// unlessMissing passes over a file that went away while its directory was being read.
func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

// inRoot confines use to dir, whose owner could otherwise swap in a link to anywhere.
func inRoot(dir string, use func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

// walk visits what is inside top, by relative name. It follows top itself, and no other link.
func walk(ctx context.Context, top string, visit func(name string, entry fs.DirEntry) error) error {
	prefix := strings.TrimSuffix(top, "/") + "/"
	return filepath.WalkDir(prefix, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == prefix || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), unlessMissing(err))
		}
		return visit(strings.TrimPrefix(path, prefix), entry)
	})
}
