package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function/stock"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
)

// Python runs the Python of a tree.
type Python interface {
	// Function returns the tree's execution function. An error with [ErrNoFunction] in it says why there is none.
	Function(env *Env, name string) (Func, bool, error)
	// HasModule reports whether the tree may have a module of execution functions.
	HasModule(module string) bool
	// Render returns what the function run of a file gives.
	Render(ctx context.Context, env *Env, name, text string, vars *value.Dict) (any, error)
}

// ErrNoPython is for a file or function in Python where [Env.Python] is nil.
var ErrNoPython = errors.New("a tree's Python does not run here; it runs on nodes, and on the master only for the pillar of an environment that may have secrets")

// Find returns the function called name. One in the tree's Python replaces one that is built in.
func (e *Env) Find(name string) (Func, error) {
	if !needsNoNode(name) {
		e.AwaitAll()
	}
	var declined error
	if e.Python != nil {
		f, found, err := e.Python.Function(e, name)
		if found || err != nil && !errors.Is(err, ErrNoFunction) {
			e.AwaitAll()
			return f, err
		}
		declined = err
	}
	f, err := e.FindBuiltIn(name)
	if !errors.Is(err, ErrNoFunction) {
		return f, err
	} else if declined != nil {
		return f, declined
	}
	if e.Python == nil {
		files, _ := outline.Read(e.Files, outline.Modules) // It only makes for a better message.
		if file := outline.Defining(files, name); file != "" {
			err = fmt.Errorf("%s comes from %s, and %w", name, file, ErrNoPython)
		}
	}
	return f, err
}

// Lacks reports whether err, from [Env.Find], means that Salt would not have the function either.
// Only then may a template that asks for it be told that it is not there.
func (e *Env) Lacks(name string, err error) bool {
	return errors.Is(err, ErrNoFunction) && !stock.Has(name, e.Node != nil)
}

// Hides reports whether a function is built in, and Salt would not have it on this node for lack of a program.
// Formulas ask for it to learn whether that program is installed.
func (e *Env) Hides(f Func) bool {
	if e.Node == nil || f.InPython {
		return false
	}
	module, _, _ := strings.Cut(f.Name, ".")
	if _, builtIn := e.Functions[f.Name]; !builtIn {
		return false
	}
	folder, _ := cmp.Or(e.Grains.At(module+".bins_dir"), e.Pillar.At(module+".bins_dir")).(string)
	return stock.Hidden(module, folder)
}
