package file

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
)

type findArgs struct {
	pathArgs
	Name     string `arg:"name" doc:"A glob for the file's name."`
	IName    string `arg:"iname" doc:"Likewise, in any case."`
	Regex    string `arg:"regex" doc:"A regular expression for the start of the name."`
	Type     string `arg:"type" doc:"Letters for the types to list: f file, d directory, l link, and b, c, p and s."`
	MinDepth int    `arg:"mindepth" doc:"How many levels below the path to start."`
	MaxDepth *int   `arg:"maxdepth" doc:"How many levels below the path to stop."`
	Print    string `arg:"print" default:"path" doc:"path or name."`
}

// kindOf names a type of file, by find's letter and by file.stats's word.
func kindOf(mode fs.FileMode) (letter, word string) {
	switch mode.Type() {
	case fs.ModeDir:
		return "d", "dir"
	case fs.ModeSymlink:
		return "l", "link"
	case fs.ModeNamedPipe:
		return "p", "pipe"
	case fs.ModeSocket:
		return "s", "socket"
	case fs.ModeDevice:
		return "b", "block"
	case fs.ModeDevice | fs.ModeCharDevice:
		return "c", "char"
	}
	return "f", "file"
}

func find(ctx context.Context, _ *function.Env, args findArgs) (any, error) {
	if args.Print != "path" && args.Print != "name" {
		return nil, fmt.Errorf("print is path or name, not %q", args.Print)
	}
	pattern, err := pyregex.Compile(args.Regex, 0)
	if err != nil {
		return nil, err
	}
	tops, err := filepath.Glob(disk.ExpandHome(args.Path))
	if err != nil {
		return nil, err
	}
	var found []string
	consider := func(path string, mode fs.FileMode, depth int) error {
		name := filepath.Base(path)
		letter, _ := kindOf(mode)
		match, err := pattern.Match(name)
		if match != nil && depth >= args.MinDepth && (args.Type == "" || strings.Contains(args.Type, letter)) &&
			(args.Name == "" || glob.Match(args.Name, name)) &&
			(args.IName == "" || glob.Match(strings.ToLower(args.IName), strings.ToLower(name))) {
			if args.Print == "name" {
				path = name
			}
			found = append(found, path)
		}
		return err
	}
	for _, top := range tops {
		info, err := os.Stat(top)
		if err != nil {
			continue // A link to nothing.
		}
		if err := consider(top, info.Mode(), 0); err != nil {
			return nil, err
		}
		err = walk(ctx, top, func(name string, entry fs.DirEntry) error {
			depth := strings.Count(name, "/") + 1
			if args.MaxDepth != nil && depth > *args.MaxDepth {
				return fs.SkipDir
			}
			return consider(filepath.Join(top, name), entry.Type(), depth)
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(found)
	return value.ListOf(found), nil
}
