package nftables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type ruleArgs struct {
	chainArgs
	Position    int         `arg:"position" doc:"For insert, the handle of the rule that it goes before; by default it goes first."`
	In          string      `arg:"if" doc:"The interface that a packet came in by."`
	Out         string      `arg:"of" doc:"The interface that it leaves by."`
	States      []string    `arg:"connstate" doc:"States of its connection, such as established."`
	ICMPTypes   []string    `arg:"icmp-type" doc:"Its types of ICMP."`
	PacketTypes []string    `arg:"pkttype" doc:"Such as broadcast."`
	Source      string      `arg:"saddr|source" doc:"Its source: an address, a subnet or a set."`
	Destination string      `arg:"daddr|destination" doc:"Its destination."`
	Protocol    string      `arg:"proto|protocol" doc:"Its protocol."`
	ToPorts     []string    `arg:"dport|dports" doc:"Its destination ports."`
	FromPorts   []string    `arg:"sport|sports" doc:"Its source ports."`
	Counter     *any        `arg:"counter" doc:"Count the packets that match."`
	Verdict     string      `arg:"jump|j|target" doc:"What is done with it, in nft's words: accept, drop, jump CHAIN, snat and so on."`
	Address     string      `arg:"to-source|to-destination" doc:"The address for snat or dnat."`
	Redirect    string      `arg:"redirect-to|to-port" doc:"The port to redirect it to."`
	Rejection   string      `arg:"reject-with" doc:"How to reject it."`
	Comment     string      `arg:"comment" doc:"A comment for a new rule."`
	Match       any         `arg:"match" doc:"Has no effect."`
	Others      *value.Dict `arg:"**others" doc:"Any other is refused, since the rule would match more without it."`
}

// text returns the rule in nft's words, in the order in which Salt writes it.
func (a ruleArgs) text() (string, error) {
	if a.Others.Len() > 0 {
		return "", fmt.Errorf("a rule has no argument %q", value.Str(a.Others.Keys()[0]))
	}
	var words []string
	add := func(layout string, members ...string) {
		if text := strings.Join(members, ", "); text != "" {
			words = append(words, strings.Replace(layout, "_", text, 1))
		}
	}
	version := func(address string) string {
		if strings.Contains(address, ":") || a.Family == "ip6" {
			return "ip6"
		}
		return "ip"
	}
	add("meta iifname _", a.In)
	add("meta oifname _", a.Out)
	add("ct state { _ }", strings.ToLower(strings.Join(a.States, ", ")))
	add("icmp type { _ }", a.ICMPTypes...)
	add("meta pkttype { _ }", a.PacketTypes...)
	if a.Counter != nil && *a.Counter != false {
		add("_", "counter")
	}
	add(version(a.Source)+" saddr _", a.Source)
	add(version(a.Destination)+" daddr _", a.Destination)
	if hasPorts := a.ToPorts != nil || a.FromPorts != nil; hasPorts && a.Protocol == "" {
		return "", errors.New("ports need proto")
	} else if !hasPorts && a.ICMPTypes == nil {
		add("meta l4proto _", a.Protocol)
	}
	add(a.Protocol+" dport { _ }", strings.ReplaceAll(strings.Join(a.ToPorts, ", "), ":", "-"))
	add(a.Protocol+" sport { _ }", strings.ReplaceAll(strings.Join(a.FromPorts, ", "), ":", "-"))
	if !strings.Contains(a.Verdict, " ") {
		a.Verdict = strings.ToLower(a.Verdict)
	}
	if a.Verdict != "reject" || a.Rejection == "" {
		add("_", a.Verdict)
	}
	add("redirect to _", a.Redirect)
	if strings.HasSuffix(a.Verdict, " to") {
		add("_", a.Address)
	} else {
		add("to _", a.Address)
	}
	add("reject with _", a.Rejection)
	text := strings.Join(words, " ")
	if text == "" || strings.ContainsAny(text+a.Comment, ";#\r\n") || strings.Contains(a.Comment, `"`) {
		return "", fmt.Errorf("%q does not make one rule", text)
	}
	return text, nil
}

// listed is a rule as nft prints it, without its comment.
type listed struct{ text, handle string }

func rulesIn(listing string) (rules []listed) {
	for line := range strings.Lines(listing) {
		if text, handle, found := strings.Cut(line, " # handle "); found && strings.HasPrefix(line, "\t\t") {
			text, _, _ = strings.Cut(text, ` comment "`)
			rules = append(rules, listed{strings.TrimSpace(text), strings.TrimSpace(handle)})
		}
	}
	return rules
}

// printed returns a rule as nft prints it. Only the kernel can tell, so the rule is tried in a network namespace of its own.
func (a ruleArgs) printed(ctx context.Context, rule string) (string, error) {
	script := "add table " + a.where() + "\nadd chain " + a.where(a.Chain) + "\n"
	words := strings.Fields(rule)
	for i, name := range words {
		if i > 0 && (words[i-1] == "jump" || words[i-1] == "goto") {
			script += "add chain " + a.where(word(name)) + "\n"
		} else if set, isSet := strings.CutPrefix(name, "@"); isSet {
			declaration, err := nft(ctx, "--terse", "list set "+a.where(word(set)))
			if err != nil {
				return "", err
			}
			script += declaration
		}
	}
	listing, err := process.Command{
		Argv:  []string{"unshare", "--net", "/bin/sh", "-c", "nft --file - && nft --stateless --handle list ruleset"},
		Stdin: script + "add rule " + a.where(a.Chain) + " " + rule + "\n", Env: []string{"LC_ALL=C"},
	}.Output(ctx)
	if rules := rulesIn(listing); len(rules) == 1 {
		return rules[0].text, nil
	}
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		return "", fmt.Errorf("nft does not take the rule %q: %s", rule, strings.TrimSpace(exit.Stderr))
	}
	return "", errors.Join(fmt.Errorf("cannot try the rule %q", rule), err)
}

// find returns the rule, and its copies in the chain.
func (a ruleArgs) find(ctx context.Context) (rule string, copies []listed, err error) {
	if rule, err = a.text(); err != nil {
		return "", nil, err
	}
	listing, err := a.chain(ctx)
	if err != nil {
		return "", nil, err
	}
	printed, err := a.printed(ctx, rule)
	return rule, slices.DeleteFunc(rulesIn(listing), func(r listed) bool { return r.text != printed }), err
}

func adding(verb string) func(context.Context, *function.Env, ruleArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args ruleArgs) (state.Change, error) {
		rule, copies, err := args.find(ctx)
		if err != nil {
			return state.Change{}, err
		}
		if len(copies) > 0 {
			return args.saving(ctx, env, state.None("%s has the rule", args.Chain))
		}
		if args.Position > 0 {
			rule = "position " + strconv.Itoa(args.Position) + " " + rule
		}
		if args.Comment != "" {
			rule += ` comment "` + args.Comment + `"`
		}
		return args.running(ctx, env, args.Name, verb+" rule "+args.where(args.Chain)+" "+rule)
	}
}

func deleted(ctx context.Context, env *function.Env, args ruleArgs) (state.Change, error) {
	_, copies, err := args.find(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var commands []string
	for _, r := range copies {
		commands = append(commands, "delete rule "+args.where(args.Chain)+" handle "+r.handle)
	}
	if commands == nil {
		return args.saving(ctx, env, state.None("%s does not have the rule", args.Chain))
	}
	return args.running(ctx, env, args.Name, strings.Join(commands, "; "))
}
