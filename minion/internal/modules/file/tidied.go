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
	"strconv"
	"strings"
	"syscall"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type tidiedArgs struct {
	Name     disk.Path `arg:"name,required" doc:"The directory."`
	Age      int       `arg:"age" doc:"Remove only what is at least this many days old."`
	Size     byteCount `arg:"size" doc:"Remove only files of at least this size, such as 10M."`
	Operator string    `arg:"age_size_logical_operator" default:"OR" doc:"With both age and size, whether one (OR) or both (AND) must hold."`
	Only     string    `arg:"age_size_only" doc:"Go by age alone, or by size alone."`
	Time     string    `arg:"time_comparison" default:"atime" doc:"What age goes by: atime, mtime or ctime."`
	Matches  regexps   `arg:"matches" default:".*" doc:"Regular expressions, of which one must match the start of a name."`
	Exclude  regexps   `arg:"exclude" doc:"Regular expressions for the names that stay."`
	FullPath bool      `arg:"full_path_match" doc:"Match them against whole paths."`
	Dirs     bool      `arg:"rmdirs" doc:"Also remove directories that match, unless they hold something that is excluded, or that matches and is not due."`
	Links    bool      `arg:"rmlinks" default:"true" doc:"Also remove symbolic links."`
}

// byteCount is a size, where K and KiB are 1024 and KB is 1000.
type byteCount float64

func (b *byteCount) UnmarshalArg(v any) error {
	text := strings.ToUpper(strings.ReplaceAll(value.Str(v), " ", ""))
	digits := strings.TrimRight(text, "KMGTIB")
	number, err := strconv.ParseFloat(digits, 64)
	unit, base := text[len(digits):], 1024.0
	if len(unit) == 2 && unit[1] == 'B' {
		base = 1000
	}
	power := slices.Index([]string{"", "K", "M", "G", "T"}, strings.TrimSuffix(strings.TrimSuffix(unit, "B"), "I"))
	if err != nil || power < 0 || number < 0 {
		return fmt.Errorf("want a size such as 10M, not %.40s", value.Repr(v))
	}
	for range power {
		number *= base
	}
	*b = byteCount(number)
	return nil
}

type regexps []*pyregex.Regexp

func (r *regexps) UnmarshalArg(v any) error {
	for _, text := range value.Texts(v) {
		pattern, err := pyregex.Compile(text, 0)
		if err != nil {
			return err
		}
		*r = append(*r, pattern)
	}
	return nil
}

func (r regexps) match(name string) (bool, error) {
	for _, pattern := range r {
		if match, err := pattern.Match(name); match != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}

// isDue counts days by the calendar, as Salt does.
func (a tidiedArgs) isDue(info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	moment := map[string]syscall.Timespec{"atime": stat.Atim, "mtime": stat.Mtim, "ctime": stat.Ctim}[a.Time]
	year, month, day := time.Now().Date()
	old := time.Unix(moment.Unix()).Before(time.Date(year, month, day-a.Age+1, 0, 0, 0, 0, time.Local))
	large := info.Mode().IsRegular() && byteCount(info.Size()) >= a.Size
	byAge, bySize := a.Age > 0 && a.Only != "size", a.Size > 0 && a.Only != "age"
	if byAge && bySize && a.Operator == "OR" {
		return old || large
	}
	return (old || !byAge) && (large || !bySize)
}

// due returns the paths to remove, each directory after what it holds.
func (a tidiedArgs) due(ctx context.Context) (due []string, _ error) {
	var paths []string
	err := walk(ctx, string(a.Name), func(name string, _ fs.DirEntry) error {
		paths = append(paths, filepath.Join(string(a.Name), name))
		return nil
	})
	if err != nil {
		return nil, err
	}
	holdsKept := map[string]bool{}
	for _, path := range slices.Backward(paths) {
		name := filepath.Base(path)
		if a.FullPath {
			name = path
		}
		info, statErr := lstat(path)
		matches, matchErr := a.Matches.match(name)
		excluded, excludeErr := a.Exclude.match(name)
		switch err := cmp.Or(statErr, matchErr, excludeErr); {
		case err != nil:
			return nil, err
		case info == nil:
		case holdsKept[path] || excluded || matches && (!a.isDue(info) || isLink(info) && !a.Links):
			holdsKept[filepath.Dir(path)] = true
		case matches && (a.Dirs || !info.IsDir()):
			due = append(due, path)
		}
	}
	return due, nil
}

func tidied(ctx context.Context, _ *function.Env, args tidiedArgs) (state.Change, error) {
	args.Operator, args.Only, args.Time = strings.ToUpper(args.Operator), strings.ToLower(args.Only), strings.ToLower(args.Time)
	switch {
	case args.Operator != "OR" && args.Operator != "AND":
		return state.Change{}, errors.New("age_size_logical_operator is OR or AND")
	case !slices.Contains([]string{"", "age", "size"}, args.Only):
		return state.Change{}, errors.New("age_size_only is age or size")
	case !slices.Contains([]string{"atime", "mtime", "ctime"}, args.Time):
		return state.Change{}, errors.New("time_comparison is atime, mtime or ctime")
	case args.Age < 0:
		return state.Change{}, errors.New("age is a number of days, and not negative")
	case args.Name == "/":
		return state.Change{}, errors.New("refusing to tidy /")
	case !isDir(string(args.Name)):
		return state.Change{}, process.MissingError("there is no directory " + string(args.Name))
	}
	due, err := args.due(ctx)
	if err != nil || len(due) == 0 {
		return state.None("%s has nothing to remove", args.Name), err
	}
	change := state.Change{Summary: "tidy " + string(args.Name), Changes: value.NewDict("removed", value.ListOf(due))}
	outer := "\x00"
	for _, path := range slices.Backward(due) {
		if !strings.HasPrefix(path, outer) {
			change.Undo, outer = append(change.Undo, undo.Tree(path)), path+"/"
		}
	}
	change.Apply = func(_ context.Context, done *state.Outcome) error {
		// Nothing outside it is touched, even if a user swaps a directory for a link meanwhile.
		root, err := os.OpenRoot(string(args.Name))
		if err != nil {
			return err
		}
		defer root.Close()
		removed := value.NewList()
		for _, path := range due {
			if err := root.RemoveAll(strings.TrimPrefix(path, string(args.Name)+"/")); err != nil {
				return err
			}
			removed.Append(path)
			done.Changes = value.NewDict("removed", removed)
		}
		return nil
	}
	return change, nil
}
