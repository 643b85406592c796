package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/proto"
)

// jobFlags are those of exec and apply.
type jobFlags struct {
	batch       string
	maxFailures string
	timeout     time.Duration
	verbose     bool
	pace        paceFlags
	stale       bool
}

func (f *jobFlags) addTo(command *cobra.Command) *cobra.Command {
	command.PreRunE = func(*cobra.Command, []string) error {
		// An unset shell variable must not turn into every node at once.
		if command.Flags().Changed("batch") && f.batch == "" {
			return errors.New("--batch is empty; leave it out to start every node at once")
		}
		return nil
	}
	command.Flags().StringVarP(&f.batch, "batch", "b", "", "how many nodes at a time: a `count` or a percentage (default: all)")
	command.Flags().StringVar(&f.maxFailures, "max-failures", "", "how many nodes of a batch may fail before the rest are skipped: a `count` or a percentage (default: none)")
	command.Flags().DurationVar(&f.timeout, "timeout", time.Hour, "how long each node may take")
	command.Flags().BoolVar(&f.stale, "stale", false, staleUsage)
	command.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "also list the states that had nothing to do")
	return command
}

// addAllTo is addTo for a command that picks the nodes of its job.
func (f *jobFlags) addAllTo(c *ctl, command *cobra.Command) *cobra.Command {
	f.addTo(command)
	f.pace.addTo(command)
	c.detail.addTo(command, &f.verbose)
	return command
}

func newExecCommand(c *ctl) *cobra.Command {
	var flags jobFlags
	command := leaf("exec TARGET FUNCTION [ARG]... [KEY=VALUE]...", "Run a function on nodes", 2, -1, func(ctx context.Context, words []string) error {
		positional, keywords, secrets, err := saltyaml.ParseSecretArgs(words[2:])
		if err != nil {
			return err
		}
		call, err := wire.NewCall(words[1], positional, keywords)
		if err != nil {
			return err
		}
		call.Secrets = secrets
		return c.runJob(ctx, &proto.JobRequest{Target: words[0], Call: call}, flags)
	})
	explain(command, `A TARGET is a role, a node's ID, a glob, or an expression such as 'web and G@os:Debian'.
Arguments are read as YAML. Put -- before one that starts with a dash.
The function sys.doc describes the others.`)
	command.Example = `  orchctl exec '*' test.ping
  orchctl exec 'pool and not master' cmd.run 'uptime -p' --batch 25%
  orchctl exec w1 sys.doc pkg`
	return flags.addAllTo(c, command)
}

// runJob starts a job, and shows it to its end.
func (c *ctl) runJob(ctx context.Context, request *proto.JobRequest, flags jobFlags) error {
	if flags.timeout < time.Millisecond {
		return errors.New("--timeout must be more than zero, such as 30s")
	}
	request.IdempotencyKey, request.Batch, request.TimeoutMs = rand.Text(), flags.batch, flags.timeout.Milliseconds()
	request.MaxFailures, request.Stale = flags.maxFailures, flags.stale
	if err := c.setPace(ctx, request, flags.pace); err != nil {
		return err
	}
	started, err := calls.JobsStart.Ask(ctx, c.call, request)
	if err != nil {
		return err
	} else if flags.pace.detach {
		return c.result(value.NewDict("job", started.Job), "%s", started.Job)
	}
	return c.followJob(ctx, started.Job, flags)
}

// followJob shows a job that has just been started, and returns its exit status.
func (c *ctl) followJob(ctx context.Context, id string, flags jobFlags) error {
	ok, err := c.showJob(ctx, id, true, flags.verbose)
	if err != nil {
		c.note("The job goes on. See it with `orchctl jobs show %s`, or stop it with `orchctl jobs kill %[1]s`.", id)
	}
	if wire.IsRefusal(err) {
		// It was started, so it is too late for the status of a refusal.
		c.note("%v", err)
		return exitUnknown
	} else if err == nil && !ok {
		return exitFailed
	}
	return err
}
