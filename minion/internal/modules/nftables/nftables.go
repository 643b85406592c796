// Package nftables manages tables, chains and rules, with the node's own nft.
package nftables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the nftables states.
func States() []state.Func {
	return state.Tentative(
		state.New("nftables.table_present", "Have a table.", keepingTable(true)),
		state.New("nftables.table_absent", "Remove a table, with all that it holds.", keepingTable(false)),
		state.New("nftables.chain_present", "Have a chain.", chainPresent),
		state.New("nftables.chain_absent", "Remove a chain, with its rules.", chainAbsent),
		state.New("nftables.append", "Add a rule to the end of a chain, unless the chain has it.", adding("add")).Without("position"),
		state.New("nftables.insert", "Put a rule into a chain, unless the chain has it.", adding("insert")),
		state.New("nftables.delete", "Remove a rule from a chain.", deleted).Without("position"),
		state.New("nftables.set_policy", "Set the policy of a chain that has a hook.", setPolicy),
		state.New("nftables.flush", "Remove the rules of a chain, or of a whole table.", flush),
	)
}

func nft(ctx context.Context, arguments ...string) (string, error) {
	return process.Output(ctx, append([]string{"nft"}, arguments...)...)
}

// word is an argument that nft reads as one name.
type word string

func (w *word) UnmarshalArg(v any) error {
	*w = word(value.Str(v))
	if *w == "" || strings.ContainsAny(string(*w), " \t\r\n;#{}\"") {
		return fmt.Errorf("%q is not one word", *w)
	}
	return nil
}

// family is an argument that holds one as nft calls it.
type family string

func (f *family) UnmarshalArg(v any) error {
	name := strings.NewReplacer("ipv4", "ip", "ip4", "ip", "ipv6", "ip6").Replace(value.Str(v))
	if *f = family(name); !slices.Contains(strings.Fields("ip ip6 inet arp bridge netdev"), name) {
		return fmt.Errorf("want ipv4, ipv6, inet, arp, bridge or netdev, not %q", name)
	}
	return nil
}

type familyArgs struct {
	Family family `arg:"family" default:"ipv4" doc:"ipv4, ipv6, inet, arp, bridge or netdev."`
	Save   any    `arg:"save" doc:"Write the whole ruleset to this path. With true, it is /etc/nftables, or salt-all-in-one.nft in that directory."`
}

// running is the change that gives nft a command.
func (a familyArgs) running(ctx context.Context, env *function.Env, name, command string) (state.Change, error) {
	return a.saving(ctx, env, state.Change{
		Summary: command, Changes: value.NewDict("locale", name), Apply: state.Running("nft", "--", command), // The key is Salt's.
	})
}

// saving adds to change what the argument save asks for.
func (a familyArgs) saving(ctx context.Context, env *function.Env, change state.Change) (state.Change, error) {
	if !value.Truthy(a.Save) {
		return change, nil
	}
	path := disk.Path("/etc/nftables")
	if a.Save != true {
		if err := path.UnmarshalArg(a.Save); err != nil {
			return state.Change{}, fmt.Errorf("save: %w", err)
		}
	}
	if info, err := os.Stat(string(path)); err == nil && info.IsDir() {
		path += "/salt-all-in-one.nft"
	}
	return file.Saving(ctx, env, change, path, func(ctx context.Context) (string, error) {
		return nft(ctx, "--stateless", "list", "ruleset")
	})
}

// list returns "" for what is not there.
func list(ctx context.Context, what string) (string, error) {
	out, err := nft(ctx, "--stateless", "--handle", "--numeric-priority", "list "+what)
	if exit, failed := errors.AsType[*process.ExitError](err); failed && strings.Contains(exit.Stderr, "No such file or directory") {
		return "", nil
	}
	return out, err
}

type tableArgs struct {
	Name word `arg:"name,required" doc:"The table."`
	familyArgs
}

func keepingTable(wanted bool) func(context.Context, *function.Env, tableArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args tableArgs) (state.Change, error) {
		table := fmt.Sprintf("table %s %s", args.Family, args.Name)
		listing, err := list(ctx, table)
		switch {
		case err != nil:
			return state.Change{}, err
		case wanted == (listing != ""):
			return args.saving(ctx, env, state.None("The table %s is as it should be", args.Name))
		case wanted:
			return args.running(ctx, env, string(args.Name), "add "+table)
		}
		return args.running(ctx, env, string(args.Name), "delete "+table)
	}
}

