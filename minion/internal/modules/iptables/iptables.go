// Package iptables manages rules, chains and policies, with the node's own iptables.
package iptables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the iptables states.
func States() []state.Func {
	return state.Tentative(
		state.New("iptables.append", "Add a rule to the end of a chain, unless the chain has it.", appended).Without("rules", "position"),
		state.New("iptables.insert", "Put a rule into a chain, unless the chain has it.", inserted).Without("rules"),
		state.New("iptables.delete", "Remove a rule from a chain.", deleted).Without("rules", "position"),
		state.New("iptables.chain_present", "Have a chain.", chainPresent),
		state.New("iptables.chain_absent", "Empty a chain, and remove it.", chainAbsent),
		state.New("iptables.set_policy", "Set the policy of a built-in chain.", setPolicy),
		state.New("iptables.flush", "Remove the rules of a chain, or of a whole table.", flush),
	)
}

// Functions returns the iptables functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("iptables.build_rule", "Return the text of a rule, from arguments as iptables.append takes them.", built),
		function.Changes("iptables.save", "Write the rules to a file.", state.Succeeding(saved)),
	}
}

type table struct {
	Table  string `arg:"table" default:"filter" doc:"The table."`
	Family string `arg:"family" default:"ipv4" doc:"ipv4 or ipv6."`
	Save   any    `arg:"save" doc:"Write all rules to the file that the system loads them from, or to this path."`
}

func (t table) program() (string, error) {
	program, known := map[string]string{"ipv4": "iptables", "ipv6": "ip6tables"}[t.Family]
	if !known {
		return "", fmt.Errorf("the family is ipv4 or ipv6, not %q", t.Family)
	}
	return program, nil
}

func (t table) run(ctx context.Context, arguments ...string) (string, error) {
	program, err := t.program()
	if err != nil {
		return "", err
	}
	return process.Output(ctx, append([]string{program, "--wait", "--table", t.Table}, arguments...)...)
}

// list returns the table's lines that start with these words.
func (t table) list(ctx context.Context, start string) ([]string, error) {
	out, err := t.run(ctx, "--list-rules")
	return slices.DeleteFunc(lines.Split(out), func(line string) bool { return !strings.HasPrefix(line+" ", start+" ") }), err
}

// running is the change that runs some commands.
func (t table) running(name, summary string, commands ...[]string) state.Change {
	return state.Change{Summary: summary, Changes: value.NewDict("locale", name), // Salt's key.
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, command := range commands {
				if _, err := t.run(ctx, command...); err != nil {
					return err
				}
			}
			return nil
		}}
}

type ruleArgs struct {
	Name  string `arg:"name" doc:"What to call it."`
	Chain string `arg:"chain,required" doc:"The chain."`
	table
	Position int         `arg:"position" default:"1" doc:"For insert, its place from 1, or from -1 for the last."`
	Options  *value.Dict `arg:"**options" doc:"Any long option of iptables, such as jump, protocol, dport, source or match; and if, of, connstate, dports and comment. A value that starts with ! is negated."`
}

func (a ruleArgs) find(ctx context.Context) (rule []string, found bool, _ error) {
	text, err := buildRule(a.Options)
	if err == nil {
		rule, err = shellquote.Split(text)
	}
	if err != nil {
		return nil, false, err
	}
	_, err = a.run(ctx, append([]string{"--check", a.Chain}, rule...)...)
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		// There is no rule with a chain that is not there, which each version says in its own way.
		signs := []string{"Bad rule", "No chain/target/match", "does not exist", "Couldn't load target"}
		if slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(exit.Stderr, sign) }) {
			return rule, false, nil
		}
	}
	return rule, err == nil, err
}

func (a ruleArgs) adding(ctx context.Context, env *function.Env, command ...string) (state.Change, error) {
	rule, found, err := a.find(ctx)
	if err != nil {
		return state.Change{}, err
	}
	if found {
		return a.saving(ctx, env, state.None("%s has the rule", a.Chain))
	}
	return a.saving(ctx, env, a.running(a.Name, "add to "+a.Chain+": "+shellquote.Join(rule...), append(command, rule...)))
}

func appended(ctx context.Context, env *function.Env, args ruleArgs) (state.Change, error) {
	return args.adding(ctx, env, "--append", args.Chain)
}

func inserted(ctx context.Context, env *function.Env, args ruleArgs) (state.Change, error) {
	if args.Position < 0 {
		rules, err := args.list(ctx, "-A "+args.Chain)
		if err != nil {
			return state.Change{}, err
		}
		args.Position = max(1, len(rules)+args.Position+1)
	}
	return args.adding(ctx, env, "--insert", args.Chain, strconv.Itoa(args.Position))
}

func deleted(ctx context.Context, env *function.Env, args ruleArgs) (state.Change, error) {
	rule, found, err := args.find(ctx)
	if err != nil {
		return state.Change{}, err
	}
	if !found {
		return args.saving(ctx, env, state.None("%s does not have the rule", args.Chain))
	}
	change := args.running(args.Name, "remove from "+args.Chain+": "+shellquote.Join(rule...), append([]string{"--delete", args.Chain}, rule...))
	removeOne := change.Apply
	change.Apply = func(ctx context.Context, done *state.Outcome) (err error) {
		for found := true; found && err == nil; { // The chain may have it twice.
			if err = removeOne(ctx, done); err == nil {
				_, found, err = args.find(ctx)
			}
		}
		return err
	}
	return args.saving(ctx, env, change)
}

