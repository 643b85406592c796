package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// Names returns the state functions that are built in, sorted.
func (e *Engine) Names() []string { return slices.Sorted(maps.Keys(e.states)) }

// Has reports whether a state function is built in.
func (e *Engine) Has(name string) bool { return e.states[name].Name != "" }

// Apply runs a state function that is built in, for one in Python, and returns its result in Salt's shape.
func (e *Engine) Apply(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) (any, error) {
	keywords = keywords.Clone()
	if len(positional) > 1 {
		return nil, fmt.Errorf("%s takes only the name by its position; name the others, of %v", name, args.Names(e.states[name].Params()))
	} else if len(positional) == 1 {
		keywords.Set("name", positional[0])
	}
	id, isNamed := keywords.Delete("name")
	if !isNamed {
		return nil, fmt.Errorf("%s needs a name", name)
	}
	program, err := sls.Single(name, value.Str(id), keywords)
	if err != nil {
		return nil, err
	}
	// The caller may be the tree's own function of that name.
	builtIn := *e
	builtIn.own = nil
	report, err := function.Lenient(builtIn.runAll(ctx, env, program))
	states, _ := report.(*value.Dict)
	for _, result := range states.All() {
		return result, nil
	}
	return nil, err
}
