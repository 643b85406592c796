package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

func newUndoCommand(c *ctl) *cobra.Command {
	var flags jobFlags
	request := &proto.UndoRequest{}
	command := leaf("undo ID [TARGET]", "Put back what a job changed, on all of its nodes or on some", 1, 2, func(ctx context.Context, words []string) error {
		if request.Job = words[0]; len(words) > 1 {
			// An unset shell variable must not turn into every node.
			if request.Target = words[1]; strings.TrimSpace(request.Target) == "" {
				return errors.New("the target is empty; leave it out for every node of the job")
			}
		}
		if flags.timeout < time.Millisecond {
			return errors.New("--timeout must be more than zero, such as 30s")
		}
		request.IdempotencyKey, request.TimeoutMs = rand.Text(), flags.timeout.Milliseconds()
		request.Batch, request.MaxFailures = flags.batch, flags.maxFailures
		started, err := calls.JobsUndo.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		err = c.followJob(ctx, started.Job, flags)
		if errors.Is(err, exitFailed) && c.isGoneEverywhere(ctx, started.Job) {
			return fmt.Errorf("no node keeps job %s any more, or it only read; nothing was undone", request.Job)
		}
		return err
	})
	command.Example = `  orchctl jobs undo 7K2M9QXW4D --test
  orchctl jobs undo 7K2M9QXW4D web-3`
	command.Flags().BoolVar(&request.Test, "test", false, "change nothing, and show what would be put back")
	return flags.addTo(command)
}

// isGoneEverywhere reports whether each node of an undo has said that it no longer keeps the job. Only the nodes know.
func (c *ctl) isGoneEverywhere(ctx context.Context, undo string) bool {
	_, err := client.FollowJob(ctx, c.call, &proto.JobWaitRequest{Job: undo}, func(outcome *proto.Outcome) error {
		if !display.IsUndoGone(document.Return(outcome)) {
			return exitFailed
		}
		return nil
	})
	return err == nil
}

// confirmFlag is --confirm. It refuses a timer that would be none.
type confirmFlag time.Duration

func (f *confirmFlag) Set(text string) error {
	window, err := time.ParseDuration(text)
	if err != nil || window < time.Millisecond {
		return errors.New("it must be a time of more than zero, such as 60s")
	}
	*f = confirmFlag(window)
	return nil
}

func (f *confirmFlag) String() string {
	if *f == 0 {
		return ""
	}
	return time.Duration(*f).String()
}

func (*confirmFlag) Type() string { return "duration" }

func (f *confirmFlag) milliseconds() int64 { return time.Duration(*f).Milliseconds() }
