package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

func newOperatorsCommand(c *ctl) *cobra.Command {
	list := leaf("list", "List the operators and their rules; one that is no administrator sees itself", 0, 0, func(ctx context.Context, _ []string) error {
		operators, err := calls.OperatorsList.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		documents := value.NewList()
		for _, operator := range operators.Operators {
			// Not a table, which would cut a long rule short.
			if documents.Append(document.Operator(operator)); c.forPeople() {
				c.say("%s: %s%s", operator.Name, display.Grant(operator), suspension(operator.Suspended))
			}
		}
		if c.forPeople() {
			return nil
		}
		return c.document(documents)
	})
	revoke := leaf("revoke NAME", "Cut an operator off at once, and revoke its join tokens; the jobs and runs that it started go on", 1, 1, func(ctx context.Context, words []string) error {
		revoked, err := calls.OperatorsRevoke.Ask(ctx, c.call, &proto.Name{Name: words[0]})
		if err != nil {
			return err
		}
		what := "The key of "
		if revoked.IsGroup() || revoked.IsPerson() {
			what = "The access of "
		}
		return c.result(value.NewDict("name", words[0], "revoked", true), "%s%s is revoked.", what, words[0])
	})
	confirm := leaf("confirm NAME", "Let an operator or group in again after a restore, with the rules that it had in the backup, or let a revoked person sign in again", 1, 1, func(ctx context.Context, words []string) error {
		operator, err := calls.OperatorsConfirm.Ask(ctx, c.call, &proto.Name{Name: words[0]})
		if err != nil {
			return err
		}
		if tokens, err := calls.SessionsList.Ask(ctx, c.call, &proto.Name{Name: words[0]}); err == nil && len(tokens.Sessions) > 0 {
			c.note("Its tokens for HTTP work again. Check that none was withdrawn after the backup: orchctl sessions list --operator %s", words[0])
		}
		return c.result(document.Operator(operator), "%s: %s", operator.Name, display.Grant(operator))
	})
	change := func(call calls.Call[*proto.Operator, *proto.Operator]) func(context.Context, *proto.Operator) error {
		return func(ctx context.Context, wanted *proto.Operator) error {
			operator, err := call.Ask(ctx, c.call, wanted)
			if err != nil {
				return err
			}
			return c.result(document.Operator(operator), "%s: %s%s", operator.Name, display.Grant(operator), suspension(operator.Suspended))
		}
	}
	return group("operators", "Decide who may do what", newOperatorsAddCommand(c), list, revoke, confirm,
		grantCommand("set NAME", "Replace an operator's rules", change(calls.OperatorsSet)),
		grantCommand("allow NAME", "Give an operator one more rule", change(calls.OperatorsAllow)))
}

func suspension(suspended bool) string {
	if suspended {
		return " (suspended since a restore)"
	}
	return ""
}

// grantCommand is a command whose flags say what an operator may do.
func grantCommand(use, short string, run func(context.Context, *proto.Operator) error) *cobra.Command {
	var admin, readOnly, needsReview bool
	rule := &proto.Rule{}
	var command *cobra.Command
	command = leaf(use, short, 1, 1, func(ctx context.Context, words []string) error {
		wanted := &proto.Operator{Name: words[0], Admin: admin}
		if command.Flags().Changed("needs-review") {
			wanted.NeedsReview = &needsReview
		}
		acts, targeted := len(slices.Concat(rule.Functions, rule.States, rule.Plans, rule.Hooks)) > 0, command.Flags().Changed("target")
		switch {
		case admin && (acts || readOnly || targeted || rule.Overrides || len(rule.Envs) > 0):
			return errors.New("--admin allows everything, so it takes no rule beside it")
		case admin:
			return run(ctx, wanted)
		case acts == readOnly:
			return errors.New("give --admin, or --read-only, or a --target with any of --function, --state, --plan and --hook")
		case acts && !targeted:
			return errors.New("say on which nodes with --target; '*' is all of them")
		case rule.Overrides && len(rule.States)+len(rule.Plans) == 0:
			return errors.New("--overrides goes with --state or --plan")
		case command.Flags().Changed("env") && (!acts || len(rule.Envs) == 0):
			return errors.New("--env takes a glob of environments, and goes with --function, --state or --plan")
		case !targeted:
			rule.Target = "*"
		}
		wanted.Rules = []*proto.Rule{rule}
		return run(ctx, wanted)
	})
	flags := command.Flags()
	flags.BoolVar(&admin, "admin", false, "allow everything, also keys, tokens and operators")
	flags.BoolVar(&needsReview, "needs-review", false, "let it change things only by a review that another operator has approved; it stays until --needs-review=false")
	flags.BoolVar(&readOnly, "read-only", false, "show nodes, grains and statuses, and no pillar")
	flags.StringVar(&rule.Target, "target", "", "the nodes of the rule: a `target` on IDs, roles, cluster and harmless grains")
	flags.StringSliceVar(&rule.Functions, "function", nil, "a `glob` of functions to run with any arguments; may be repeated")
	flags.StringSliceVar(&rule.States, "state", nil, "a `glob` of SLS names to apply, or highstate; may be repeated")
	flags.StringSliceVar(&rule.Plans, "plan", nil, "a `glob` of plans to run; may be repeated")
	flags.StringSliceVar(&rule.Envs, "env", nil, "a `glob` of the environments that the rule holds in; may be repeated (default: each node's usual one)")
	flags.StringSliceVar(&rule.Hooks, "hook", nil, "a `glob` of names to post to salt-api's /hook, for the reactor; may be repeated")
	flags.BoolVar(&rule.Overrides, "overrides", false, "let those states and plans be given --pillar")
	return command
}

