// Package runner holds every function that a node has, and runs one as a job.
package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/minion/internal/engine"
	"orch/minion/internal/modules"
	"orch/minion/internal/modules/external"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// Runner runs functions. Many goroutines, and many minions, may share one.
type Runner struct {
	functions function.Table
	states    []state.Func
	engine    *engine.Engine
	templates *jinja.Cache
	sums      *lru.Cache[function.SumKey, string]
}

const keptSums = 1024

// New returns a runner with every function that is built in.
func New() *Runner {
	r := &Runner{states: modules.States(), templates: jinja.NewCache()}
	r.sums, _ = lru.New[function.SumKey, string](keptSums) // Only a size below 1 is an error.
	r.engine = engine.New(r.states, r.ownState)
	r.functions = function.NewTable(builtin.Functions(), modules.Functions(), r.engine.Functions(), r.sysFunctions())
	return r
}

// ReadOnly reports whether the function called name is known to change nothing.
func (r *Runner) ReadOnly(name string) bool { return r.functions[name].ReadOnly }

// Pure reports whether the function called name reads nothing but its arguments.
func (r *Runner) Pure(name string) bool { return r.functions[name].Pure }

// Result is what a function gave, with secrets masked unless the job is sealed.
type Result struct {
	// Value is the error's message when Errored is set, and for state.* a list of messages.
	Value any
	OK    bool
	// Errored is set when the function gave no value of its own.
	Errored bool
	// Reason is why a function failed that still gave a value. States give theirs in that value.
	Reason string
}

// Run calls the function called name. It fills in the parts of env that are the same for every job.
func (r *Runner) Run(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) Result {
	r.Prepare(env)
	ctx = process.WithVariables(ctx)
	defer r.OpenPython(ctx, env)()
	// A command that an operator types goes to a shell, as in Salt. One that a template builds does not.
	if slices.Contains(args.Names(r.functions[name].Params()), "python_shell") && !keywords.Has("python_shell") {
		keywords = keywords.Clone()
		keywords.Set("python_shell", true)
	}
	v, err := call(ctx, env, name, positional, keywords)
	result := Result{Value: v, OK: err == nil && !reportsFailure(v)}
	if failed, isFailed := errors.AsType[*function.Failed](err); isFailed {
		result.Value = failed.Value
		if !strings.HasPrefix(name, "state.") && failed.Value != failed.Reason {
			result.Reason = strings.ToValidUTF8(env.Secrets.Mask(failed.Reason), "?")
		}
	} else if err != nil {
		result.Value, result.Errored = err.Error(), true
		if strings.HasPrefix(name, "state.") {
			result.Value = value.NewList(err.Error())
		}
	}
	if !env.Unmasked || !result.OK {
		result.Value = env.Secrets.MaskValue(result.Value)
	}
	return result
}

// Prepare fills in env as Run does, for a caller that renders a template first.
func (r *Runner) Prepare(env *function.Env) {
	env.Functions, env.Missing, env.Templates, env.Memo = r.functions, external.Function, r.templates, &sync.Map{}
	env.Sums = r.sums
	if env.Grains == nil {
		env.Grains = value.NewDict()
	}
	if env.Pillar == nil {
		env.Pillar = value.NewDict()
	}
	if env.Secrets == nil {
		env.Secrets = &secret.Set{}
	}
}

func call(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) (v any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s crashed, which is a fault in orch: %v\n%s", name, cause, debug.Stack())
		}
	}()
	return env.Call(ctx, name, positional, keywords)
}

// reportsFailure is Salt's rule for a function that returns its own verdict.
func reportsFailure(v any) bool {
	dict, _ := v.(*value.Dict)
	return dict.At("result") == false || dict.At("success") == false
}
