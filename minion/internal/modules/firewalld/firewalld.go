// Package firewalld manages zones, with the node's own firewall-cmd.
package firewalld

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the firewalld states.
func States() []state.Func {
	return state.Tentative(state.New("firewalld.present", "Have a zone in the permanent settings, and reload them after a change.", present).
		Without("port_fwd", "prune_port_fwd", "prune_rich_rules"))
}

type presentArgs struct {
	Name            string   `arg:"name,required" doc:"The zone."`
	Default         bool     `arg:"default" doc:"Make it the default zone."`
	Masquerade      *bool    `arg:"masquerade" doc:"Whether it masquerades. By default that stays as it is."`
	Ports           []string `arg:"ports" doc:"Ports to open, such as 443/tcp."`
	Services        []string `arg:"services" doc:"Services to allow."`
	Interfaces      []string `arg:"interfaces" doc:"Its interfaces."`
	Sources         []string `arg:"sources" doc:"Its source addresses."`
	BlockICMP       []string `arg:"block_icmp" doc:"Types of ICMP to block."`
	RichRules       []string `arg:"rich_rules" doc:"Rules in firewalld's own language."`
	PrunePorts      bool     `arg:"prune_ports" doc:"Remove its other ports."`
	PruneServices   bool     `arg:"prune_services" doc:"Remove its other services."`
	PruneInterfaces bool     `arg:"prune_interfaces" doc:"Remove its other interfaces."`
	PruneSources    bool     `arg:"prune_sources" doc:"Remove its other sources."`
	PruneBlockICMP  bool     `arg:"prune_block_icmp" doc:"Block no other types."`
}

func firewall(ctx context.Context, arguments ...string) (string, error) {
	out, err := process.Output(ctx, append([]string{"firewall-cmd"}, arguments...)...)
	return strings.TrimSpace(out), err
}

// zone is the flags that a zone is due, and how they are reported.
type zone struct {
	presentArgs
	isNew   bool
	flags   []string
	changes *value.Dict
}

// has lets firewalld judge, since it spells a rule in its own way, and joins ports into ranges.
func (z *zone) has(ctx context.Context, query string) (bool, error) {
	if z.isNew {
		return false, nil
	}
	answer, err := firewall(ctx, "--permanent", "--zone="+z.Name, "--query-"+query)
	if answer == "no" {
		return false, nil
	}
	return err == nil, err
}

func (z *zone) compare(ctx context.Context, kind string, wanted []string, prune bool) error {
	var added, removed []string
	if prune && !z.isNew {
		listed, err := firewall(ctx, "--permanent", "--zone="+z.Name, "--list-"+kind+"s")
		if err != nil {
			return err
		}
		removed = slices.DeleteFunc(strings.Fields(listed), func(member string) bool { return slices.Contains(wanted, member) })
	}
	for _, member := range wanted {
		if has, err := z.has(ctx, kind+"="+member); err != nil {
			return err
		} else if !has || len(removed) > 0 { // It may have been in a range that goes.
			added = append(added, member)
		}
	}
	if flags := process.Flags("--remove-"+kind, removed, "--add-"+kind, added); flags != nil {
		z.flags = append(z.flags, flags...)
		z.changes.Set(kind+"s", value.NewDict("added", value.ListOf(added), "removed", value.ListOf(removed)))
	}
	return nil
}

func present(ctx context.Context, _ *function.Env, args presentArgs) (state.Change, error) {
	zones, err := firewall(ctx, "--permanent", "--get-zones")
	if err != nil {
		return state.Change{}, err
	}
	z := &zone{presentArgs: args, isNew: !slices.Contains(strings.Fields(zones), args.Name), changes: value.NewDict()}
	if z.isNew {
		z.changes.Set("zone", args.Name)
	}
	usual, usualErr := firewall(ctx, "--get-default-zone")
	masquerades, err := z.has(ctx, "masquerade")
	err = cmp.Or(usualErr, err,
		z.compare(ctx, "port", args.Ports, args.PrunePorts), z.compare(ctx, "service", args.Services, args.PruneServices),
		z.compare(ctx, "interface", args.Interfaces, args.PruneInterfaces), z.compare(ctx, "source", args.Sources, args.PruneSources),
		z.compare(ctx, "icmp-block", args.BlockICMP, args.PruneBlockICMP), z.compare(ctx, "rich-rule", args.RichRules, false))
	if args.Masquerade != nil && *args.Masquerade != masquerades {
		z.flags = append(z.flags, process.Flags("--add-masquerade", !masquerades, "--remove-masquerade", masquerades)...)
		z.changes.Set("masquerade", !masquerades)
	}
	if args.Default && usual != args.Name {
		z.changes.Set("default", value.NewDict("old", usual, "new", args.Name))
	}
	if err != nil || z.changes.Len() == 0 {
		return state.None("The zone %s is as it should be", args.Name), err
	}
	return state.Change{Summary: "change the zone " + args.Name, Changes: z.changes, Apply: z.apply}, nil
}

func (z *zone) apply(ctx context.Context, _ *state.Outcome) error {
	var commands [][]string
	if z.isNew {
		commands = append(commands, []string{"--permanent", "--new-zone=" + z.Name})
	}
	for _, flag := range z.flags {
		commands = append(commands, []string{"--permanent", "--zone=" + z.Name, flag})
	}
	commands = append(commands, []string{"--reload"})
	if z.changes.Has("default") {
		commands = append(commands, []string{"--set-default-zone=" + z.Name})
	}
	for _, command := range commands {
		if _, err := firewall(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}
