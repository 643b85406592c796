package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

func newRunCommand(c *ctl) *cobra.Command {
	request := &proto.RunRequest{IdempotencyKey: rand.Text()}
	var settings []string
	var detach bool
	var command *cobra.Command
	command = leaf("run PLAN", "Run a plan, such as update", 1, 1, func(ctx context.Context, words []string) error {
		if request.Reviewed != "" {
			return c.startRun(ctx, request, detach)
		}
		if command.Flags().Changed("limit") && strings.TrimSpace(request.Limit) == "" {
			return fmt.Errorf("--limit is empty; leave it out to take every node")
		}
		pillar, secrets, err := parsePillar(settings)
		if err != nil {
			return err
		}
		request.Plan, request.Secrets = words[0], secrets
		if request.Pillar, err = wire.Encode(pillar); err != nil {
			return err
		}
		if !request.Confirmed && !request.Test && term.IsTerminal(int(os.Stdin.Fd())) {
			if err := c.confirm(ctx, request); err != nil {
				return err
			}
		}
		return c.startRun(ctx, request, detach)
	})
	explain(command, `A plan is an SLS file under orch/ in the state tree. The shipped ones are update, migrate, patch and reboot,
and for Kubernetes install, adopt, reconfigure, remove, addons, etcd.snapshot and etcd.restore.

On a terminal it lists any drains, reboots and deletions, and asks first.
Ctrl-C only detaches: the master goes on with the run.`)
	command.Example = `  orchctl run update --test
  orchctl run --reviewed 7K2M9Q
  orchctl run update --limit 'w1 or w2' --pillar update:batch=2`
	flags := command.Flags()
	flags.BoolVar(&request.Test, "test", false, "change nothing, and show the plan and what would change")
	flags.BoolVarP(&request.Confirmed, "yes", "y", false, "do not ask before drains, reboots and deletions; with no terminal, deletions need it")
	flags.BoolVar(&request.TrustLedger, "trust-ledger", false, "after a restore, trust the master's record of migrations where a node cannot confirm it")
	flags.StringVar(&request.Cluster, "cluster", "", "the `cluster`, if there are several")
	flags.StringVar(&request.Limit, "limit", "", "change only the nodes of this `target`")
	flags.StringArrayVar(&settings, "pillar", nil, pillarUsage)
	flags.BoolVar(&request.SkipUnreachable, "skip-unreachable", false, skipUnreachableUsage)
	flags.BoolVar(&detach, "detach", false, "print the run's ID, and do not wait")
	flags.BoolVar(&request.Stale, "stale", false, staleUsage)
	addEnvironmentFlags(command, &request.Env, &request.PillarEnv)
	addReviewed(command, &request.Reviewed, "yes", "skip-unreachable", "detach")
	return command
}

const skipUnreachableUsage = "continue without the nodes that do not answer; the next run takes them"

// confirm asks before a run that disrupts nodes, and holds the run to what was shown.
func (c *ctl) confirm(ctx context.Context, request *proto.RunRequest) error {
	preview, err := calls.RunsPreview.Ask(ctx, c.call, request)
	if err != nil {
		return err
	}
	if request.PreviewDigest = preview.Digest; len(preview.Disruptions) == 0 {
		return nil
	}
	progress.WritePreview(c.stderr, preview)
	if c.agrees(ctx) {
		return nil
	}
	c.note("Nothing was started.")
	return exitRefused
}

// agrees asks on the terminal about what has just been shown.
func (c *ctl) agrees(ctx context.Context) bool {
	fmt.Fprint(c.stderr, "Go ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		// The end of input is a no.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		c.note("")
		return false
	}
}

func (c *ctl) startRun(ctx context.Context, request *proto.RunRequest, detach bool) error {
	started, err := calls.RunsStart.Ask(ctx, c.call, request)
	if err != nil {
		return err
	}
	for _, warning := range started.Preview.GetWarnings() {
		c.note("warning: %s", warning)
	}
	if detach {
		return c.result(document.RunStarted(started.Run), "%s", started.Run)
	}
	if request.Test && c.forPeople() {
		progress.WritePreview(c.stdout, started.Preview)
		c.say("")
	}
	return c.watchRun(ctx, started.Run, 0)
}
