// Package trigger reads what makes the master act unasked: the reactor's rules, the
// reactions that they name, and the schedule. It does no I/O but read the tree.
package trigger

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

// Dir is the folder of the state tree that holds the entries.
const Dir = tree.EventsDir

const maxFile = 1 << 20

// Files holds the text of each file of entries, by its path in the tree.
type Files map[string]string

// Read returns the files of entries. Where two layers hold the same one, the first wins.
func Read(layers ...fs.FS) (files Files, faults []error) {
	files = Files{}
	for _, layer := range slices.Backward(layers) {
		entries, err := fs.ReadDir(layer, Dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, source.Position{File: Dir}.Errorf("%w", err))
			clear(files) // it may hold any of them
		}
		for _, entry := range entries {
			at := source.Position{File: path.Join(Dir, entry.Name())}
			if !isRead(at.File) {
				continue
			}
			delete(files, at.File)
			if info, err := fs.Stat(layer, at.File); err == nil && info.Size() > maxFile {
				faults = append(faults, at.Errorf("it is larger than the limit of %d MiB; split it", maxFile>>20))
			} else if data, err := fs.ReadFile(layer, at.File); err != nil {
				faults = append(faults, at.Errorf("%w", err))
			} else {
				files[at.File] = source.Text(data)
			}
		}
	}
	return files, faults
}

// Set is the entries that are sound, and why the others are not.
type Set struct {
	Rules     []*Rule
	Schedules []*Schedule
	Faults    []error
	// Taken is the text from which each file's entries are.
	Taken Files
}

// Parse reads the entries. One that is broken does not stop the others. A file in which
// they cannot be told apart is refused, and its text in earlier, if it has one, stands in.
func Parse(files, earlier Files) *Set {
	set := &Set{Taken: Files{}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := set.addFile(name, files[name]); err != nil {
			set.fault(err)
			if text, found := earlier[name]; found && set.addFile(name, text) == nil {
				set.fault(source.Position{File: name}.Errorf("its entries stay as they were before this edit"))
			} else {
				set.fault(source.Position{File: name}.Errorf("none of its entries is used"))
			}
		}
	}
	return set
}

func (s *Set) addFile(name, text string) error {
	origin := func(line int) source.Position { return source.At(name, text, line) }
	document, err := saltyaml.Parse(text)
	if fault, failed := errors.AsType[*saltyaml.Error](err); failed {
		return spot{origin, saltyaml.Place{Line: fault.Line}}.errorf("%s", fault.Message)
	}
	root := spot{origin, document.Root}
	if err := checkOutline(document.Value, root); err != nil {
		return err
	}
	s.Taken[name] = text
	sections, _ := document.Value.(*value.Dict)
	for i, key := range sections.Keys() {
		switch section := sections.At(key); {
		case section == nil:
		case key == "reactor":
			s.addRules(section, root.child(i))
		default:
			s.addSchedules(section, root.child(i), document.Secrets)
		}
	}
	return nil
}

// checkOutline looks for a line that stands where a section or a schedule would, and is none.
// It may be the window, the test or the operator of the entry above, which must not run without.
func checkOutline(file any, root spot) error {
	sections, isDict := file.(*value.Dict)
	if !isDict && file != nil {
		return root.errorf("want the keys reactor and schedule here")
	}
	known := []string{"reactor", "schedule"}
	for i, key := range sections.Keys() {
		at, name := root.child(i), value.Str(key)
		if !slices.Contains(known, name) {
			return at.errorf("want reactor or schedule, not %q%s", name, suggest.Hint(name, known))
		}
		schedules, _ := sections.At(key).(*value.Dict)
		for j, entry := range schedules.Keys() {
			if _, isDict := schedules.At(entry).(*value.Dict); name == "schedule" && (!isDict || entry == "kwargs") {
				return at.child(j).errorf("%s is no schedule; indent it under the one that it belongs to, or give it its settings", value.Str(entry))
			}
		}
	}
	return nil
}

func (s *Set) fault(err error) { s.Faults = append(s.Faults, err) }

// spot is a place in a file that has been read as YAML.
type spot struct {
	origin func(line int) source.Position
	place  saltyaml.Place
}

func (s spot) position() source.Position {
	at := s.origin(s.place.Line)
	if strings.Contains(at.Text, "!secret") {
		at.Text = ""
	}
	return at
}

func (s spot) errorf(format string, a ...any) error { return s.position().Errorf(format, a...) }

func (s spot) child(i int) spot { return spot{s.origin, s.place.Child(i)} }

// settings is keywords, each with the place where it was written.
type settings struct {
	*value.Dict
	at    spot
	spots map[string]spot
}

func newSettings(dict *value.Dict, at spot) settings {
	s := settings{value.NewDict(), at, map[string]spot{}}
	s.add(dict, at)
	return s
}

func (s settings) add(dict *value.Dict, at spot) {
	s.Update(dict)
	for i, key := range dict.Keys() {
		s.spots[value.Str(key)] = at.child(i)
	}
}

// spotOf returns where a key was written, or else where they all were.
func (s settings) spotOf(key string) spot {
	if at, found := s.spots[key]; found {
		return at
	}
	return s.at
}

// nameError is a fault that does not depend on any value.
type nameError struct{ error }

// bind fills a struct as package args describes, and refuses a keyword that it has no place for.
func bind[A any](what string, positional []any, given settings) (bound A, err error) {
	params := args.Params[A]()
	if unknown := args.Unknown(params, given.Dict); len(unknown) > 0 {
		return bound, nameError{given.spotOf(unknown[0]).errorf("%s has no argument %q%s", what, unknown[0], suggest.Hint(unknown[0], args.Names(params)))}
	}
	if bound, err = args.Bind[A](params, positional, given.Dict); err == nil {
		return bound, nil
	}
	at := given.at
	if fault, ok := errors.AsType[*args.Error](err); ok {
		at = given.spotOf(fault.Argument)
	}
	return bound, at.errorf("%s: %w", what, err)
}

func (e nameError) Unwrap() error { return e.error }
