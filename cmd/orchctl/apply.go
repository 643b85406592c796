package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newApplyCommand(c *ctl) *cobra.Command {
	var flags jobFlags
	var test bool
	var settings []string
	var reviewed, env, pillarEnv string
	var confirm confirmFlag
	command := leaf("apply TARGET [SLS,...]", "Apply states to nodes; with none named, the highstate", 1, 2, func(ctx context.Context, words []string) error {
		if reviewed != "" {
			return c.runJob(ctx, &proto.JobRequest{Reviewed: reviewed, Call: &proto.Call{ConfirmMs: confirm.milliseconds()}}, flags)
		}
		pillar, secrets, err := parsePillar(settings)
		if err != nil {
			return err
		}
		request := &proto.JobRequest{Target: words[0]}
		var positional []any
		if len(words) > 1 {
			// An unset shell variable must not turn into the highstate.
			if request.States = strings.FieldsFunc(words[1], func(r rune) bool { return r == ',' || r == ' ' }); len(request.States) == 0 {
				return errors.New("the list of states is empty; leave it out to apply the highstate")
			}
			positional = []any{strings.Join(request.States, ",")}
		}
		keywords := document.WithAny(value.NewDict(), "test", test, "pillar", pillar, "saltenv", env, "pillarenv", pillarEnv)
		if request.Call, err = wire.NewCall("state.apply", positional, keywords); err != nil {
			return err
		}
		request.Call.Secrets, request.Call.ConfirmMs = secrets, confirm.milliseconds()
		return c.runJob(ctx, request, flags)
	})
	explain(command, `The highstate is all the states that top.sls gives a node. A finished --test is a review:
give its ID to --reviewed, with no TARGET, to apply exactly what it showed.`)
	command.Example = `  orchctl apply '*' --test
  orchctl apply --reviewed 4QHM2ZK7TB
  orchctl apply pool linux,docker.host --batch 2`
	command.Flags().BoolVar(&test, "test", false, "change nothing, and show what would change")
	command.Flags().StringArrayVar(&settings, "pillar", nil, pillarUsage)
	command.Flags().Var(&confirm, "confirm", "undo the job on a node that cannot reconnect to the master within this `time` after it, such as 60s")
	addEnvironmentFlags(command, &env, &pillarEnv)
	addSaltKeywords(command)
	addReviewed(command, &reviewed, "detach", "terse", "changes-only", "state-output", "state-verbose",
		"batch", "batch-wait", "max-failures", "timeout", "verbose", "confirm")
	return flags.addAllTo(c, command)
}
