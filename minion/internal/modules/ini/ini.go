// Package ini edits files of sections and options, and leaves their other lines as they are.
package ini

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state"
)

// States returns the ini states.
func States() []state.Func {
	return []state.Func{
		state.New("ini.options_present", "Set options in an INI file, which is created if need be.", optionsPresent),
		state.New("ini.options_absent", "Remove options from an INI file.", optionsAbsent),
		state.New("ini.sections_present", "Have sections in an INI file.", sectionsPresent),
		state.New("ini.sections_absent", "Remove sections from an INI file, with all that they hold.", sectionsAbsent),
	}
}

// Functions returns the ini functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("ini.get_option", "Return an option of an INI file, or None.", getOption),
	}
}

type fileArgs struct {
	Name      disk.Path `arg:"name,required" doc:"The file."`
	Separator string    `arg:"separator" default:"=" doc:"What stands between an option and its value."`
}

// editing returns the change that edit makes, and notes in changes.
func (a fileArgs) editing(env *function.Env, edit func(d *document, changes *value.Dict)) (state.Change, error) {
	if a.Separator == "" {
		return state.Change{}, errors.New("the separator is empty")
	}
	var changes *value.Dict
	change, err := file.EditingLines(env, a.Name, func(lines []string) []string {
		d := parse(lines, a.Separator)
		changes = value.NewDict()
		edit(d, changes)
		return d.lines()
	})
	// An old value may be the secret for whose sake the diff is withheld.
	if change.Apply != nil && change.Changes.At("diff") != disk.Withheld {
		change.Changes = changes
	}
	return change, err
}

// note records a change under its section, if it has one.
func note(changes *value.Dict, section, key string, change any) {
	if section != "" {
		inner, isDict := changes.At(section).(*value.Dict)
		if !isDict {
			inner = value.NewDict()
			changes.Set(section, inner)
		}
		changes = inner
	}
	changes.Set(key, change)
}

type presentArgs struct {
	fileArgs
	Sections *value.Dict `arg:"sections" doc:"Each section with a mapping of its options. An option that is given by itself goes before the first section."`
	Strict   bool        `arg:"strict" doc:"Remove the other options of these sections, and those before the first."`
	NoSpaces bool        `arg:"no_spaces" doc:"Write a new option with no blanks around the separator."`
}

// bySection returns the options as text, with those that are in no section under "".
func (a presentArgs) bySection() (*value.Dict, error) {
	sections := value.NewDict("", value.NewDict())
	for name, body := range a.Sections.All() {
		section := value.Str(name)
		options, isSection := body.(*value.Dict)
		if !isSection {
			section, options = "", value.NewDict(name, body)
		}
		if !sections.Has(section) {
			sections.Set(section, value.NewDict())
		}
		for key, v := range options.All() {
			key, text := value.Str(key), strings.TrimSpace(value.Str(v))
			trial := parse(nil, a.Separator)
			trial.addSection(section)
			trial.set(section, key, text)
			again := parse(lines.Split(lines.Join(trial.lines())), a.Separator)
			if again.last(section, func(e entry) bool { return e.key == key && e.value == text }) < 0 {
				return nil, fmt.Errorf("the option %q would not be read back as it is written; check its name, and indent further lines of its value", key)
			}
			sections.At(section).(*value.Dict).Set(key, text)
		}
	}
	return sections, nil
}

func optionsPresent(_ context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	if args.Sections.Len() == 0 {
		return state.None("There are no options to set in %s", args.Name), nil
	}
	sections, err := args.bySection()
	if err != nil {
		return state.Change{}, err
	}
	return args.editing(env, func(d *document, changes *value.Dict) {
		d.tight = args.NoSpaces
		for name, body := range sections.All() {
			section, options := name.(string), body.(*value.Dict)
			if d.addSection(section) {
				changes.Set(section, value.NewDict())
			}
			for _, e := range d.remove(section, func(e entry) bool { return args.Strict && e.key != "" && !options.Has(e.key) }) {
				note(changes, section, e.key, value.NewDict("before", e.value, "after", nil))
			}
			for key, text := range options.All() {
				if old := d.set(section, key.(string), text.(string)); old != text {
					note(changes, section, key.(string), value.NewDict("before", old, "after", text))
				}
			}
		}
	})
}

type absentArgs struct {
	fileArgs
	Sections *value.Dict `arg:"sections" doc:"Each section with a list of its options. A name with no list is an option before the first section."`
}

func optionsAbsent(_ context.Context, env *function.Env, args absentArgs) (state.Change, error) {
	return args.editing(env, func(d *document, changes *value.Dict) {
		for name, body := range args.Sections.All() {
			section, keys := value.Str(name), value.Texts(body)
			if _, isList := value.Items(body); !isList {
				section, keys = "", []string{section}
			}
			for _, e := range d.remove(section, func(e entry) bool { return e.key != "" && slices.Contains(keys, e.key) }) {
				note(changes, section, e.key, e.value)
			}
		}
	})
}

type sectionsArgs struct {
	fileArgs
	Sections []string `arg:"sections" doc:"The sections' names."`
}

func sectionsPresent(_ context.Context, env *function.Env, args sectionsArgs) (state.Change, error) {
	if strings.ContainsAny(strings.Join(args.Sections, ""), "\r\n") {
		return state.Change{}, errors.New("the name of a section is one line")
	}
	return args.editing(env, func(d *document, changes *value.Dict) {
		for _, section := range args.Sections {
			if d.addSection(section) {
				changes.Set(section, value.NewDict("before", nil, "after", value.NewDict()))
			}
		}
	})
}

func sectionsAbsent(_ context.Context, env *function.Env, args sectionsArgs) (state.Change, error) {
	return args.editing(env, func(d *document, changes *value.Dict) {
		for _, section := range args.Sections {
			for _, e := range d.remove(section, func(entry) bool { return section != "" }) {
				if e.isHeading {
					changes.Set(section, value.NewDict())
				} else if e.key != "" {
					note(changes, section, e.key, e.value)
				}
			}
		}
	})
}

type getArgs struct {
	Name      disk.Path `arg:"file_name,required" doc:"The file."`
	Section   string    `arg:"section" doc:"The section, or None for an option before the first."`
	Option    string    `arg:"option,required" doc:"The option."`
	Separator string    `arg:"separator" default:"=" doc:"What stands between an option and its value."`
}

func getOption(_ context.Context, _ *function.Env, args getArgs) (any, error) {
	text, err := lines.Read(string(args.Name))
	d := parse(text, args.Separator)
	if at := d.last(args.Section, func(e entry) bool { return e.key != "" && e.key == args.Option }); at >= 0 {
		return d.entries[at].value, nil
	}
	return nil, err
}
