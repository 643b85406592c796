package network

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

type serialArgs struct {
	Zone   string `arg:"zone" doc:"The zone, whose serial is kept in the grain dnsserial_ZONE."`
	Update bool   `arg:"update" doc:"Store and return the next one. Under test it is only returned."`
}

func serial(ctx context.Context, env *function.Env, args serialArgs) (any, error) {
	key := "dnsserial"
	if args.Zone != "" {
		key += "_" + args.Zone
	}
	next, _ := strconv.Atoi(time.Now().Format("20060102") + "01")
	if stored := env.Grains.At(key); value.Truthy(stored) {
		last, err := strconv.Atoi(value.Str(stored))
		if err != nil {
			return nil, fmt.Errorf("the grain %s is not a number", key)
		} else if !args.Update {
			return stored, nil
		}
		next = max(next, last+1)
	}
	if !args.Update || env.Test {
		return strconv.Itoa(next), nil
	}
	_, err := env.Call(ctx, "grains.setval", []any{key, strconv.Itoa(next)}, nil)
	return strconv.Itoa(next), err
}
