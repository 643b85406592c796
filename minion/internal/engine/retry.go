package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type retryPolicy struct {
	Attempts int           `arg:"attempts" default:"2"`
	Until    bool          `arg:"until" default:"true"`
	Interval time.Duration `arg:"interval" default:"30"`
	Splay    time.Duration `arg:"splay"`
}

// persist makes attempts until the argument retry is satisfied.
func (c *call) persist(ctx context.Context, look state.Look) (r result) {
	defer c.survive(func(crash result) { r = crash })
	given := c.chunk.Args.At("retry")
	if given == nil || given == false {
		return c.attempt(ctx, look)
	}
	settings, isDict := given.(*value.Dict)
	if !isDict && given != true {
		c.warn("retry", "retry takes true, or a dict of attempts, interval, until and splay; the defaults apply")
	}
	params := args.Params[retryPolicy]()
	for _, name := range args.Unknown(params, settings) {
		c.warn("retry", "retry has no setting %q%s", name, suggest.Hint(name, args.Names(params)))
	}
	policy, err := args.Bind[retryPolicy](params, nil, settings)
	if err != nil {
		return failure(c.errorf("retry", "retry: %w", err))
	}
	var earlier string
	for number := 1; ; number++ {
		r := c.attempt(ctx, look)
		if c.env.Test || r.status.salt() == policy.Until || number >= policy.Attempts || !idle.Pause(ctx, policy.Interval+rand.N(policy.Splay+1)) {
			r.comment = joinLines(earlier, r.comment)
			return r
		}
		earlier = joinLines(earlier, fmt.Sprintf("Attempt %d gave %s: %s", number, value.Repr(r.status.salt()), r.comment))
	}
}
