package sls

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// tree finds and renders the SLS files of env.Files.
type tree struct {
	ctx   context.Context
	env   *function.Env
	names func() []string
	how   rendering
	// unlisted returns why each folder that cannot be listed cannot, by its SLS name.
	unlisted func() map[string]error
}

// file is an SLS file, under the name by which it was asked for.
type file struct{ name, path string }

// errNoSLS ends the sentence "there is no SLS ...".
var errNoSLS = errors.New("there is no SLS")

func newTree(ctx context.Context, env *function.Env) *tree {
	listed := sync.OnceValues(func() ([]string, map[string]error) { return list(env.Files) })
	return &tree{
		ctx: ctx, env: env,
		names:    func() []string { names, _ := listed(); return names },
		unlisted: func() map[string]error { _, unlisted := listed(); return unlisted },
	}
}

// Names returns the name of each SLS file in a tree, sorted. It passes over hidden files and folders.
func Names(files fs.FS) []string {
	names, _ := list(files)
	return names
}

func list(files fs.FS) (names []string, unlisted map[string]error) {
	if files == nil {
		return nil, nil
	}
	unlisted = map[string]error{}
	var walk func(dir string)
	walk = func(dir string) {
		entries, err := fs.ReadDir(files, dir)
		if source.IsUnreadable(err) {
			unlisted[strings.TrimPrefix(dotted(dir), ".")] = err
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			switch {
			case strings.HasPrefix(entry.Name(), "."):
			case strings.HasSuffix(name, ".sls") && !entry.IsDir():
				names = append(names, NameOf(name))
			case entry.IsDir(), entry.Type() == fs.ModeSymlink && !leadsBack(files, name):
				walk(name)
			}
		}
	}
	walk(".")
	slices.Sort(names)
	return slices.Compact(names), unlisted
}

// leadsBack reports whether a link has been followed on the way to itself.
func leadsBack(files fs.FS, link string) bool {
	target, _ := fs.ReadLink(files, link)
	for dir := path.Dir(link); dir != "."; dir = path.Dir(dir) {
		if earlier, err := fs.ReadLink(files, dir); err == nil && earlier == target {
			return true
		}
	}
	return false
}

// NameOf returns a file's SLS name, with slashes only where dots would not find it.
func NameOf(file string) string {
	stem := strings.TrimSuffix(file, ".sls")
	if strings.Contains(stem, ".") {
		return stem
	}
	return dotted(strings.TrimSuffix(stem, "/init"))
}

// dotted returns the spelling in which two SLS names are compared.
func dotted(name string) string { return strings.ReplaceAll(name, "/", ".") }

// find returns the files that a name or a pattern stands for. There is at least one, or an error.
func (t *tree) find(pattern string) ([]file, error) {
	names := []string{pattern}
	if glob.IsPattern(pattern) {
		fixed := dotted(pattern[:strings.IndexAny(pattern, "*?[")])
		for _, folder := range slices.Sorted(maps.Keys(t.unlisted())) {
			if folder == "" || strings.HasPrefix(folder, fixed) || strings.HasPrefix(fixed, folder+".") {
				return nil, t.unlisted()[folder]
			}
		}
		names = slices.DeleteFunc(slices.Clone(t.names()), func(name string) bool {
			return !glob.Match(dotted(pattern), dotted(name))
		})
	}
	var files []file
	for _, name := range names {
		if found, err := t.locate(name); err != nil {
			return nil, err
		} else if found != "" {
			files = append(files, file{name, found})
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%w %q", errNoSLS, pattern)
	}
	return files, nil
}

// explain adds the nearest name to an error of find.
func (t *tree) explain(name string, err error) error {
	if !errors.Is(err, errNoSLS) {
		return err
	} else if stem, ok := strings.CutSuffix(name, ".sls"); ok {
		return fmt.Errorf("%w; write it without .sls, as %q", err, stem)
	}
	return fmt.Errorf("%w%s", err, suggest.Hint(dotted(name), t.names()))
}

// locate returns the path of an SLS file, or "".
func (t *tree) locate(name string) (string, error) {
	stems := slices.Compact([]string{name, strings.ReplaceAll(name, ".", "/")})
	if !strings.Contains(name, "/") {
		slices.Reverse(stems)
	}
	for _, stem := range stems {
		for _, candidate := range []string{stem + ".sls", path.Join(stem, "init.sls")} {
			if t.env.Files == nil || !fs.ValidPath(candidate) {
				continue
			}
			if info, err := fs.Stat(t.env.Files, candidate); err == nil && !info.IsDir() {
				return candidate, nil
			} else if source.IsUnreadable(err) {
				return "", err
			}
		}
	}
	return "", nil
}

// absolute resolves an include that starts with dots: one for the folder of from, and one more for each level up.
func absolute(name string, from file) (string, error) {
	rest := strings.TrimLeft(name, ".")
	if rest == name {
		return name, nil
	}
	parts := strings.Split(from.path, "/")
	keep := len(parts) - (len(name) - len(rest))
	if keep < 0 {
		return "", fmt.Errorf("the include %q leads out of the tree", name)
	}
	dir := strings.Join(parts[:keep], "/")
	if strings.Contains(dir, ".") {
		return dir + "/" + strings.ReplaceAll(rest, ".", "/"), nil
	}
	return strings.Trim(dotted(dir)+"."+rest, "."), nil
}

// mapping renders a file that must hold a mapping or nothing.
func (t *tree) mapping(f file, vars *value.Dict) (*value.Dict, document, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, document{}, err
	}
	text, err := read(t.env.Files, f.path)
	if err != nil {
		return nil, document{}, err
	}
	rendered, err := render(t.ctx, t.env, f.path, text, "", slsVars(f.name, f.path, vars), t.how)
	if err != nil {
		return nil, document{}, err
	}
	dict, ok := rendered.value.(*value.Dict)
	if !ok && value.Truthy(rendered.value) {
		return nil, rendered, rendered.at.errorf(`the file must hold a mapping, as in "key: value", but it is %s`, describe(rendered.value))
	}
	if err := t.checkKeywords(f, dict, rendered.at); err != nil {
		return nil, rendered, err
	}
	return dict, rendered, nil
}
