// Package module holds the states that call execution functions.
package module

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type runArgs struct {
	Name  string      `arg:"name" doc:"In the old syntax, the function. Its own name argument is then m_name."`
	Runas string      `arg:"runas" doc:"Given to each function that takes it."`
	Rest  *value.Dict `arg:"**kwargs" doc:"Functions, each with a list of its arguments; or, in the old syntax, the arguments."`
}

// States returns module.*.
func States() []state.Func {
	wait := func(context.Context, *function.Env, runArgs) (state.Change, error) {
		return state.None("Nothing that it watches has changed"), nil
	}
	return []state.Func{
		state.New("module.run", "Call execution functions.", run).Watching(state.Typed(run)),
		state.New("module.wait", "Call execution functions when something watched has changed.", wait).Watching(state.Typed(run)),
		state.New("module.watch", "The same as module.wait.", wait).Watching(state.Typed(run)),
	}
}

// invocation is a function with its arguments.
type invocation struct {
	function.Func
	// label is its key among the changes.
	label      string
	positional []any
	keywords   *value.Dict
}

func run(_ context.Context, env *function.Env, a runArgs) (change state.Change, err error) {
	var invocations []invocation
	isOld := a.Rest.Len() == 0 || slices.ContainsFunc(a.Rest.Keys(), func(key any) bool { return !strings.Contains(value.Str(key), ".") })
	if isOld {
		invocations, change.Warnings, err = oldSyntax(env, a)
	} else {
		invocations, err = newSyntax(env, a)
	}
	var names []string
	for _, i := range invocations {
		names = append(names, i.Name)
		switch {
		case a.Runas == "" || i.keywords.Has("runas"):
		case slices.Contains(args.Names(i.Params()), "runas"):
			i.keywords.Set("runas", a.Runas)
		case catalog.IsAnotherUser(a.Runas):
			return state.Change{}, fmt.Errorf("%s cannot run as %s; remove runas, or use cmd.run", i.Name, a.Runas)
		}
	}
	change.Summary = "call " + strings.Join(names, ", ")
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		done.Changes = value.NewDict()
		var failures []error
		for _, i := range invocations {
			failures = append(failures, i.call(ctx, env, isOld, done))
		}
		return errors.Join(failures...)
	}
	return change, err
}

// call judges a function by what it returns, as Salt does. So cmd.run, which returns
// only the output, succeeds whatever the command's status.
func (i invocation) call(ctx context.Context, env *function.Env, isOld bool, done *state.Outcome) error {
	v, err := i.Call(ctx, env, i.positional, i.keywords)
	failed, hasValue := errors.AsType[*function.Failed](err)
	if hasValue && !failed.Unfinished {
		v = failed.Value
		done.Comment += "\n" + i.Name + ": " + failed.Reason
	} else if err != nil {
		return err
	}
	dict, _ := v.(*value.Dict)
	ok := v != false && !value.Truthy(dict.At("retcode")) && (!isOld || !reportsFailure(dict, 0)) && (!hasValue || !strings.HasPrefix(i.Name, "state."))
	if ok || isOld {
		done.Changes.Set(i.label, v)
	}
	if !ok {
		return fmt.Errorf("%s failed, and returned %.2000s", i.Name, value.Repr(v))
	}
	return nil
}

func reportsFailure(dict *value.Dict, depth int) bool {
	if verdict, isBool := dict.At("result").(bool); isBool || depth > value.MaxDepth {
		return !verdict
	}
	for _, member := range dict.All() {
		if inner, isDict := member.(*value.Dict); isDict && reportsFailure(inner, depth+1) {
			return true
		}
	}
	return false
}

func newSyntax(env *function.Env, a runArgs) ([]invocation, error) {
	var invocations []invocation
	for key, written := range a.Rest.All() {
		// What follows a colon only tells two calls of one function apart.
		name, _, _ := strings.Cut(value.Str(key), ":")
		f, err := env.Find(name)
		if err != nil {
			return nil, err
		}
		positional, keywords := args.Split(written)
		invocations = append(invocations, invocation{f, value.Str(key), positional, keywords})
	}
	return invocations, nil
}

func oldSyntax(env *function.Env, a runArgs) (_ []invocation, warnings []string, _ error) {
	f, err := env.Find(a.Name)
	if err != nil {
		return nil, nil, err
	}
	i := invocation{Func: f, label: "ret", keywords: value.NewDict()}
	params := f.Params()
	has := func(name string) bool {
		return slices.ContainsFunc(params, func(p args.Param) bool { return p.Name == name })
	}
	var rest []any
	for key, v := range a.Rest.All() {
		name := value.Str(key)
		dict, isDict := v.(*value.Dict)
		items, isList := value.Items(v)
		switch {
		case slices.Contains([]string{"m_name", "m_names", "m_fun", "m_state", "m_saltenv"}, name):
			i.keywords.Set(strings.TrimPrefix(name, "m_"), v)
		case isDict && name == "kwargs":
			i.keywords.Update(dict)
		case isList && has("*"+name):
			rest = items
		default:
			i.keywords.Set(name, v)
		}
	}
	if len(rest) > 0 {
		// Positional arguments reach the starred parameter only after those before it are filled.
		for _, param := range params[:slices.IndexFunc(params, func(p args.Param) bool { return p.Name[0] == '*' })] {
			v, _ := i.keywords.Delete(param.Name)
			i.positional = append(i.positional, v)
		}
		i.positional = append(i.positional, rest...)
	}
	for _, name := range args.Unknown(params, i.keywords) {
		v, _ := i.keywords.Delete(name)
		finding, _ := catalog.Entry{Name: f.Name, Params: params}.ReviewUnknown(name, v)
		if finding.Fatal {
			return nil, nil, &args.Error{Argument: name, Err: errors.New(finding.Message)}
		}
		warnings = append(warnings, finding.Message)
	}
	return []invocation{i}, warnings, nil
}
