package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
)

type managedArgs struct {
	placement
	fetch.Request
	fetch.Template
	Contents   any         `arg:"contents" doc:"The content, as text or a list of lines."`
	FromPillar []string    `arg:"contents_pillar" doc:"The pillar key that holds the content, or a list of keys."`
	FromGrains []string    `arg:"contents_grains" doc:"The grain that holds the content, or a list of grains."`
	Delimiter  string      `arg:"contents_delimiter" default:":" doc:"What separates the levels of those keys."`
	Newline    bool        `arg:"contents_newline" default:"true" doc:"With false, the contents do not end in a newline."`
	AllowEmpty bool        `arg:"allow_empty" default:"true" doc:"With false, empty contents are an error."`
	Replace    bool        `arg:"replace" default:"true" doc:"With false, an existing file keeps its content."`
	Attributes *attributes `arg:"attrs" doc:"All the attributes that it has, in chattr's letters. With i or a, the state still updates it, and that cannot be undone."`
}

func managed(ctx context.Context, env *function.Env, args managedArgs) (state.Change, error) {
	if len(args.Source) == 1 && !value.Truthy(args.Source[0]) {
		args.Source = nil
	}
	contents, err := args.contents(env)
	if err != nil {
		return state.Change{}, err
	}
	args.Destination = string(args.Name)
	var source *fetch.File
	var warnings []string
	change, err := args.look(ctx, env, args.Replace, func() (content, error) {
		if contents != nil {
			text, err := args.Render(ctx, env, "contents", args.join(contents), accumulatorVars(env, args.Name, value.NewDict()))
			return literal(text), err
		}
		if len(args.Source) == 0 {
			return nil, nil
		}
		if source, err = fetch.Find(ctx, env, args.Request); err != nil {
			return nil, err
		}
		if source.TreePath() != "" && source.DropHash() {
			warnings = append(warnings, "source_hash is ignored for a salt:// source")
		}
		if args.Engine == "" {
			return sourced{streamed{source}, source}, nil
		}
		if source.IsLocal() && isSameFile(source.LocalPath(), string(args.Name)) {
			return nil, fmt.Errorf("%s is its own template, which rendering would destroy; keep the template elsewhere", args.Name)
		}
		text, err := source.RenderWhole(ctx, args.Template, accumulatorVars(env, args.Name, args.vars(source)))
		return sourced{literal(text), source}, err
	})
	if err == nil && args.Attributes != nil {
		change.Only, change.Draft = "", nil
		change, err = args.withAttributes(change, *args.Attributes)
	}
	change.Warnings = append(change.Warnings, warnings...)
	if source != nil {
		change = source.CloseAfter(change)
	}
	return change, err
}

// vars are the arguments that a template may read.
func (a managedArgs) vars(source *fetch.File) *value.Dict {
	vars := value.NewDictFor(5 + a.Context.Len() + a.Defaults.Len())
	vars.SetPairs("name", string(a.Name), "source", source.String(), "user", orNone(a.User), "group", orNone(a.Group), "mode", nil)
	if a.Mode.mode != nil {
		vars.Set("mode", a.Mode.mode.String())
	}
	return vars
}

func orNone(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// contents returns the content that the arguments hold or point to, or nil.
func (a managedArgs) contents(env *function.Env) (contents any, err error) {
	given := 0
	for _, isGiven := range []bool{len(a.Source) > 0, a.Contents != nil, a.FromPillar != nil, a.FromGrains != nil} {
		if isGiven {
			given++
		}
	}
	switch contents = a.Contents; {
	case given > 1:
		return nil, errors.New("give only one of source, contents, contents_pillar and contents_grains")
	case a.Mode.keep && given == 1 && len(a.Source) == 0:
		return nil, errors.New("mode: keep needs a source")
	case a.FromPillar != nil:
		contents, err = a.lookUp("pillar key", env.Pillar, a.FromPillar)
	case a.FromGrains != nil:
		contents, err = a.lookUp("grain", env.Grains, a.FromGrains)
	}
	if contents != nil && !a.AllowEmpty && !value.Truthy(contents) {
		return nil, errors.New("the contents are empty, and allow_empty is false")
	}
	if items, isList := value.Items(contents); isList && len(items) == 0 {
		return nil, errors.New("the contents are an empty list; write '' for an empty file")
	}
	return contents, cmp.Or(err, checkLines("contents", contents))
}

// checkLines refuses a list with a member that has no value, which would be written as None.
func checkLines(argument string, v any) error {
	items, _ := value.Items(v)
	if at := slices.Index(items, nil); at >= 0 {
		return fmt.Errorf("line %d of the %s has no value; quote one that starts with #", at+1, argument)
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (a managedArgs) lookUp(kind string, data *value.Dict, keys []string) (any, error) {
	var parts []string
	for _, key := range keys {
		found, exists := value.Lookup(data, key, a.Delimiter)
		if !exists {
			return nil, fmt.Errorf("there is no %s %q", kind, key)
		}
		if !a.AllowEmpty && !value.Truthy(found) {
			return nil, fmt.Errorf("the %s %q is empty, and allow_empty is false", kind, key)
		}
		if len(keys) == 1 {
			return found, nil
		}
		if found == nil {
			return nil, fmt.Errorf("the %s %q has no value", kind, key)
		}
		if err := checkLines(kind+" "+key, found); err != nil {
			return nil, err
		}
		parts = append(parts, texts(found)...)
	}
	return strings.Join(parts, "\n"), nil
}

// join makes a text of contents, in which every line ends in "\n". Binary data stays as it is.
func (a managedArgs) join(contents any) string {
	if data, isBytes := contents.(value.Bytes); isBytes {
		if disk.IsBinary(string(data)) {
			return string(data)
		}
		contents = string(data)
	}
	var text strings.Builder
	for _, part := range texts(contents) {
		text.WriteString(terminated(part))
	}
	if !a.Newline {
		return strings.TrimRight(text.String(), "\n")
	}
	return text.String()
}

// texts returns the members of a list, or else the value itself, as text.
func texts(v any) []string {
	items, isList := value.Items(v)
	if !isList {
		items = []any{v}
	}
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = value.Str(item)
	}
	return parts
}

// terminated returns text with each of its lines ending in "\n".
func terminated(text string) string {
	return endLine(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
}

// endLine ends the last line of text, if it has one.
func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
