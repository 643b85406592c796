// Package grains holds the states that store grains on a node.
package grains

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type grainArgs struct {
	Name      string `arg:"name,required" doc:"A path such as a:b:c."`
	Delimiter string `arg:"delimiter" default:":"`
}

type valueArgs struct {
	grainArgs
	Value any `arg:"value,required"`
}

type forceArg struct {
	Force bool `arg:"force" doc:"Also if a list or a dict would replace, or be replaced by, another value."`
}

// States returns grains.*.
func States() []state.Func {
	return []state.Func{
		state.New("grains.present", "Give a grain a value.", present),
		state.New("grains.absent", "Set a grain to None, or remove it.", absent),
		state.New("grains.exists", "Fail unless a grain exists.", exists),
		state.New("grains.append", "Add a value to a grain that exists and is a list.", appendValue),
		state.New("grains.list_present", "Have a value, or several, in a grain that is a list.", listPresent),
		state.New("grains.list_absent", "Keep a value, or several, out of a grain that is a list.", listAbsent),
	}
}

func (a grainArgs) current(env *function.Env) (any, bool) {
	return value.Lookup(env.Grains, a.Name, a.Delimiter)
}

// set is the change that calls grains.set with v and more keywords.
func (a grainArgs) set(env *function.Env, summary string, changes *value.Dict, v any, keywords ...any) state.Change {
	top, _, _ := strings.Cut(a.Name, a.Delimiter)
	subjects := []undo.Subject{{Kind: UndoKind(), Name: top}}
	return state.Change{Summary: summary, Changes: changes, Undo: subjects, Apply: func(ctx context.Context, _ *state.Outcome) error {
		answer, err := env.Call(ctx, "grains.set", []any{a.Name, v}, value.NewDict(append(keywords, "delimiter", a.Delimiter)...))
		if verdict, _ := answer.(*value.Dict); verdict.At("result") == false {
			return errors.New(value.Str(verdict.At("comment")))
		}
		return err
	}}
}

func present(_ context.Context, env *function.Env, a struct {
	valueArgs
	forceArg
}) (state.Change, error) {
	if err := builtin.CheckGrain(env, a.Name, a.Value); err != nil {
		return state.Change{}, err
	}
	if current, found := a.current(env); found && value.Equal(current, a.Value) {
		return state.None("The grain %s is already set", a.Name), nil
	}
	summary := fmt.Sprintf("set the grain %s to %s", a.Name, value.Str(a.Value))
	return a.set(env, summary, value.NewDict(a.Name, a.Value), a.Value, "force", a.Force), nil
}

func absent(_ context.Context, env *function.Env, a struct {
	grainArgs
	Destructive bool `arg:"destructive" doc:"Remove the key too."`
	forceArg
}) (state.Change, error) {
	switch current, found := a.current(env); {
	case !found || current == nil && !a.Destructive:
		return state.None("The grain %s has no value", a.Name), nil
	case a.Destructive:
		return a.set(env, "remove the grain "+a.Name, value.NewDict("deleted", a.Name), nil, "force", a.Force, "destructive", true), nil
	}
	return a.set(env, "set the grain "+a.Name+" to None", value.NewDict("grain", a.Name, "value", nil), nil, "force", a.Force), nil
}

func exists(_ context.Context, env *function.Env, a grainArgs) (state.Change, error) {
	if _, found := a.current(env); !found {
		return state.Change{}, fmt.Errorf("there is no grain %s", a.Name)
	}
	return state.None("The grain %s exists", a.Name), nil
}

// members returns the grain as a list. One that is absent or empty has none.
func (a grainArgs) members(env *function.Env) ([]any, error) {
	current, _ := a.current(env)
	items, isList := value.Items(current)
	if !isList && value.Truthy(current) {
		return nil, fmt.Errorf("the grain %s is %s, not a list", a.Name, value.Repr(current))
	}
	return items, nil
}

func (a valueArgs) values() []any {
	if items, isList := value.Items(a.Value); isList {
		return items
	}
	return []any{a.Value}
}

// without returns those of items that are not in others.
func without(items, others []any) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		return slices.ContainsFunc(others, func(other any) bool { return value.Equal(item, other) })
	})
}

// add is the change that puts the values that are missing after members.
func (a valueArgs) add(env *function.Env, members []any) state.Change {
	missing := without(a.values(), members)
	if len(missing) == 0 {
		return state.None("The grain %s already holds %s", a.Name, value.Str(a.Value))
	}
	summary := fmt.Sprintf("add %s to the grain %s", value.Str(a.Value), a.Name)
	return a.set(env, summary, value.NewDict("added", value.NewList(missing...)), value.NewList(slices.Concat(members, missing)...), "force", true)
}

func listPresent(_ context.Context, env *function.Env, a valueArgs) (state.Change, error) {
	members, err := a.members(env)
	return a.add(env, members), errors.Join(err, builtin.CheckGrain(env, a.Name, a.Value))
}

func appendValue(_ context.Context, env *function.Env, a struct {
	valueArgs
	Convert bool `arg:"convert" doc:"Make a list of a grain that is not one."`
}) (state.Change, error) {
	current, found := a.current(env)
	members, isList := value.Items(current)
	switch {
	case !found:
		return state.Change{}, fmt.Errorf("there is no grain %s; grains.list_present makes one", a.Name)
	case !isList && !a.Convert:
		return state.Change{}, fmt.Errorf("the grain %s is not a list; give convert: true to make it one", a.Name)
	case !isList && current != nil:
		members = []any{current}
	}
	return a.add(env, members), builtin.CheckGrain(env, a.Name, a.Value)
}

func listAbsent(_ context.Context, env *function.Env, a valueArgs) (state.Change, error) {
	members, err := a.members(env)
	kept := without(members, a.values())
	if len(kept) == len(members) {
		return state.None("The grain %s does not hold %s", a.Name, value.Str(a.Value)), err
	}
	summary := fmt.Sprintf("remove %s from the grain %s", value.Str(a.Value), a.Name)
	return a.set(env, summary, value.NewDict("deleted", value.NewList(without(members, kept)...)), value.NewList(kept...), "force", true), nil
}
