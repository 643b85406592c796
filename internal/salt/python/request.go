package python

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// request is one operation of runtime/orch/serve.py that is under way.
type request struct {
	session *Session
	env     *function.Env
}

// do returns what an operation gives. subject names what it runs, for an error that has no line.
func (s *Session) do(ctx context.Context, env *function.Env, subject, operation string, arguments ...any) (any, error) {
	if env.Fleeting != nil {
		env.Fleeting() // Python can read anything.
	}
	c, err := s.child(env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	r := &request{session: s, env: env}
	opts := env.Opts()
	opts.Update(value.NewDict("confined", c.cell != nil, "__env__", environment.Of(env.Environment)))
	encoded, err := r.encodeAll([]any{value.NewList(arguments...), opts}, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	defer c.stopWith(ctx)()
	defer c.stopWith(s.ctx)()
	defer noteDenied(ctx, c.cell, subject)
	number, messages, release := c.open()
	defer release()
	c.send("request", number, operation, encoded[0], encoded[1])
	for {
		select {
		case <-c.ended:
			return nil, fmt.Errorf("%s: %w", subject, c.whyEnded())
		case message := <-messages:
			switch message[0] {
			case "done":
				return r.decode(message[2]), nil
			case "failed":
				return nil, failure(subject, r.decode(message[2]))
			}
			kind, answer := r.reply(ctx, message[3:])
			c.send("answer", message[2], kind, answer)
		}
	}
}

func noteDenied(ctx context.Context, cell Cell, subject string) {
	if cell == nil {
		return
	}
	if denied := cell.TakeDenied(); len(denied) > 0 {
		function.NoteDenied(ctx, fmt.Sprintf("did not let %s %s", subject, strings.Join(denied, ", ")))
	}
}

// declined is the text of an error that had [function.ErrDeclined] in it before it went through Python.
type declined string

func (d declined) Error() string      { return string(d) }
func (declined) Is(target error) bool { return target == function.ErrDeclined }

// failure returns an exception as an error at the innermost of the tree's lines.
func failure(subject string, described any) error {
	const mostCallers = 5
	exception, _ := described.(*value.Dict)
	frames, _ := value.Items(exception.At("frames"))
	var places []source.Position
	for _, frame := range slices.Backward(frames) {
		parts, _ := value.Items(frame)
		line, _ := parts[1].(int)
		places = append(places, source.Position{File: value.Str(parts[0]), Line: line, Text: value.Str(parts[2])})
	}
	if places = slices.Compact(places); len(places) == 0 {
		places = []source.Position{{File: subject}}
	}
	message := value.Str(exception.At("message"))
	for _, caller := range places[1:min(len(places), 1+mostCallers)] {
		message += fmt.Sprintf("; called from %s", caller)
	}
	if exception.At("declined") == true {
		return places[0].Errorf("%w", declined(message))
	}
	return places[0].Errorf("%s", message)
}

// reply returns the kind of failure, which is "" for none, and the encoded answer or message.
func (r *request) reply(ctx context.Context, ask []any) (kind string, encoded any) {
	question, isTest, isLoading := ask[0], ask[2] == true, ask[3] == true
	arguments, _ := value.Items(r.decode(ask[1]))
	env := *r.env
	env.Test = env.Test || isTest // A module may set __opts__["test"] to see what a state would do.
	if isLoading {
		env.Python = nil // It would wait for the module that is being loaded.
	}
	answer, err := r.answer(ctx, &env, question, arguments)
	if err == nil {
		encoded, err = r.encode(answer, 0)
	}
	switch {
	case errors.Is(err, function.ErrDeclined):
		return "declined", r.encodeText(err.Error())
	case err != nil:
		return "failed", r.encodeText(err.Error())
	}
	return "", encoded
}

func (r *request) answer(ctx context.Context, env *function.Env, question any, arguments []any) (any, error) {
	s, first := r.session, value.Str(arguments[0])
	switch question {
	case "source":
		return s.source(first)
	case "names":
		return s.names(env, first)
	case "providers":
		paths, err := s.providers(env, first, value.Str(arguments[1]))
		return value.ListOf(paths), err
	case "has":
		return s.has(env, first, value.Str(arguments[1])), nil
	case "call":
		positional, _ := value.Items(arguments[2])
		keywords, _ := arguments[3].(*value.Dict)
		return s.callBack(ctx, env, first, value.Str(arguments[1]), positional, keywords)
	}
	return useData(env, question, first, arguments[1:])
}

// source returns the path and text of the module or package at stem. The path is "" for a folder with no __init__.py.
func (s *Session) source(stem string) (any, error) {
	for _, name := range []string{stem + "/__init__.py", stem + ".py"} {
		if data, err := fs.ReadFile(s.files, name); err == nil {
			return value.Tuple{name, string(data)}, nil
		} else if source.IsUnreadable(err) || errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	if info, err := fs.Stat(s.files, stem); err == nil && info.IsDir() {
		return value.Tuple{"", ""}, nil
	}
	return nil, nil
}

func (s *Session) names(env *function.Env, folder string) (any, error) {
	own, err := s.Names(folder)
	return value.ListOf(slices.Concat(s.builtIn(env, folder), own)), err
}

// has reports whether there is a function of that name outside Python.
func (s *Session) has(env *function.Env, folder, name string) bool {
	if folder == outline.Modules {
		f, err := env.FindBuiltIn(name)
		return !env.Lacks(name, err) && !env.Hides(f)
	}
	return s.isBuiltIn(env, folder, name)
}

func (s *Session) callBack(ctx context.Context, env *function.Env, folder, name string, positional []any, keywords *value.Dict) (any, error) {
	ctx, release, err := function.Nested(ctx)
	defer release()
	if err != nil {
		return nil, err
	}
	if folder == outline.States {
		return s.options.States.Apply(ctx, env, name, positional, keywords)
	}
	f, err := env.FindBuiltIn(name)
	if err != nil {
		return nil, err
	}
	return function.Lenient(f.Call(ctx, env, positional, keywords))
}

// useData reads or changes the top level of the grains or the pillar, for this job.
func useData(env *function.Env, question any, name string, arguments []any) (_ any, err error) {
	data := env.Grains
	if name == "pillar" {
		if data, err = env.ReadPillar(); err != nil {
			return nil, err
		}
	}
	switch {
	case question == "keys":
		return value.NewList(data.Keys()...), nil
	case question == "get":
		v, found := data.Get(arguments[0])
		return value.Tuple{found, v}, nil
	case data == nil:
		return nil, fmt.Errorf("there is no %s here", name)
	case question == "set":
		data.Set(arguments[0], arguments[1])
	default:
		data.Delete(arguments[0])
	}
	return nil, nil
}
