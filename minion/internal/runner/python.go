package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/python"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
	"orch/minion/internal/confine"
	"orch/minion/internal/modules/external"
	"orch/minion/internal/state"
)

// OpenPython lets env use the Python of its tree until release is called. [Runner.Run] does that for an env that has none.
func (r *Runner) OpenPython(ctx context.Context, env *function.Env) (release func()) {
	if env.Python != nil || env.Files == nil {
		return func() {}
	}
	session := python.Open(ctx, env.Files, python.Options{States: r.engine, Confine: newCell})
	env.Python = session
	return func() {
		session.Close()
		env.Python = nil
	}
}

func newCell() (python.Cell, error) {
	cell, err := confine.New(-1)
	if err != nil {
		return nil, fmt.Errorf("under test, Python needs a temporary folder: %w", err)
	}
	return cell, nil
}

// OnlyLooks reports whether a call is a test, or shows states.
func (r *Runner) OnlyLooks(name string, keywords *value.Dict) bool {
	return strings.HasPrefix(name, "state.") && (name == "state.test" || r.ReadOnly(name) || value.Truthy(keywords.At("test")))
}

// TreeGrains returns the grains that the tree's _grains give a node that has the grains own. env has its Python open.
// It adds to env.Warnings the functions that failed.
func (r *Runner) TreeGrains(ctx context.Context, env *function.Env, own *value.Dict, isTest bool) (*value.Dict, error) {
	// Every node and operator may see grains, and the pillar follows from them.
	bare := *env
	bare.Grains, bare.Pillar, bare.PillarErr, bare.Test, bare.Showing = own, value.NewDict(), nil, isTest, isTest
	ctx, denials := function.WithDenials(ctx)
	grains, failures, err := env.Python.(*python.Session).Grains(ctx, &bare)
	for _, failure := range failures {
		env.Warnings = append(env.Warnings, "a function of _grains gave no grains: "+failure.Error())
	}
	for _, note := range denials.Notes() {
		env.Warnings = append(env.Warnings, "the test "+note+", so a real run may have other grains")
	}
	return grains, err
}

// NeedsTreeGrains reports whether a function is worth a new look at the grains of the tree, and must fail without them.
func NeedsTreeGrains(name string) bool {
	module, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"state", "grains", "pillar", "config", "match", "mine", "saltutil"}, module)
}

// ownState returns the tree's own state function. One in Python replaces a built-in one, and a program does not.
func (r *Runner) ownState(env *function.Env, name string) (state.Func, bool, error) {
	if err := sls.CheckBeside(name); err != nil {
		return state.Func{}, false, err
	}
	var declined error
	builtIn := slices.IndexFunc(r.states, func(f state.Func) bool { return f.Name == name })
	if session, hasPython := env.Python.(*python.Session); hasPython {
		found, err := session.State(env, name)
		if found != nil {
			f := pythonState(name, found)
			if f.OnWatch == nil && builtIn >= 0 {
				f.OnWatch = r.states[builtIn].OnWatch
			}
			return f, true, nil
		} else if err != nil && !errors.Is(err, function.ErrNoFunction) {
			return state.Func{}, false, err
		}
		declined = err
	}
	if builtIn >= 0 {
		return state.Func{}, false, nil
	}
	f, found, err := external.State(env, name)
	if !found {
		err = cmp.Or(err, declined)
	}
	return f, found, err
}

func pythonState(name string, found *python.State) state.Func {
	// As in Salt, runas is for the commands that the function runs.
	params := append([]args.Param{{Name: "runas", Type: "any"}}, found.Params...)
	f := state.Func{Name: name, Params: func() []args.Param { return params }, Look: pythonLook(name, found, false)}
	if found.Watches {
		f.OnWatch = pythonLook(name, found, true)
	}
	return f
}

// pythonLook calls the function once: under test as the look, and otherwise as the change.
func pythonLook(name string, found *python.State, watching bool) state.Look {
	return func(ctx context.Context, env *function.Env, keywords *value.Dict) (state.Change, error) {
		change := state.Change{Summary: "run " + name, Opaque: true, Apply: func(ctx context.Context, done *state.Outcome) error {
			did, err := found.Run(ctx, env, keywords, watching)
			comment := strings.Join(append([]string{did.Comment}, did.Warnings...), "\n")
			if done.Changes = did.Changes; did.Result == false {
				return errors.New(cmp.Or(comment, name+" failed, and did not say why"))
			}
			done.Comment = comment
			return err
		}}
		if !env.Test {
			return change, nil
		}
		looking, denials := function.WithDenials(ctx)
		seen, err := found.Run(looking, env, keywords, watching)
		for _, note := range denials.Notes() {
			function.NoteDenied(ctx, note)
		}
		change.Changes, change.Warnings = seen.Changes, seen.Warnings
		switch hasFailed := err != nil || seen.Result == false; {
		case hasFailed && len(denials.Notes()) > 0:
			change.Summary += `, which ignores __opts__["test"]`
		case hasFailed:
			return state.Change{}, cmp.Or(err, errors.New(cmp.Or(seen.Comment, name+" failed, and did not say why")))
		case seen.Result == true:
			change.Summary, change.Apply = seen.Comment, nil
		case seen.Comment != "":
			change.Summary += ": " + seen.Comment
		}
		return change, nil
	}
}
