// Package function defines execution functions, which `orchctl exec` runs and
// templates call as salt['module.name'](), and the [Env] that they run in.
package function

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Func is an execution function.
type Func struct {
	Name string // "module.function"
	Doc  string
	// Signature gives the arguments, and may be nil. It is a function so that an idle minion holds only those that it has used.
	Signature func() []args.Param
	// ReadOnly promises that it changes nothing, so it neither waits its turn nor is journalled.
	ReadOnly bool
	// Pure promises that it reads nothing but its arguments.
	Pure bool
	// HeedsTest is set for a function that may change things, and itself sees to it that it does not under test.
	HeedsTest bool
	// InPython is set for one that the tree provides.
	InPython bool
	Call     func(ctx context.Context, env *Env, positional []any, keywords *value.Dict) (any, error)
}

// Params returns the arguments that f takes.
func (f Func) Params() []args.Param {
	if f.Signature == nil {
		return nil
	}
	return f.Signature()
}

// Reads defines a function that changes nothing. A is a struct as package args describes.
func Reads[A any](name, doc string, call func(context.Context, *Env, A) (any, error)) Func {
	return define(Func{Name: name, Doc: doc, ReadOnly: true}, typed[A](call))
}

// Changes defines a function that may change the node. Under test it is not called, and the call fails.
func Changes[A any](name, doc string, call func(context.Context, *Env, A) (any, error)) Func {
	return define(Func{Name: name, Doc: doc}, typed[A](call))
}

// HeedsTest defines a function that may change the node, and that is called under test too, where it must change nothing.
func HeedsTest[A any](name, doc string, call func(context.Context, *Env, A) (any, error)) Func {
	return define(Func{Name: name, Doc: doc, HeedsTest: true}, typed[A](call))
}

// body is a function whose type of arguments is hidden, so that define is compiled once and not for each type.
type body interface {
	newArgs() any
	call(ctx context.Context, env *Env, bound any) (any, error)
}

type typed[A any] func(context.Context, *Env, A) (any, error)

func (typed[A]) newArgs() any { return new(A) }

func (t typed[A]) call(ctx context.Context, env *Env, bound any) (any, error) {
	return t(ctx, env, *bound.(*A))
}

func define(f Func, b body) Func {
	f.Signature = sync.OnceValue(func() []args.Param { return args.ParamsOf(b.newArgs()) })
	f.Call = func(ctx context.Context, env *Env, positional []any, keywords *value.Dict) (any, error) {
		params := f.Signature()
		if unknown := args.Unknown(params, keywords); len(unknown) > 0 {
			return nil, fmt.Errorf("%s has no argument %q%s", f.Name, unknown[0], suggest.Hint(unknown[0], args.Names(params)))
		}
		if err := env.checkEnvironment(params, positional, keywords); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		bound := b.newArgs()
		if err := args.Fill(bound, params, positional, keywords); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		if !f.ReadOnly && !f.HeedsTest && env.Test {
			return nil, Decline(ctx, "call "+f.Name)
		}
		return b.call(ctx, env, bound)
	}
	return f
}

// Failed is the error of a function that ran and has something to show, but did
// not succeed: a command that exited 1, or a state run with a failed state. A job
// reports Value and fails; a template just gets Value.
type Failed struct {
	Value  any
	Reason string
	// Unfinished is set when it was cut off, as by a timeout, so that Value is no answer.
	Unfinished bool
}

func (f *Failed) Error() string { return f.Reason }

// Lenient turns a [Failed] that is an answer into its value.
func Lenient(v any, err error) (any, error) {
	if failed, ok := errors.AsType[*Failed](err); ok && !failed.Unfinished {
		return failed.Value, nil
	}
	return v, err
}

// maxNesting is how deeply functions that render or call others may call each other.
const maxNesting = 16

type nestingKey struct{}

type nesting struct {
	depth int
	// stop ends the outermost call. Failing only the innermost would let a function
	// that calls itself twice go on for 2^maxNesting calls.
	stop context.CancelCauseFunc
}

// Nested returns the context for a function that may come to call itself, through
// a template or a state, or an error once that has happened too often.
// The caller calls release when it returns, also after an error.
func Nested(ctx context.Context) (_ context.Context, release func(), _ error) {
	n, isInner := ctx.Value(nestingKey{}).(nesting)
	release = func() {}
	if !isInner {
		ctx, n.stop = context.WithCancelCause(ctx)
		release = func() { n.stop(nil) }
	}
	if n.depth++; n.depth > maxNesting {
		err := fmt.Errorf("functions call each other more than %d levels deep; look for endless recursion", maxNesting)
		n.stop(err)
		return ctx, release, err
	}
	return context.WithValue(ctx, nestingKey{}, n), release, nil
}

// Table holds functions by name.
type Table map[string]Func

// NewTable returns a table of the given families. A later function replaces an earlier one of its name.
func NewTable(families ...[]Func) Table {
	table := Table{}
	for _, f := range slices.Concat(families...) {
		table[f.Name] = f
	}
	return table
}

// Names returns the functions' names, sorted.
func (t Table) Names() []string { return slices.Sorted(maps.Keys(t)) }
