package network

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// route is one entry of `ip -json route`.
type route struct {
	Destination string `json:"dst"`
	Gateway     string `json:"gateway"`
	Interface   string `json:"dev"`
	Source      string `json:"prefsrc"`
}

func askIP(ctx context.Context, arguments ...string) (found []route, err error) {
	out, err := process.Output(ctx, append([]string{"ip", "-json"}, arguments...)...)
	if err != nil {
		return nil, err
	}
	return found, json.Unmarshal([]byte(out), &found)
}

func (r route) describe(family string) (*value.Dict, error) {
	unspecified := netip.IPv4Unspecified()
	if family == "inet6" {
		unspecified = netip.IPv6Unspecified()
	}
	if r.Destination == "default" {
		r.Destination = unspecified.String() + "/0"
	}
	subnet, err := parseSubnet(r.Destination)
	if err != nil {
		return nil, err
	}
	destination, bits, flags := subnet.Addr().String(), netmask(subnet), "UG"
	if family == "inet6" {
		destination, bits = subnet.String(), ""
	}
	if r.Gateway == "" {
		r.Gateway, flags = unspecified.String(), "U"
	}
	return value.NewDict("addr_family", family, "destination", destination, "gateway", r.Gateway,
		"netmask", bits, "flags", flags, "interface", r.Interface), nil
}

type routeArgs struct {
	Family string `arg:"family" doc:"inet or inet6; both by default."`
}

func listRoutes(ctx context.Context, args routeArgs, selector ...string) (any, error) {
	families := []string{"inet", "inet6"}
	if args.Family == "inet" || args.Family == "inet6" {
		families = []string{args.Family}
	} else if args.Family != "" {
		return nil, fmt.Errorf("family is inet or inet6, not %q", args.Family)
	}
	list := value.NewList()
	for _, family := range families {
		found, err := askIP(ctx, append([]string{"-family", family, "route", "show"}, selector...)...)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			described, err := r.describe(family)
			if err != nil {
				return nil, err
			}
			list.Append(described)
		}
	}
	return list, nil
}

func routes(ctx context.Context, _ *function.Env, args routeArgs) (any, error) {
	return listRoutes(ctx, args)
}

func defaultRoute(ctx context.Context, _ *function.Env, args routeArgs) (any, error) {
	return listRoutes(ctx, args, "default")
}

func getRoute(ctx context.Context, _ *function.Env, args ipArgs) (any, error) {
	address, err := args.parse()
	if err != nil {
		return nil, err
	}
	found, err := askIP(ctx, "route", "get", address.String())
	if err != nil || len(found) == 0 {
		return nil, err
	}
	var gateway any
	if found[0].Gateway != "" {
		gateway = found[0].Gateway
	}
	return value.NewDict("destination", args.Address, "gateway", gateway, "interface", found[0].Interface, "source", found[0].Source), nil
}
