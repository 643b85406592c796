package file

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type prunedArgs struct {
	Name         disk.Path `arg:"name,required" doc:"The directory."`
	Recurse      bool      `arg:"recurse" doc:"First remove the empty directories inside it."`
	IgnoreErrors bool      `arg:"ignore_errors" doc:"It is no failure if the directory holds something, and so stays."`
	OlderThan    float64   `arg:"older_than" doc:"Remove only directories that have not changed for this many days."`
}

func pruned(ctx context.Context, _ *function.Env, args prunedArgs) (state.Change, error) {
	top := string(args.Name)
	if info, err := lstat(top); info == nil || !info.IsDir() {
		return state.None("there is no directory %s", top), err
	}
	empty, holdsFiles, err := args.emptyDirs(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var stays error
	if holdsFiles && !args.IgnoreErrors {
		stays = fmt.Errorf("%s is not empty; set ignore_errors if it may stay", top)
	}
	if len(empty) == 0 {
		return state.None("%s has nothing to remove", top), stays
	}
	var subjects []undo.Subject
	for _, dir := range empty {
		subjects = append(subjects, undo.Path(dir))
	}
	return state.Change{Summary: "prune " + top, Changes: value.NewDict("deleted", value.ListOf(empty)), Undo: subjects,
		Apply: func(_ context.Context, done *state.Outcome) error {
			deleted := value.NewList()
			for _, dir := range empty {
				if err := syscall.Rmdir(dir); err != nil { // Unlike os.Remove, it takes no file that has come meanwhile.
					return &os.PathError{Op: "rmdir", Path: dir, Err: err}
				}
				deleted.Append(dir)
				done.Changes = value.NewDict("deleted", deleted)
			}
			return stays
		}}, nil
}

// emptyDirs returns the directories to remove, innermost first, and whether there is anything that never would be.
func (a prunedArgs) emptyDirs(ctx context.Context) (empty []string, holdsFiles bool, err error) {
	top := string(a.Name)
	dirs, stays := []string{top}, map[string]bool{}
	err = walk(ctx, top, func(name string, entry fs.DirEntry) error {
		path := filepath.Join(top, name)
		if entry.IsDir() && a.Recurse {
			dirs = append(dirs, path)
			return nil
		}
		holdsFiles, stays[filepath.Dir(path)] = true, true
		if !a.Recurse {
			return fs.SkipAll
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		info, err := os.Lstat(dir)
		if err != nil || stays[dir] || a.OlderThan > 0 && time.Since(info.ModTime()).Hours() < 24*a.OlderThan {
			stays[filepath.Dir(dir)] = true
		} else {
			empty = append(empty, dir)
		}
	}
	return empty, holdsFiles, err
}
