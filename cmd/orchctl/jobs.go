package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

func newJobsCommand(c *ctl) *cobra.Command {
	request := &proto.JobListRequest{}
	list := leaf("list", "List the latest jobs", 0, 0, func(ctx context.Context, _ []string) error {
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
	list.Flags().Uint32Var(&request.Limit, "last", 50, "how many")

	var verbose bool
	show := leaf("show ID", "Show a job as exec did, as far as it has got", 1, 1, func(ctx context.Context, words []string) error {
		_, err := c.showJob(ctx, words[0], false, verbose)
		return err
	})
	show.Flags().BoolVarP(&verbose, "verbose", "v", false, "also list the states that had nothing to do")

	kill := leaf("kill ID", "Stop a job where it runs, and start it nowhere else", 1, 1, func(ctx context.Context, words []string) error {
		if _, err := calls.JobsKill.Ask(ctx, c.call, &proto.Name{Name: words[0]}); err != nil {
			return err
		}
		return c.result(value.NewDict("job", words[0]), "The job starts nowhere else, and is told to stop where it runs. See `orchctl jobs show %s`.", words[0])
	})
	return group("jobs", "See, stop and undo jobs", list, show, kill, newUndoCommand(c))
}
