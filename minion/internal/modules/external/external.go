// Package external runs the programs in a tree's _modules and _states folders. Each
// call starts the program, writes one JSON request to it, and reads one JSON answer.
package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type openArgs struct {
	Args   []any       `arg:"*args"`
	Kwargs *value.Dict `arg:"**kwargs"`
}

// Function returns the execution function called name, if a program in _modules is named for its module.
func Function(env *function.Env, name string) (function.Func, bool, error) {
	p, err := find(env, "_modules", name)
	if p == nil {
		return function.Func{}, false, err
	}
	return function.HeedsTest(name, "Run "+p.file+".", func(ctx context.Context, env *function.Env, a openArgs) (any, error) {
		answer, err := p.ask(ctx, env, "call", "args", value.NewList(a.Args...), "kwargs", a.Kwargs)
		if err == nil && !answer.Has("return") {
			err = fmt.Errorf(`%s: the answer has neither "return" nor "error"`, p.file)
		}
		return answer.At("return"), err
	}), true, nil
}

// State returns the state function called name, if a program in _states is named for its module.
func State(env *function.Env, name string) (state.Func, bool, error) {
	p, err := find(env, "_states", name)
	if p == nil {
		return state.Func{}, false, err
	}
	return state.Func{Name: name, Doc: "Run " + p.file + ".", Params: args.Params[openArgs], Look: p.look(false), OnWatch: p.look(true)}, true, nil
}

// stateAnswer is the answer of either half of a state function.
type stateAnswer struct {
	Pending  *bool       `arg:"pending"`
	Comment  string      `arg:"comment"`
	Changes  *value.Dict `arg:"changes"`
	Warnings []string    `arg:"warnings"`
}

func (p *program) look(watched bool) state.Look {
	return func(ctx context.Context, env *function.Env, keywords *value.Dict) (state.Change, error) {
		ask := func(ctx context.Context, phase string) (stateAnswer, error) {
			raw, err := p.ask(ctx, env, phase, "kwargs", keywords, "watched", watched)
			answer, malformed := args.Bind[stateAnswer](args.Params[stateAnswer](), nil, raw)
			if malformed != nil {
				malformed = fmt.Errorf("%s: in its answer, %w", p.file, malformed)
			}
			return answer, errors.Join(err, malformed)
		}
		seen, err := ask(ctx, "look")
		switch {
		case err != nil:
			return state.Change{}, err
		case seen.Pending == nil:
			return state.Change{}, fmt.Errorf(`%s: the answer to a look needs "pending", true or false`, p.file)
		case !*seen.Pending:
			return state.Change{Summary: seen.Comment, Warnings: seen.Warnings}, nil
		}
		summary := cmp.Or(seen.Comment, "run "+p.file)
		if seen.Changes.Len() == 0 {
			seen.Changes = value.NewDict("action", summary) // so that watchers learn of it
		}
		return state.Change{Summary: summary, Changes: seen.Changes, Warnings: seen.Warnings, Apply: func(ctx context.Context, done *state.Outcome) error {
			did, err := ask(ctx, "apply")
			done.Comment, done.Changes = cmp.Or(did.Comment, done.Comment), cmp.Or(did.Changes, done.Changes)
			return err
		}}, nil
	}
}
