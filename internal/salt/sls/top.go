package sls

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

const topFile = "top.sls"

// TopEntry is one target of a top file, with what it gets.
type TopEntry struct {
	Target   *target.Expr
	Position source.Position
	Names    []TopName

	// IgnoreMissing lets a pillar's entry name files that are not there.
	IgnoreMissing bool

	environment string
	foreign     bool // it is in another section than the job's
	order       int  // pillar only
}

// TopName is an SLS name, or a pattern of them, in a top file.
type TopName struct {
	Name     string
	Position source.Position
}

// Top returns the SLS names of the node's highstate. With no top file there are none.
func Top(ctx context.Context, env *function.Env) ([]string, error) {
	entries, err := ReadTop(ctx, env)
	if err != nil {
		return nil, err
	}
	if entries, err = matching(entries, env); err != nil {
		return nil, err
	}
	if err := checkOwnRoles(ctx, env, entries); err != nil {
		return nil, err
	}
	t := newTree(ctx, env)
	var names []string
	var errs []error
	for _, entry := range entries {
		for _, name := range entry.Names {
			if slices.Contains(names, name.Name) {
				continue
			}
			names = append(names, name.Name)
			if _, err := t.find(name.Name); err != nil {
				errs = append(errs, name.Position.Errorf("%w", t.explain(name.Name, err)))
			}
		}
	}
	return names, errors.Join(errs...)
}

func matching(entries []TopEntry, env *function.Env) (picked []TopEntry, _ error) {
	if env.CheckExclusions == nil && env.Node != nil {
		alone := *env
		alone.CheckExclusions = checkAgainst(entries)
		env = &alone
	}
	for _, entry := range entries {
		if entry.isPassedOver(env) {
			continue
		}
		switch matched, err := env.Matches(entry.Target, env.ID); {
		case err != nil:
			return nil, entry.Position.Errorf("%w", err)
		case matched && entry.foreign:
			return nil, entry.foreignError(env)
		case matched:
			picked = append(picked, entry)
		}
	}
	return picked, nil
}

// checkAgainst is for a node with no master, which knows only the names that the top file gives something to.
func checkAgainst(entries []TopEntry) func(*target.Expr) error {
	var known []string
	for _, entry := range entries {
		excluded, _ := entry.Target.Excluded()
		known = append(known, entry.Target.Listed()...)
		known = append(known, slices.DeleteFunc(entry.Target.Words(), func(word string) bool { return slices.Contains(excluded, word) })...)
	}
	return func(expr *target.Expr) error {
		words, _ := expr.Excluded()
		return target.CheckWords(words, known)
	}
}

// ReadTop returns every entry of the top file, and of the files that it includes.
func ReadTop(ctx context.Context, env *function.Env) ([]TopEntry, error) {
	r := readTop(ctx, env)
	return r.entries, errors.Join(r.errs...)
}

// TopWords returns the bare words of the top file's targets, and whether they are the same for every node.
func TopWords(ctx context.Context, env *function.Env) (words []string, all bool) {
	r := readTop(ctx, env)
	for _, entry := range r.entries {
		words = append(words, entry.Target.Words()...)
	}
	return words, len(r.errs) == 0 && !r.templated
}

func readTop(ctx context.Context, env *function.Env) *topReader {
	r := &topReader{tree: newTree(ctx, env), done: map[string]bool{}, sections: map[string]bool{}}
	if _, err := read(env.Files, topFile); !errors.Is(err, fs.ErrNotExist) {
		r.read(file{path: topFile})
	} else if err := misnamedTop(env.Files); err != nil {
		r.errs = append(r.errs, err)
	}
	r.sortSections()
	return r
}

func misnamedTop(files fs.FS) error {
	if files == nil {
		return nil
	}
	entries, _ := fs.ReadDir(files, ".") // it is not there, or the top file would not be known to be absent
	for _, entry := range entries {
		if err := source.MisnamedTop(entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

type topReader struct {
	tree      *tree
	done      map[string]bool
	sections  map[string]bool
	entries   []TopEntry
	errs      []error
	templated bool // some file of it has Jinja
}

func (r *topReader) fail(at location, format string, a ...any) {
	r.errs = append(r.errs, at.errorf(format, a...))
}

func (r *topReader) read(f file) {
	if r.done[f.path] {
		return
	}
	r.done[f.path] = true
	text, _ := read(r.tree.env.Files, f.path) // mapping says why it cannot be read
	r.templated = r.templated || strings.Contains(text, "{%") || strings.Contains(text, "{{")
	body, rendered, err := r.tree.mapping(f, nil)
	if err != nil {
		r.errs = append(r.errs, err)
		return
	}
	var included []file
	for m, at := range rendered.at.members(body) {
		if m.key == "include" {
			included = r.includes(m.value, at)
			continue
		}
		r.sections[value.Str(m.key)] = true
		targets, ok := m.value.(*value.Dict)
		if !ok && m.value != nil {
			r.fail(at, `a top file holds "%s:", then targets, then SLS names, but %v is %s`, environment.Base, m.key, describe(m.value))
		}
		for entry, at := range at.members(targets) {
			r.readEntry(value.Str(m.key), entry, at)
		}
	}
	for _, f := range included {
		r.read(f)
	}
}

func (r *topReader) includes(v any, at location) []file {
	names, ok := value.Items(v)
	if !ok {
		r.fail(at, "include must be a list, but it is %s", describe(v))
	}
	var files []file
	for i, name := range names {
		found, err := r.tree.find(value.Str(name))
		if errors.Is(err, errNoSLS) && glob.IsPattern(value.Str(name)) {
			continue
		} else if err != nil {
			r.fail(at.child(i), "%w", r.tree.explain(value.Str(name), err))
		}
		files = append(files, found...)
	}
	return files
}

func (r *topReader) readEntry(section string, m member, at location) {
	entry := TopEntry{Position: at.position(), environment: section}
	items, ok := value.Items(m.value)
	if name, single := m.value.(string); single {
		items = []any{name}
	} else if !ok && m.value != nil {
		r.fail(at, "a target must hold a list of SLS names, but it is %s", describe(m.value))
	}
	matcher := "compound"
	for i, item := range items {
		options, isOptions := item.(*value.Dict)
		if err := checkName(r.tree.env.Reported, value.Str(item), file{}); err != nil {
			r.fail(at.child(i), "%w", err)
		} else if !isOptions && item != nil {
			entry.Names = append(entry.Names, TopName{value.Str(item), at.child(i).position()})
		}
		for option, at := range at.child(i).members(options) {
			switch option.key {
			case "match":
				matcher = value.Str(option.value)
			case "order":
				entry.order, _ = option.value.(int)
			case "ignore_missing":
				entry.IgnoreMissing = value.Truthy(option.value)
			case section:
				entry.Names = append(entry.Names, TopName{value.Str(option.value), at.position()})
			default:
				r.fail(at, "a top file has no option %q%s", value.Str(option.key),
					suggest.Hint(value.Str(option.key), []string{"match", "order", "ignore_missing"}))
			}
		}
	}
	expression, err := target.FromSalt(value.Str(m.key), matcher)
	if err == nil {
		entry.Target, err = target.Parse(expression, r.tree.env.Groups)
	}
	if err != nil {
		r.fail(at, "%w", err)
		return
	}
	r.entries = append(r.entries, entry)
}
