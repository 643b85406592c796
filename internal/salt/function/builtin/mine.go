package builtin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

var errNoMine = errors.New("the mine is kept by the master, and there is none here")

func mineFunctions() []function.Func {
	return []function.Func{
		function.Reads("mine.get", "Return, by ID, what the nodes that match a target have published under a name.", mineGet),
		function.Changes("mine.send", "Call a function and publish what it returns.", func(ctx context.Context, env *function.Env, a struct {
			Name string `arg:"name,required" doc:"The function, or any name if mine_function gives the function."`
			anyArgs
		}) (any, error) {
			return true, publish(ctx, env, a.Name, a.Args, a.Kwargs)
		}),
		function.Changes("mine.update", "Publish everything that the pillar's mine_functions names.", mineUpdate),
		function.Changes("mine.delete", "Withdraw what this node published under a name.", func(ctx context.Context, env *function.Env, a struct {
			Name string `arg:"fun,required"`
		}) (any, error) {
			if env.Mine == nil {
				return nil, errNoMine
			}
			return true, env.Mine.Delete(ctx, a.Name)
		}),
		readsPillar("mine.valid", "Return the pillar's mine_functions.", func(pillar *value.Dict, _ struct{}) (any, error) {
			return pillar.At("mine_functions"), nil
		}),
	}
}

func mineGet(ctx context.Context, env *function.Env, a struct {
	targetArg
	Names       any    `arg:"fun,required" doc:"With a list of names, the result is a dict by name."`
	Type        string `arg:"tgt_type|expr_form" doc:"Without it, tgt is any target."`
	ExcludeSelf bool   `arg:"exclude_minion"`
}) (any, error) {
	expression, err := target.FromSalt(a.Target, a.Type)
	if err != nil || env.Mine == nil {
		return value.NewDict(), err
	}
	names, byName := value.Items(a.Names)
	if !byName {
		names = value.ListOf(strings.Split(value.Str(a.Names), ",")).Items
	}
	all := value.NewDict()
	for _, name := range names {
		published, err := env.Published(ctx, expression, value.Str(name))
		if err != nil {
			return nil, err
		}
		if a.ExcludeSelf {
			published.Delete(env.ID)
		}
		if !byName && len(names) == 1 {
			return published, nil
		} else if published.Len() > 0 {
			all.Set(name, published)
		}
	}
	return all, nil
}

func mineUpdate(ctx context.Context, env *function.Env, a struct {
	Functions *value.Dict `arg:"mine_functions" doc:"Used in place of the pillar's."`
}) (any, error) {
	if a.Functions == nil {
		pillar, err := env.ReadPillar()
		if err != nil {
			return nil, err
		}
		a.Functions, _ = pillar.At("mine_functions").(*value.Dict)
	}
	var errs []error
	for name, definition := range a.Functions.All() {
		positional, keywords := args.Split(definition)
		if err := publish(ctx, env, value.Str(name), positional, keywords); err != nil {
			errs = append(errs, fmt.Errorf("mine_functions: %s: %w", value.Str(name), err))
		}
	}
	return true, errors.Join(errs...)
}

func publish(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) error {
	if env.Mine == nil {
		return errNoMine
	}
	if keywords.Has("allow_tgt") {
		return errors.New("allow_tgt is not supported: every node can read the mine, so nothing was published")
	}
	called := name
	if alias, found := keywords.Delete("mine_function"); found {
		called = value.Str(alias)
	}
	ctx, release, err := function.Nested(ctx)
	defer release()
	if err != nil {
		return err
	}
	data, err := env.Call(ctx, called, positional, keywords)
	if err != nil {
		return err
	}
	if err := env.RefuseSecrets("every node can read the mine", name, data); err != nil {
		return fmt.Errorf("%s was not published: %w", name, err)
	}
	return env.Mine.Send(ctx, name, data)
}
