package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

func newJobsCommand(c *ctl) *cobra.Command {
	return group("jobs", "See, stop and undo jobs", newJobsListCommand(c), newJobsShowCommand(c), newJobsWatchCommand(c), newKillCommand(c), newUndoCommand(c))
}

func newJobsListCommand(c *ctl) *cobra.Command {
	request := &proto.JobListRequest{}
	list := leaf("list", "List the latest jobs", 0, 0, func(ctx context.Context, _ []string) error {
		if !protobuf.Equal(request, &proto.JobListRequest{Limit: request.Limit}) {
			if err := c.needNewMaster(ctx, "these filters"); err != nil {
				return err
			}
		}
		jobs, err := calls.JobsList.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		return listing(&c.output, jobs.Jobs, document.JobSummary, "JOB STARTED FUNCTION TARGET NODES", func(s *proto.JobSummary) []any {
			target := s.Job.Target
			if s.Job.Run != "" {
				target = "run " + s.Job.Run
			}
			return []any{s.Job.Id, localTime(s.Job.CreatedMs), strings.TrimSpace(s.Job.Function + " " + s.Job.Arguments), target, progress.Tally(s.Counts)}
		})
	})
	flags := list.Flags()
	flags.Uint32Var(&request.Limit, "last", 50, "how many of the latest to list")
	flags.StringVar(&request.Node, "node", "", "only those for the node with this `ID`")
	flags.StringVar(&request.Run, "run", "", "only those of the run with this `ID`")
	flags.StringVar(&request.Function, "function", "", "only those whose function matches this `glob`")
	flags.StringVar(&request.Operator, "operator", "", "only those of the operator with this `name`")
	flags.BoolVar(&request.Failed, "failed", false, "only those that did not succeed on some node, or on that of --node")
	flags.BoolVar(&request.Running, "running", false, "only those that are not over")
	flags.Func("since", "only those since a `time`, such as 90m, 2d or '2026-03-01 14:00'", func(text string) error {
		since, err := parseSince(text, time.Now())
		request.SinceMs = since.UnixMilli()
		return err
	})
	return list
}

func newJobsWatchCommand(c *ctl) *cobra.Command {
	var flags jobFlags
	watch := leaf("watch ID", "Follow a job to its end, and exit as exec would have", 1, 1, func(ctx context.Context, words []string) error {
		// That there is no such job is a refusal, which followJob would take for a lost outcome.
		if _, err := calls.JobsWait.Ask(ctx, c.call, &proto.JobWaitRequest{Job: words[0]}); err != nil {
			return err
		}
		return c.followJob(ctx, words[0], flags)
	})
	watch.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "also list the states that had nothing to do")
	c.detail.addTo(watch, &flags.verbose)
	addSaltNames(watch)
	return watch
}

func newJobsShowCommand(c *ctl) *cobra.Command {
	var verbose bool
	show := leaf("show ID", "Show a job's results so far", 1, 1, func(ctx context.Context, words []string) error {
		_, err := c.showJob(ctx, words[0], false, verbose)
		return err
	})
	show.Flags().BoolVarP(&verbose, "verbose", "v", false, "also list the states that had nothing to do")
	c.detail.addTo(show, &verbose)
	addSaltNames(show)
	return show
}

func newKillCommand(c *ctl) *cobra.Command {
	return leaf("kill ID", "Stop a job where it runs, and start it nowhere else", 1, 1, func(ctx context.Context, words []string) error {
		if _, err := calls.JobsKill.Ask(ctx, c.call, &proto.Name{Name: words[0]}); err != nil {
			return err
		}
		return c.result(value.NewDict("job", words[0]), "The job starts nowhere else, and is told to stop where it runs. See `orchctl jobs show %s`.", words[0])
	})
}