type inTable struct {
	Table word `arg:"table" default:"filter" doc:"The table."`
	familyArgs
}

// where names the table, or something in it.
func (t inTable) where(names ...word) string {
	text := fmt.Sprintf("%s %s", t.Family, t.Table)
	for _, name := range names {
		text += " " + string(name)
	}
	return text
}

type chainArgs struct {
	Name  string `arg:"name" doc:"What to call it."`
	Chain word   `arg:"chain,required" doc:"The chain."`
	inTable
}

func (a chainArgs) chain(ctx context.Context) (string, error) {
	return list(ctx, "chain "+a.where(a.Chain))
}

type namedChainArgs struct {
	Name word `arg:"name,required" doc:"The chain."`
	inTable
}

type newChainArgs struct {
	namedChainArgs
	Type     word `arg:"table_type" doc:"The type of a new chain that has a hook: filter, nat or route."`
	Hook     word `arg:"hook" doc:"Its hook, such as input."`
	Priority word `arg:"priority" doc:"Its priority."`
}

func chainPresent(ctx context.Context, env *function.Env, args newChainArgs) (state.Change, error) {
	chain, hook := "chain "+args.where(args.Name), fmt.Sprintf("type %s hook %s priority", args.Type, args.Hook)
	has := hook
	if _, err := strconv.Atoi(string(args.Priority)); err == nil { // Only nft knows what a name stands for.
		has += " " + string(args.Priority) + ";"
	}
	listing, err := list(ctx, chain)
	switch isBase := args.Type+args.Hook+args.Priority != ""; {
	case err != nil:
		return state.Change{}, err
	case isBase && (args.Type == "" || args.Hook == "" || args.Priority == ""):
		return state.Change{}, errors.New("give table_type, hook and priority together")
	case listing != "" && isBase && !strings.Contains(listing, has):
		return state.Change{}, fmt.Errorf("the chain %s has another type, hook or priority, which cannot be changed; remove it first", args.Name)
	case listing != "":
		return args.saving(ctx, env, state.None("The chain %s is there", args.Name))
	case isBase:
		chain += fmt.Sprintf(" { %s %s; }", hook, args.Priority)
	}
	return args.running(ctx, env, string(args.Name), "add "+chain)
}

func chainAbsent(ctx context.Context, env *function.Env, args namedChainArgs) (state.Change, error) {
	chain := "chain " + args.where(args.Name)
	listing, err := list(ctx, chain)
	if err != nil {
		return state.Change{}, err
	}
	if listing == "" {
		return args.saving(ctx, env, state.None("There is no chain %s", args.Name))
	}
	return args.running(ctx, env, string(args.Name), "flush "+chain+"; delete "+chain)
}

type policyArgs struct {
	chainArgs
	Policy word `arg:"policy,required" doc:"accept or drop."`
}

func setPolicy(ctx context.Context, env *function.Env, args policyArgs) (state.Change, error) {
	policy := "policy " + strings.ToLower(string(args.Policy)) + ";"
	listing, err := args.chain(ctx)
	switch {
	case !strings.Contains(listing, "; policy "):
		return state.Change{}, cmp.Or(err, error(process.MissingError(fmt.Sprintf("there is no chain %s with a hook", args.Chain))))
	case strings.Contains(listing, "; "+policy):
		return args.saving(ctx, env, state.None("The policy of %s is %s", args.Chain, args.Policy))
	}
	return args.running(ctx, env, args.Name, "add chain "+args.where(args.Chain)+" { "+policy+" }")
}

type flushArgs struct {
	Name  string `arg:"name" doc:"What to call it."`
	Chain word   `arg:"chain" doc:"The chain; by default all."`
	inTable
	IgnoreAbsence bool `arg:"ignore_absence" doc:"It is no failure if the table or the chain is not there."`
}

func flush(ctx context.Context, env *function.Env, args flushArgs) (state.Change, error) {
	what := "table " + args.where()
	if args.Chain != "" {
		what = "chain " + args.where(args.Chain)
	}
	listing, err := list(ctx, what)
	switch {
	case err != nil:
		return state.Change{}, err
	case listing == "" && !args.IgnoreAbsence:
		return state.Change{}, process.MissingError("there is no " + what + "; set ignore_absence if that is no failure")
	case len(rulesIn(listing)) == 0:
		return args.saving(ctx, env, state.None("There are no rules to remove"))
	}
	return args.running(ctx, env, args.Name, "flush "+what)
}
