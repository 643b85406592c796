package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

type pingArgs struct {
	Host    string `arg:"host,required" doc:"A name or an address."`
	Timeout any    `arg:"timeout" doc:"Seconds to wait for an answer."`
	Boolean bool   `arg:"return_boolean" doc:"Return only whether it answered."`
}

func ping(ctx context.Context, _ *function.Env, args pingArgs) (any, error) {
	argv := []string{"ping", "-c", "4"}
	if value.Truthy(args.Timeout) {
		argv = append(argv, "-W", value.Str(args.Timeout))
	}
	result, err := process.Command{Argv: append(argv, "--", args.Host), MergeOutput: true}.Run(ctx)
	said := strings.TrimSpace(result.Stdout)
	switch {
	case args.Boolean:
		return result.Code == 0, err
	case result.Code != 0 && err == nil:
		return nil, &function.Failed{Value: said, Reason: args.Host + " did not answer"}
	}
	return said, err
}

type reverseArgs struct {
	Address string `arg:"ip_addr,required" doc:"The address."`
}

func reverseIP(_ context.Context, _ *function.Env, args reverseArgs) (any, error) {
	address, err := netip.ParseAddr(args.Address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address", args.Address)
	}
	labels, zone := strings.Split(address.String(), "."), ".in-addr.arpa"
	if address.Is6() {
		labels, zone = strings.Split(fmt.Sprintf("%x", address.AsSlice()), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone, nil
}
