package builtin

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"orch/internal/salt/function"
	"orch/internal/salt/pyrandom"
	"orch/internal/salt/value"
)

type seedArgs struct {
	Below int `arg:"range" default:"10"`
	Seed  any `arg:"hash" doc:"A text or an integer; by default the node's ID."`
}

type randIntArgs struct {
	First int `arg:"start" default:"1"`
	Last  int `arg:"end" default:"10"`
	Seed  any `arg:"seed" doc:"A text or an integer. With it, the number is always the same, and Salt's."`
}

func randomFunctions() []function.Func {
	return []function.Func{
		reads("random.seed", "Return a number from 0 to below range that follows from a seed, and is Salt's.", seededNumber),
		reads("random.rand_int", "Return a number from start to end.", randomNumber),
	}
}

func seededNumber(env *function.Env, a seedArgs) (any, error) {
	if a.Seed == nil {
		a.Seed = env.ID
	}
	return randomNumber(env, randIntArgs{Last: a.Below - 1, Seed: a.Seed})
}

func randomNumber(env *function.Env, a randIntArgs) (any, error) {
	count := a.Last - a.First + 1
	if a.Last < a.First || count <= 0 {
		return nil, fmt.Errorf("cannot draw a number from %d to %d", a.First, a.Last)
	}
	switch seed := a.Seed.(type) {
	case nil:
		if env.Fleeting != nil {
			env.Fleeting()
		}
		return a.First + rand.IntN(count), nil
	case string:
		return a.First + pyrandom.FromText(seed).IntN(count), nil
	case int:
		return a.First + pyrandom.FromNumber(seed).IntN(count), nil
	}
	return nil, errors.New("a seed must be a text or an integer, not a " + value.TypeName(a.Seed))
}
