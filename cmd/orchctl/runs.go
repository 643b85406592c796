package main

import (
	"context"
	"crypto/rand"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

func newRunsCommand(c *ctl) *cobra.Command {
	request := &proto.RunListRequest{}
	list := leaf("list", "List the latest runs", 0, 0, func(ctx context.Context, _ []string) error {
		runs, err := calls.RunsList.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		return listing(&c.output, runs.Runs, document.RunSummary, "RUN PLAN CLUSTER STATUS STARTED TOOK", func(run *proto.RunSummary) []any {
			return []any{run.Run, progress.PlanName(run), run.Cluster, run.Status.Word(), localTime(run.StartedMs), progress.Took(run.StartedMs, run.EndedMs)}
		})
	})
	list.Flags().Uint32Var(&request.Limit, "last", 50, "how many of the latest to list")
	show := leaf("show ID", "Show what a run changed, and what failed and why", 1, 1, func(ctx context.Context, words []string) error {
		_, err := c.showRun(ctx, words[0])
		return err
	})
	watch := leaf("watch ID", "Follow a run to its end, and exit with its status", 1, 1, func(ctx context.Context, words []string) error {
		return c.watchRun(ctx, words[0], 0)
	})
	given := &proto.RunOrder{}
	order := func(use, short string, call calls.Order) *cobra.Command {
		return leaf(use, short, 1, 1, func(ctx context.Context, words []string) error {
			given.Run = words[0]
			answer, err := c.orderRun(ctx, call, given)
			if err != nil {
				return err
			}
			return c.writeOrderAnswer(words[0], answer)
		})
	}
	approve := order("approve ID", "Let a run pass the approval step that it is waiting at", calls.RunsApprove)
	approve.Flags().StringVar(&given.Gate, "gate", "", "the `gate` to pass, as runs show names it; required for all but a run's first")
	return group("runs", "See and steer runs", list, show, watch, newResumeCommand(c),
		order("pause ID", "Let the nodes that are in progress finish, and start no other", calls.RunsPause),
		approve, order("abort ID", "End a run, after its onfail steps", calls.RunsAbort))
}

func newResumeCommand(c *ctl) *cobra.Command {
	order := &proto.RunOrder{}
	var watch bool
	command := leaf("resume ID", "Continue a paused or failed run, with the states and pillar as they are now", 1, 1, func(ctx context.Context, words []string) error {
		order.Run = words[0]
		answer, err := c.orderRun(ctx, calls.RunsResume, order)
		if err != nil {
			return err
		}
		if !watch || c.forPeople() {
			if err := c.writeOrderAnswer(order.Run, answer); err != nil || !watch {
				return err
			}
		} else {
			for _, change := range answer.TreeChanges {
				c.note("%s", change)
			}
		}
		return c.watchRun(ctx, order.Run, answer.Cursor)
	})
	command.Flags().StringSliceVar(&order.Skip, "skip", nil, "continue without this `node`; may be repeated")
	command.Flags().BoolVar(&order.SkipUnreachable, "skip-unreachable", false, skipUnreachableUsage)
	command.Flags().BoolVarP(&order.Confirmed, "yes", "y", false, "agree to deletions that the run was not started with")
	command.Flags().BoolVar(&order.Stale, "stale", false, staleUsage)
	command.Flags().BoolVar(&watch, "watch", c.terminal, "then follow the run to its end (default: on a terminal)")
	return command
}

func (c *ctl) orderRun(ctx context.Context, call calls.Order, order *proto.RunOrder) (*proto.RunOrderResponse, error) {
	order.IdempotencyKey = rand.Text()
	return call.Ask(ctx, c.call, order)
}

func (c *ctl) writeOrderAnswer(run string, answer *proto.RunOrderResponse) error {
	text := answer.Message
	for _, change := range answer.TreeChanges {
		text += "\n  " + change
	}
	return c.result(document.RunOrder(run, answer), "%s", text)
}
