package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/pyregex"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// cleaning holds the arguments that empty a directory of what is not managed.
type cleaning struct {
	Clean   bool     `arg:"clean" doc:"Remove everything inside that neither this state nor a file state that it requires manages."`
	Exclude patterns `arg:"exclude_pat" doc:"Relative paths to leave alone, with all that is in them, as globs or as regular expressions after E@."`
}

// patterns matches the paths inside a directory.
type patterns []func(top, name string) (bool, error)

func (p *patterns) UnmarshalArg(v any) error {
	for _, text := range texts(v) {
		expression, isRegex := strings.CutPrefix(text, "E@")
		if !isRegex {
			*p = append(*p, func(top, name string) (bool, error) {
				relative := strings.TrimPrefix(strings.TrimPrefix(text, top+"/"), "./")
				return glob.Match(strings.TrimPrefix(relative, "/"), name), nil
			})
			continue
		}
		compiled, err := pyregex.Compile(expression, 0)
		if err != nil {
			return err
		}
		*p = append(*p, func(_, name string) (bool, error) {
			match, err := compiled.Search(name)
			return match != nil, err
		})
	}
	return nil
}

func (p patterns) match(top, name string) (bool, error) {
	for _, matches := range p {
		if found, err := matches(top, name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// excludes reports whether name is left alone. A directory or a link may be written with a slash after it.
func (c cleaning) excludes(top, name string, kind fs.FileMode) (bool, error) {
	found, err := c.Exclude.match(top, name)
	if found || err != nil || kind.IsRegular() {
		return found, err
	}
	return c.Exclude.match(top, name+"/")
}

// recursedInto is the key, in the job's memo, of the paths that a file.recurse manages.
type recursedInto string

// clean adds to steps the removal of what is in top and not kept, and returns those paths.
func (c cleaning) clean(ctx context.Context, env *function.Env, steps *steps, top string, keep []string) (removed []string, err error) {
	if !c.Clean {
		return nil, nil
	}
	if top == "/" {
		return nil, errors.New("refusing to clean /")
	}
	keptWhole := map[string]bool{}
	for _, required := range state.Required(ctx) {
		path := filepath.Clean(required.Name)
		if required.Module != "file" || !within(path, top) {
			continue
		}
		keep = append(keep, path)
		if paths, recursed := env.Memo.Load(recursedInto(path)); recursed && required.Function == "recurse" {
			keep = append(keep, paths.([]string)...)
		} else {
			keptWhole[path] = true
		}
	}
	if keptWhole[top] {
		return nil, nil
	}
	unwanted, err := c.unwanted(ctx, top, keep, keptWhole)
	for _, name := range unwanted {
		removed = append(removed, filepath.Join(top, name))
		steps.add(undo.Tree(filepath.Join(top, name)), func() error {
			return inRoot(top, func(root *os.Root) error { return root.RemoveAll(name) })
		})
	}
	return removed, err
}

// unwanted returns the outermost names in top that neither are nor hold anything to keep.
func (c cleaning) unwanted(ctx context.Context, top string, keep []string, keptWhole map[string]bool) ([]string, error) {
	kept := map[string]bool{}
	spare := func(path string) {
		for ; !kept[path]; path = filepath.Dir(path) {
			kept[path] = true
		}
	}
	for _, path := range append(keep, top) {
		spare(path)
	}
	var names []string
	err := walk(ctx, top, func(name string, entry fs.DirEntry) error {
		path := filepath.Join(top, name)
		excluded, err := c.excludes(top, name, entry.Type())
		if err != nil {
			return err
		}
		if excluded {
			spare(path)
		}
		names = append(names, name)
		if entry.IsDir() && (excluded || keptWhole[path] || !kept[path] && c.Exclude == nil) {
			return fs.SkipDir
		}
		return nil
	})
	return slices.DeleteFunc(names, func(name string) bool {
		path := filepath.Join(top, name)
		return kept[path] || !kept[filepath.Dir(path)]
	}), err
}