func newOperatorsAddCommand(c *ctl) *cobra.Command {
	var path string
	var masters []string
	command := grantCommand("add NAME", "Make an operator's key and write its context, or with @GROUP give rules to the people of a group", func(ctx context.Context, wanted *proto.Operator) error {
		if wanted.IsGroup() && (path != "" || len(masters) > 0) {
			return errors.New("a group has no context, so it takes neither --file nor --master; its people run `orchctl login`")
		} else if wanted.IsGroup() {
			return c.addGroup(ctx, wanted)
		}
		theirs, err := client.ReadContext(c.contextFile)
		if err != nil {
			return err
		}
		if len(masters) > 0 {
			theirs.Masters = masters
		}
		path := cmp.Or(path, wanted.Name+".yaml")
		if wanted.PublicKey, err = writeNewContext(path, theirs); err != nil {
			return err
		}
		operator, err := calls.OperatorsAdd.Ask(ctx, c.call, wanted)
		if wire.IsRefusal(err) {
			return errors.Join(err, os.Remove(path))
		} else if err != nil {
			c.note("%s is kept, since its key may have been added; see `orchctl operators list`.", path)
			return err
		}
		added := document.Operator(operator)
		added.Set("context", path)
		return c.result(added, "%s: %s\nIts context is %s, which holds the only copy of its key.", operator.Name, display.Grant(operator), path)
	})
	command.Example = `  orchctl operators add oncall --read-only
  orchctl operators add shop --target 'web and G@cluster:shop' --state 'shop.*' --function 'service.*'
  orchctl operators add @developers --target web --state 'shop.*' --needs-review`
	command.Flags().StringVar(&path, "file", "", "the `file` to write, which must not exist (default NAME.yaml)")
	command.Flags().StringSliceVar(&masters, "master", nil, "the `HOST:PORT` at which it reaches a master (default: as in your context); may be repeated")
	return command
}

func (c *ctl) addGroup(ctx context.Context, wanted *proto.Operator) (err error) {
	// By the key, the master knows a request that is repeated.
	if _, wanted.PublicKey, err = client.NewKey(); err != nil {
		return err
	}
	added, err := calls.OperatorsAdd.Ask(ctx, c.call, wanted)
	if err != nil {
		return err
	}
	return c.result(document.Operator(added), "%s: %s", added.Name, display.Grant(added))
}

// writeNewContext writes a context with a new key, before the master hears of that key.
func writeNewContext(path string, context client.Context) (public string, err error) {
	for _, address := range context.Masters {
		if err := wire.CheckAddress(address); err != nil {
			return "", fmt.Errorf("--master: %w", err)
		}
	}
	context.Login = nil
	if context.Key, public, err = client.NewKey(); err != nil {
		return "", err
	}
	data, err := context.Marshal()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", fmt.Errorf("%w; choose another --file", err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return public, nil
}
