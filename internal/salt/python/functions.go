package python

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
)

// description is a function that has been loaded.
type description struct {
	params  []args.Param
	watches bool
}

// describe returns nil if the tree has no such function. The error is then why, if it has [function.ErrNoFunction] in it.
func (s *Session) describe(env *function.Env, folder, name string) (*description, error) {
	paths, err := s.providers(env, folder, name)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	key := [2]string{folder, name}
	if known, found := s.described.Load(key); found {
		return known.(*description), nil
	}
	answer, err := s.do(s.ctx, env, paths[0], "describe", folder, name)
	found, _ := answer.(*value.Dict)
	if err != nil || found.Len() == 0 {
		return nil, err
	} else if why, isDeclined := found.Get("declined"); isDeclined {
		return nil, fmt.Errorf("%w %q here, because %s", function.ErrNoFunction, name, value.Str(why))
	}
	d := &description{watches: found.At("watches") == true}
	for _, parameter := range value.Texts(found.At("parameters")) {
		d.params = append(d.params, args.Param{Name: parameter, Type: "any"})
	}
	s.described.Store(key, d)
	return d, nil
}

// Function implements [function.Python].
func (s *Session) Function(env *function.Env, name string) (function.Func, bool, error) {
	d, err := s.describe(env, outline.Modules, name)
	if d == nil {
		return function.Func{}, false, err
	}
	call := func(ctx context.Context, env *function.Env, positional []any, keywords *value.Dict) (any, error) {
		answer, err := s.do(ctx, env, name, "call", name, value.NewList(positional...), keywords)
		if err != nil {
			return nil, err
		}
		returned, status := answer.(value.Tuple)[0], answer.(value.Tuple)[1]
		if value.Truthy(status) {
			return nil, &function.Failed{Value: returned, Reason: fmt.Sprintf("%s set the retcode %s", name, value.Str(status))}
		}
		return returned, nil
	}
	signature := func() []args.Param { return d.params }
	return function.Func{Name: name, Signature: signature, HeedsTest: true, InPython: true, Call: call}, true, nil
}

// HasModule implements [function.Python].
func (s *Session) HasModule(module string) bool {
	files, err := s.outline(outline.Modules)
	return err != nil || slices.ContainsFunc(files, func(f outline.File) bool { return f.MayBe(module) })
}

// Names returns the functions that the files of a folder spell out, under the files' own names.
func (s *Session) Names(folder string) (names []string, _ error) {
	files, err := s.outline(folder)
	for _, f := range files {
		for _, called := range f.Functions {
			names = append(names, f.Names[0]+"."+called)
		}
	}
	return names, err
}

// Render implements [function.Python].
func (s *Session) Render(ctx context.Context, env *function.Env, name, text string, vars *value.Dict) (any, error) {
	if env.Sealed != nil && env.Sealed.Open(text) != text {
		return nil, fmt.Errorf("%s: a Python file cannot hold an encrypted value; keep the value in a YAML file", name)
	}
	return s.do(ctx, env, name, "render", name, text, vars)
}

// Pillar calls the function ext_pillar of a file with the node's ID, env's pillar and config.
func (s *Session) Pillar(ctx context.Context, env *function.Env, file string, config any) (*value.Dict, error) {
	answer, err := s.do(ctx, env, file, "pillar", file, config)
	data, isDict := answer.(*value.Dict)
	if err == nil && !isDict && answer != nil {
		err = fmt.Errorf("%s: ext_pillar must return a dict, not a %s", file, value.TypeName(answer))
	}
	return data.Clone(), err
}

// Grains returns what the functions in _grains give. As in Salt, one that raises an exception gives
// nothing and does not stop the others. But a file that cannot be loaded is an error.
func (s *Session) Grains(ctx context.Context, env *function.Env) (grains *value.Dict, failures []error, _ error) {
	files, err := s.outline(outline.Grains)
	if err != nil || len(files) == 0 {
		return nil, nil, err
	}
	paths := value.NewList()
	for _, f := range files {
		if f.Err != nil {
			return nil, nil, f.Err
		}
		paths.Append(f.Path)
	}
	answer, err := s.do(ctx, env, outline.Grains, "grains", paths)
	if err != nil {
		return nil, nil, err
	}
	raised, _ := value.Items(answer.(value.Tuple)[1])
	for _, exception := range raised {
		failures = append(failures, failure(outline.Grains, exception))
	}
	return answer.(value.Tuple)[0].(*value.Dict), failures, nil
}

// State is a state function of the tree.
type State struct {
	Params []args.Param
	// Watches is set if its module has a mod_watch.
	Watches bool

	session *Session
	name    string
}

// Outcome is what a state function returned.
type Outcome struct {
	// Result is true, false, or nil for a change that was only predicted.
	Result   any
	Comment  string
	Changes  *value.Dict
	Warnings []string
}

// State returns the tree's state function of that name, or nil. An error with [function.ErrNoFunction] in it says why there is none.
func (s *Session) State(env *function.Env, name string) (*State, error) {
	d, err := s.describe(env, outline.States, name)
	if d == nil {
		return nil, err
	}
	return &State{Params: d.params, Watches: d.watches, session: s, name: name}, nil
}

// Run calls the function, or with watching its module's mod_watch.
func (f *State) Run(ctx context.Context, env *function.Env, keywords *value.Dict, watching bool) (Outcome, error) {
	answer, err := f.session.do(ctx, env, f.name, "state", f.name, keywords, watching)
	if err != nil {
		return Outcome{}, err
	}
	returned, _ := answer.(*value.Dict)
	changes, hasChanges := returned.At("changes").(*value.Dict)
	result, hasResult := returned.Get("result")
	if _, isBool := result.(bool); !hasChanges || !hasResult || !isBool && result != nil {
		return Outcome{}, fmt.Errorf(`%s must return a dict with a "result" of True, False or None and a dict of "changes"`, f.name)
	}
	comment := strings.Join(value.Texts(returned.At("comment")), "\n")
	return Outcome{Result: result, Comment: comment, Changes: changes, Warnings: value.Texts(returned.At("warnings"))}, nil
}
