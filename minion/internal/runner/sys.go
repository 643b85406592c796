package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/glob"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Catalog describes every function that is built in.
func (r *Runner) Catalog() catalog.Catalog {
	all := catalog.Catalog{States: map[string]catalog.Entry{}, Functions: map[string]catalog.Entry{}}
	for _, f := range r.states {
		all.States[f.Name] = f.Entry()
	}
	for _, f := range r.functions {
		all.Functions[f.Name] = catalog.Entry{Name: f.Name, Doc: f.Doc, Params: f.Params(), ReadOnly: f.ReadOnly}
	}
	return all
}

type selection struct {
	Patterns []string `arg:"*args" doc:"Modules, functions or globs. Without any, all."`
}

// names returns the selected functions, sorted.
func (s selection) names(entries map[string]catalog.Entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool {
		return len(s.Patterns) > 0 && !slices.ContainsFunc(s.Patterns, func(pattern string) bool {
			return glob.Match(pattern, name) || glob.Match(strings.TrimSuffix(pattern, ".")+".*", name)
		})
	})
}

// sysFunctions let a node describe its own functions.
func (r *Runner) sysFunctions() []function.Func {
	var functions []function.Func
	for _, kind := range []struct {
		infix, noun string
		entries     func() map[string]catalog.Entry
	}{
		{"", "execution functions", func() map[string]catalog.Entry { return r.Catalog().Functions }},
		{"state_", "state functions", func() map[string]catalog.Entry { return r.Catalog().States }},
	} {
		define := func(name, doc string, view func(selection, map[string]catalog.Entry) (any, error)) function.Func {
			return function.Reads(fmt.Sprintf(name, kind.infix), fmt.Sprintf(doc, kind.noun),
				func(_ context.Context, _ *function.Env, s selection) (any, error) { return view(s, kind.entries()) })
		}
		functions = append(functions,
			define("sys.%sdoc", "Describe %s and their arguments.", describe),
			define("sys.list_%sfunctions", "List %s.", listFunctions),
			define("sys.list_%smodules", "List the modules that have %s.", listModules),
		)
	}
	return functions
}

func describe(s selection, entries map[string]catalog.Entry) (any, error) {
	docs := value.NewDict()
	for _, name := range s.names(entries) {
		docs.Set(name, entries[name].Help())
	}
	if docs.Len() == 0 {
		return nil, fmt.Errorf("no function matches %q%s", s.Patterns[0], suggest.Hint(s.Patterns[0], selection{}.names(entries)))
	}
	return docs, nil
}

func listFunctions(s selection, entries map[string]catalog.Entry) (any, error) {
	return value.ListOf(s.names(entries)), nil
}

func listModules(s selection, entries map[string]catalog.Entry) (any, error) {
	names := s.names(entries)
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ".")
	}
	return value.ListOf(slices.Compact(names)), nil
}
