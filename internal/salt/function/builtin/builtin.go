// Package builtin holds the execution functions that touch no system, and so can
// serve the master's templates as well as a node's.
package builtin

import (
	"context"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// Functions returns all of them.
func Functions() []function.Func {
	return slices.Concat(
		configFunctions(), defaultsFunctions(), eventFunctions(), grainsFunctions(), grainsSetters(), hashFunctions(), logFunctions(),
		matchFunctions(), mineFunctions(), pillarFunctions(), randomFunctions(), saltutilFunctions(), schemaFunctions(), slsutilFunctions(),
		testFunctions(), timeFunctions(), treeFunctions(), vaultFunctions(),
	)
}

// pure defines a function that needs only its arguments.
func pure[A any](name, doc string, call func(A) (any, error)) function.Func {
	f := function.Reads(name, doc, func(_ context.Context, _ *function.Env, a A) (any, error) { return call(a) })
	f.Pure = true
	return f
}

// reads defines a function that needs its arguments and the Env, and never waits.
func reads[A any](name, doc string, call func(*function.Env, A) (any, error)) function.Func {
	return function.Reads(name, doc, func(_ context.Context, env *function.Env, a A) (any, error) { return call(env, a) })
}

// changes is like reads, for a function that changes the node.
func changes[A any](name, doc string, call func(*function.Env, A) (any, error)) function.Func {
	return function.Changes(name, doc, func(_ context.Context, env *function.Env, a A) (any, error) { return call(env, a) })
}

// readsPillar defines a function that needs its arguments and the pillar, and fails if that did not render.
func readsPillar[A any](name, doc string, call func(pillar *value.Dict, a A) (any, error)) function.Func {
	return reads(name, doc, func(env *function.Env, a A) (any, error) {
		pillar, err := env.ReadPillar()
		if err != nil {
			return nil, err
		}
		return call(pillar, a)
	})
}
