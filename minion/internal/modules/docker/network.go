package docker

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type addressPool struct {
	Subnet, Gateway, IPRange string `json:",omitempty"`
}

type network struct {
	Name, Driver                     string
	Internal, Attachable, EnableIPv6 bool
	Options, Labels                  map[string]string
	IPAM                             struct{ Config []addressPool }
}

// findNetwork goes by the name alone, where the daemon also takes the start of an ID.
func findNetwork(ctx context.Context, name string) (*network, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	found, err := inspect[network](ctx, "/networks/"+name)
	if found == nil || found.Name != name {
		return nil, err
	}
	return found, nil
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"Its name."`
}

type networkArgs struct {
	nameArgs
	Driver     string `arg:"driver" default:"bridge" doc:"Its driver."`
	Options    pairs  `arg:"driver_opts|options" doc:"The driver's options."`
	Labels     labels `arg:"labels" doc:"Its labels."`
	Internal   bool   `arg:"internal" doc:"It has no route out."`
	Attachable bool   `arg:"attachable" doc:"Containers outside a swarm's services may join it."`
	IPv6       bool   `arg:"enable_ipv6|ipv6" doc:"It has IPv6."`
	Subnet     string `arg:"subnet" doc:"Its subnet."`
	Gateway    string `arg:"gateway" doc:"Its gateway."`
	Range      string `arg:"iprange" doc:"The part of the subnet that containers get addresses from."`
}

func networkPresent(ctx context.Context, _ *function.Env, args networkArgs) (state.Change, error) {
	have, err := findNetwork(ctx, args.Name)
	if err != nil {
		return state.Change{}, err
	}
	want := network{Name: args.Name, Driver: args.Driver, Internal: args.Internal, Attachable: args.Attachable, EnableIPv6: args.IPv6,
		Options: args.Options.Map(), Labels: args.Labels}
	if pool := (addressPool{args.Subnet, args.Gateway, args.Range}); pool != (addressPool{}) {
		want.IPAM.Config = []addressPool{pool}
	}
	change := state.Change{Summary: "create the network " + args.Name, Changes: value.NewDict("created", true),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if have != nil {
				if err := remove(ctx, "/networks/"+args.Name, false); err != nil {
					return err
				}
			}
			return post(ctx, "/networks/create", nil, want)
		}}
	if have == nil {
		return change, nil
	} else if have.is(want) {
		return state.None("The network %s is as it should be", args.Name), nil
	}
	users, err := containersOn(ctx, args.Name)
	if len(users) > 0 {
		return state.Change{}, fmt.Errorf("the network %s has other settings, and cannot be created anew while containers use it; remove them first", args.Name)
	}
	change.Summary, change.Changes = "create the network "+args.Name+" anew", value.NewDict("recreated", true)
	return change, err
}

// containersOn also returns those that are stopped, which could not start again once the network is gone.
func containersOn(ctx context.Context, name string) (users []struct{ ID string }, _ error) {
	query := url.Values{"all": {"true"}, "filters": {plain(object{"network": []string{name}})}}
	err := call(ctx, http.MethodGet, "/containers/json", query, nil, &users)
	return users, err
}

// is passes over what the daemon chooses when it is not told.
func (n network) is(want network) bool {
	for _, pool := range want.IPAM.Config {
		if !slices.ContainsFunc(n.IPAM.Config, func(has addressPool) bool {
			return has.Subnet == pool.Subnet && has.IPRange == pool.IPRange && (pool.Gateway == "" || has.Gateway == pool.Gateway)
		}) {
			return false
		}
	}
	return n.Driver == want.Driver && n.Internal == want.Internal && n.Attachable == want.Attachable && n.EnableIPv6 == want.EnableIPv6 &&
		includes(n.Options, want.Options) && includes(n.Labels, want.Labels)
}

func includes(all, some map[string]string) bool {
	for key, text := range some {
		if found, has := all[key]; !has || found != text {
			return false
		}
	}
	return true
}

func networkAbsent(ctx context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if have, err := findNetwork(ctx, args.Name); have == nil {
		return state.None("There is no network %s", args.Name), err
	}
	return state.Change{Summary: "remove the network " + args.Name, Changes: value.NewDict("removed", true),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			users, err := containersOn(ctx, args.Name)
			if err != nil {
				return err
			}
			for _, user := range users {
				if err := post(ctx, "/networks/"+args.Name+"/disconnect", nil, object{"Container": user.ID}); err != nil {
					return err
				}
			}
			return remove(ctx, "/networks/"+args.Name, false)
		}}, nil
}
