// Package state is what a state function is made of: typed arguments, a look at
// the node, and a change that the engine may decline.
package state

import (
	"context"
	"fmt"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/undo"
)

// Change is what a look found. With no Apply, the node is already as it should be.
type Change struct {
	// Summary says what Apply would do ("remove /etc/motd"), or why nothing is needed.
	Summary string
	// Changes is the prediction, in Salt's shape for that function. It may be nil.
	Changes *value.Dict
	// Warnings are shown with the result.
	Warnings []string
	// StillWatch says that Apply does not stand in for OnWatch: when something
	// watched has changed, OnWatch runs after it as well.
	StillWatch bool
	// Opaque says that Apply does its own looking, and may gather what later states need.
	// So it runs also under a review that found nothing for it to do.
	Opaque bool
	// Undo names all that Apply may alter. With nil, the change is named as one that cannot be undone.
	Undo []undo.Subject
	// Only is set if Apply alters this one file or link, and reads nothing that the look has not awaited. It may then be deferred.
	Only string
	// Draft, if set, is what Apply places. It may be written beforehand, together with others.
	Draft *disk.Draft
	// Apply makes the change. It is never called under test. done starts as the
	// prediction, and is reported also when Apply fails, unless Apply left it as it was.
	Apply func(ctx context.Context, done *Outcome) error
}

// Outcome is what an Apply did.
type Outcome struct {
	Comment string
	// Changes is empty when it turned out that nothing changed.
	Changes *value.Dict
}

// None is the Change of a node that needs none.
func None(format string, a ...any) Change { return Change{Summary: fmt.Sprintf(format, a...)} }

// Look inspects the node, changes nothing, and says what would change. keywords
// holds the state's arguments with "name", and without requisites and guards.
type Look func(ctx context.Context, env *function.Env, keywords *value.Dict) (Change, error)

// Func is a state function.
type Func struct {
	Name string // "module.function"
	Doc  string
	// Params gives the arguments. It is a function so that an idle minion holds only those that it has used.
	Params func() []args.Param
	// Unsupported names Salt's arguments that would change the outcome and that we
	// lack. Giving one a value that is not false or empty fails the state. Any
	// other unknown argument is only a warning.
	Unsupported []string
	Look        Look
	// OnWatch, if set, is used after Look found nothing to do, when something that
	// the state watches or listens to has changed.
	OnWatch Look
	// Defers promises that Look calls [function.Env.Await] before it reads anything on the node.
	// It may then look before the changes of the states just ahead of it are made.
	Defers bool
}

// New defines a state function. A is a struct as package args describes.
func New[A any](name, doc string, look func(context.Context, *function.Env, A) (Change, error)) Func {
	return Func{Name: name, Doc: doc, Params: sync.OnceValue(args.Params[A]), Look: Typed(look)}
}

// Typed makes a Look of a function with typed arguments.
func Typed[A any](look func(context.Context, *function.Env, A) (Change, error)) Look {
	params := sync.OnceValue(args.Params[A])
	return func(ctx context.Context, env *function.Env, keywords *value.Dict) (Change, error) {
		bound, err := args.Bind[A](params(), nil, keywords)
		if err != nil {
			return Change{}, err
		}
		return look(ctx, env, bound)
	}
}

// Without returns f with arguments added to Unsupported.
func (f Func) Without(arguments ...string) Func {
	f.Unsupported = append(f.Unsupported, arguments...)
	return f
}

// NotEmpty returns an f that fails if one of arguments is written with no value, as happens when a
// template prints a key that is missing. It is for those whose default would then do harm.
func (f Func) NotEmpty(arguments ...string) Func {
	look := f.Look
	f.Look = func(ctx context.Context, env *function.Env, keywords *value.Dict) (Change, error) {
		for _, name := range arguments {
			if v, written := keywords.Get(name); written && (v == nil || v == "") {
				return Change{}, &args.Error{Argument: name, Err: fmt.Errorf("the argument %q is empty; give it a value", name)}
			}
		}
		return look(ctx, env, keywords)
	}
	return f
}

// Deferring returns f with Defers set.
func (f Func) Deferring() Func {
	f.Defers = true
	return f
}

// Watching returns f with OnWatch set.
func (f Func) Watching(onWatch Look) Func {
	f.OnWatch = onWatch
	return f
}
