package network

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func fqdn(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if canonical, err := net.DefaultResolver.LookupCNAME(ctx, name); err == nil {
		name = strings.TrimSuffix(canonical, ".")
	}
	return name, nil
}

type lookupArgs struct {
	Host string `arg:"host,required" doc:"The name to look up."`
}

// lookup fails when the resolver does, so that an outage is not taken for a name with no address.
func lookup(network string) func(context.Context, *function.Env, lookupArgs) (any, error) {
	return func(ctx context.Context, _ *function.Env, args lookupArgs) (any, error) {
		addresses, err := net.DefaultResolver.LookupIP(ctx, network, args.Host)
		if failure, ok := errors.AsType[*net.DNSError](err); ok && !failure.IsNotFound {
			return nil, err
		}
		var texts []string
		for _, address := range addresses {
			texts = append(texts, address.String())
		}
		slices.Sort(texts)
		return value.ListOf(slices.Compact(texts)), nil
	}
}