type chainArgs struct {
	Name string `arg:"name,required" doc:"The chain."`
	table
}

func chainPresent(ctx context.Context, env *function.Env, args chainArgs) (state.Change, error) {
	own, ownErr := args.list(ctx, "-N "+args.Name)
	builtIn, builtInErr := args.list(ctx, "-P "+args.Name)
	if err := errors.Join(ownErr, builtInErr); err != nil {
		return state.Change{}, err
	}
	if len(own)+len(builtIn) > 0 {
		return args.saving(ctx, env, state.None("The chain %s is there", args.Name))
	}
	return args.saving(ctx, env, args.running(args.Name, "create the chain "+args.Name, []string{"--new-chain", args.Name}))
}

func chainAbsent(ctx context.Context, env *function.Env, args chainArgs) (state.Change, error) {
	all, err := args.run(ctx, "--list-rules")
	rules := lines.Split(all)
	leadsThere := func(line string) bool {
		return strings.HasSuffix(line, " -j "+args.Name) || strings.HasSuffix(line, " -g "+args.Name)
	}
	switch {
	case err != nil:
		return state.Change{}, err
	case strings.Contains("\n"+all, "\n-P "+args.Name+" "):
		return state.Change{}, fmt.Errorf("the chain %s is built in; use iptables.flush", args.Name)
	case !slices.Contains(rules, "-N "+args.Name):
		return args.saving(ctx, env, state.None("There is no chain %s", args.Name))
	case slices.ContainsFunc(rules, leadsThere): // It would be emptied, and then stay.
		return state.Change{}, process.MissingError("a rule still leads to the chain " + args.Name + "; delete that first")
	}
	return args.saving(ctx, env, args.running(args.Name, "remove the chain "+args.Name,
		[]string{"--flush", args.Name}, []string{"--delete-chain", args.Name}))
}

type policyArgs struct {
	Name   string `arg:"name" doc:"What to call it."`
	Chain  string `arg:"chain,required" doc:"The chain."`
	Policy string `arg:"policy,required" doc:"ACCEPT or DROP."`
	table
}

func setPolicy(ctx context.Context, env *function.Env, args policyArgs) (state.Change, error) {
	found, err := args.list(ctx, "-P "+args.Chain+" "+args.Policy)
	if err != nil {
		return state.Change{}, err
	}
	if len(found) > 0 {
		return args.saving(ctx, env, state.None("The policy of %s is %s", args.Chain, args.Policy))
	}
	return args.saving(ctx, env, args.running(args.Name, "set the policy of "+args.Chain+" to "+args.Policy, []string{"--policy", args.Chain, args.Policy}))
}

type flushArgs struct {
	Name  string `arg:"name" doc:"What to call it."`
	Chain string `arg:"chain" doc:"The chain; by default all."`
	table
}

func flush(ctx context.Context, env *function.Env, args flushArgs) (state.Change, error) {
	rules, err := args.list(ctx, strings.TrimSpace("-A "+args.Chain))
	if err != nil {
		return state.Change{}, err
	}
	if len(rules) == 0 {
		return args.saving(ctx, env, state.None("There are no rules to remove"))
	}
	return args.saving(ctx, env, args.running(args.Name, fmt.Sprintf("remove %d rules", len(rules)), strings.Fields("--flush "+args.Chain)))
}

type buildArgs struct {
	Table    string      `arg:"table" default:"filter" doc:"With full, the table."`
	Chain    string      `arg:"chain" doc:"With full, the chain."`
	Command  string      `arg:"command" doc:"With full, the command, such as A."`
	Position string      `arg:"position" doc:"With full, the rule's place."`
	Full     bool        `arg:"full" doc:"Return a whole command line."`
	Family   string      `arg:"family" default:"ipv4" doc:"ipv4 or ipv6."`
	Options  *value.Dict `arg:"**options" doc:"The rule."`
}

func built(_ context.Context, _ *function.Env, args buildArgs) (any, error) {
	// A state that is written in Python hands on all that it was called with.
	const stateKeywords = "state fun order require watch onchanges onfail listen prereq prerequired use"
	for _, key := range args.Options.Keys() {
		name, _, _ := strings.Cut(value.Str(key), "_")
		if name == "" || slices.Contains(strings.Fields(stateKeywords), name) || catalog.IsGlobal(value.Str(key)) {
			args.Options.Delete(key)
		}
	}
	text, err := buildRule(args.Options)
	if err != nil || !args.Full {
		return text, err
	}
	if args.Chain == "" || args.Command == "" {
		return nil, errors.New("full needs chain and command")
	}
	program, err := table{Family: args.Family}.program()
	dashes := "--"[:min(2, len(args.Command))]
	return fmt.Sprintf("%s --wait -t %s %s%s %s %s %s", program, args.Table, dashes, args.Command, args.Chain, args.Position, text), err
}
