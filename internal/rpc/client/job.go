package client

import (
	"context"
	"slices"
	"strings"

	"orch/internal/rpc/calls"
	"orch/proto"
)

// FollowJob hands over the outcome of each of a job's nodes, page by page, and returns the job.
func FollowJob(ctx context.Context, via calls.Caller, request *proto.JobWaitRequest, each func(*proto.Outcome) error) (job *proto.Job, err error) {
	for more := true; more; {
		page, err := calls.JobsWait.Ask(ctx, via, request)
		if err != nil {
			return nil, err
		}
		if page.Job != nil {
			job = page.Job
		}
		outcomes := slices.Concat(page.Outcomes, page.Open)
		slices.SortFunc(outcomes, func(a, b *proto.Outcome) int { return strings.Compare(a.Node, b.Node) })
		for _, outcome := range outcomes {
			if err := each(outcome); err != nil {
				return nil, err
			}
		}
		request.Cursor += uint32(len(page.Outcomes))
		more = page.More || request.Wait && !page.Done
	}
	return job, nil
}
