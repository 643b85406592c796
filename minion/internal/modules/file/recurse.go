package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
)

// maxNesting ends the walk of a source whose links lead in a circle.
const maxNesting = 64

type recurseArgs struct {
	Name   disk.Path `arg:"name,required" doc:"The directory."`
	Source []any     `arg:"source,required" doc:"A salt:// directory; or a list, of which the first that exists is used."`
	disk.Owner
	DirMode  *disk.Mode `arg:"dir_mode" doc:"The mode of directories."`
	FileMode fileMode   `arg:"file_mode" doc:"The mode of files, or keep for the source's."`
	fetch.Template
	cleaning
	Include       patterns `arg:"include_pat" doc:"Copy only these relative paths, given as exclude_pat is."`
	MaxDepth      *int     `arg:"maxdepth" doc:"How many levels of subdirectories are copied."`
	IncludeEmpty  bool     `arg:"include_empty" doc:"Copy empty directories too."`
	KeepSymlinks  bool     `arg:"keep_symlinks" doc:"Copy links as links."`
	ForceSymlinks bool     `arg:"force_symlinks" doc:"Let those links replace files and directories."`
	Replace       bool     `arg:"replace" default:"true" doc:"With false, existing files keep their content."`
	ShowChanges   bool     `arg:"show_changes" default:"true" doc:"With false, no diffs are shown."`
	Backup        string   `arg:"backup" doc:"As for file.managed."`
	MakeDirs      bool     `arg:"makedirs" doc:"Accepted and ignored: parent directories are always created."`
	LinkMode      any      `arg:"sym_mode" doc:"Accepted and ignored: a link has no mode on Linux."`
	KeepSource    bool     `arg:"keep_source" doc:"Accepted and ignored."`
}

// recursion is one walk of a source directory.
type recursion struct {
	recurseArgs
	env    *function.Env
	source string
	steps  steps
	dirs   map[string]bool
	paths  []string
}

func recurse(ctx context.Context, env *function.Env, args recurseArgs) (state.Change, error) {
	source, err := fetch.Find(ctx, env, fetch.Request{Source: args.Source})
	if err != nil {
		return state.Change{}, err
	}
	if info, err := source.Stat(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return state.Change{}, err
	} else if source.TreePath() == "" || err != nil || !info.IsDir() {
		return state.Change{}, fmt.Errorf("the source %s is not a directory in the state tree", source)
	}
	if _, hasLinks := env.Files.(fs.ReadLinkFS); args.KeepSymlinks && !hasLinks {
		return state.Change{}, errors.New("keep_symlinks is not supported here, because this state tree does not show links; use file.symlink")
	}
	name := string(args.Name)
	r := recursion{recurseArgs: args, env: env, source: source.TreePath(), dirs: map[string]bool{}}
	if !isDir(name) {
		if err := r.directory(ctx, name, false); err != nil {
			return state.Change{}, err
		}
	}
	if err := r.walk(ctx, ".", 0); err != nil {
		return state.Change{}, err
	}
	env.Memo.Store(recursedInto(name), r.paths)
	removed, err := args.clean(ctx, env, &r.steps, name, r.paths)
	if len(removed) > 0 && !env.Test { // Salt predicts them in the comment alone.
		r.steps.note("removed", value.ListOf(removed))
	}
	change := r.steps.change(env, name)
	if len(removed) > 0 {
		change.Summary += ", removing " + strings.Join(removed, ", ")
	}
	return change, err
}

func (r *recursion) walk(ctx context.Context, dir string, depth int) error {
	if r.MaxDepth != nil && depth > *r.MaxDepth {
		return nil
	}
	if depth > maxNesting {
		return fmt.Errorf("salt://%s nests more than %d levels deep", r.source, maxNesting)
	}
	entries, err := fs.ReadDir(r.env.Files, path.Join(r.source, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, kind := path.Join(dir, entry.Name()), entry.Type()
		if kind == fs.ModeSymlink && !r.KeepSymlinks {
			info, err := fs.Stat(r.env.Files, path.Join(r.source, name))
			if kind = 0; err == nil { // Otherwise it fails as a file, unless it is excluded.
				kind = info.Mode().Type()
			}
		}
		if excluded, err := r.excludes(string(r.Name), name, kind); err != nil {
			return err
		} else if excluded {
			continue
		}
		if err := r.visit(ctx, name, kind); err != nil {
			return err
		}
		if kind.IsDir() {
			if err := r.walk(ctx, name, depth+1); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (r *recursion) visit(ctx context.Context, name string, kind fs.FileMode) error {
	if included, err := r.Include.match(string(r.Name), name); r.Include != nil && !included {
		return err
	}
	from, to := path.Join(r.source, name), path.Join(string(r.Name), name)
	if kind.IsDir() {
		if !r.IncludeEmpty {
			return nil
		}
		return r.directory(ctx, to, r.Clean)
	}
	if err := r.directory(ctx, path.Dir(to), r.Clean); err != nil {
		return err
	}
	change, err := r.file(ctx, from, disk.Path(to), kind)
	r.paths = append(r.paths, to)
	r.steps.include(to, change)
	return err
}

func (r *recursion) file(ctx context.Context, from string, to disk.Path, kind fs.FileMode) (state.Change, error) {
	if kind == fs.ModeSymlink {
		target, err := fs.ReadLink(r.env.Files, from)
		if err != nil {
			return state.Change{}, err
		}
		return symlink(ctx, r.env, symlinkArgs{Name: to, Target: target, Owner: r.Owner, obstacle: obstacle{Force: r.ForceSymlinks}})
	}
	spares, err := r.sparesInside(ctx, string(to))
	if err != nil {
		return state.Change{}, err
	}
	return managed(ctx, r.env, managedArgs{
		placement: placement{Name: to, Owner: r.Owner, Mode: r.FileMode, Create: true, FollowSymlinks: true,
			ShowChanges: r.ShowChanges, Backup: r.Backup, overDirectory: r.Clean && r.Replace && !spares},
		Request: fetch.Request{Source: []any{fetch.TreeURL(from)}}, Template: r.Template, Replace: r.Replace,
	})
}

// sparesInside reports whether dir, where the source has a file, is a directory that holds something excluded.
func (r *recursion) sparesInside(ctx context.Context, dir string) (spares bool, err error) {
	if !r.Clean || r.Exclude == nil || !isDir(dir) {
		return false, nil
	}
	top := string(r.Name)
	err = walk(ctx, dir, func(name string, entry fs.DirEntry) error {
		excluded, err := r.excludes(top, path.Join(strings.TrimPrefix(dir, top+"/"), name), entry.Type())
		spares = spares || excluded
		return err
	})
	return spares, err
}

func (r *recursion) directory(ctx context.Context, name string, force bool) error {
	if r.dirs[name] {
		return nil
	}
	r.dirs[name], r.paths = true, append(r.paths, name)
	change, err := directory(ctx, r.env, directoryArgs{Name: disk.Path(name), Owner: r.Owner, DirMode: r.DirMode,
		MakeDirs: true, AllowSymlink: true, obstacle: obstacle{Force: force && !isDir(name)}})
	r.steps.include(name, change)
	return err
}
