package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/runs"
	"orch/master/internal/store"
	"orch/proto"
)

// How a review is applied, and what keeps an operator who needs one from every other change.

// unattended marks the context of a reaction or a schedule. Nobody looks at their tests, which are no reviews.
type unattended struct{}

func isAttended(ctx context.Context) bool { return ctx.Value(unattended{}) == nil }

// checkNeedOfReview refuses each call that is not known to be harmless, so one that is added later is refused too.
func (a *API) checkNeedOfReview(ctx context.Context, c *caller, method wire.Method, request any) error {
	if !c.GetNeedsReview() || calls.Has(method, calls.Reads) {
		return nil
	}
	what, allowed := "call "+string(method), false
	switch method {
	case calls.HTTPToken.Method, calls.SessionsWithdraw.Method, calls.ReviewsApprove.Method:
		allowed = true
	case calls.JobsStart.Method:
		job := request.(*proto.JobRequest)
		reads := job.Call.GetGrains() == nil && job.Call.GetHook() == nil && c.OnlyReads(job.Call.GetFunction())
		what, allowed = fmt.Sprintf("run %.80s", job.Call.GetFunction()), job.Reviewed != "" || jobs.IsReviewable(job.Call) || reads
	case calls.RunsStart.Method:
		run := request.(*proto.RunRequest)
		what, allowed = fmt.Sprintf("run the plan %.80s", run.Plan), run.Reviewed != "" || run.Test
	case calls.JobsKill.Method:
		job, err := a.Jobs.Find(request.(*proto.Name).Name)
		if err != nil {
			return err
		}
		what, allowed = "kill another's job", c.Owns(job.Operator, job.CreatedMs)
	case calls.RunsPause.Method, calls.RunsAbort.Method, calls.RunsApprove.Method:
		run, err := a.Runs.Wait(ctx, &proto.RunWaitRequest{Run: request.(*proto.RunOrder).Run, Detail: proto.RunWaitRequest_SUMMARY, NoEvents: true})
		if err != nil {
			return err
		}
		what, allowed = "direct another's run", c.Owns(run.View.Summary.Operator, run.View.Summary.StartedMs)
	}
	if !allowed {
		return c.Unreviewed(what)
	}
	return nil
}

// toApply returns the review that a call asks to apply, if nothing stands in the way so far.
func (a *API) toApply(c *caller, id string, isRun bool) (review *proto.Review, err error) {
	err = a.Store.Update(func(tx *store.Tx) (err error) {
		review, err = a.Reviews.ToApply(tx, id, c.Operator)
		return err
	})
	if err != nil {
		return nil, err
	}
	if isRun != (review.Plan != "") {
		return nil, fmt.Errorf("review %s is of another kind; apply it with `%s`", review.Id, review.ApplyCommand())
	}
	c.auditReview(review)
	return review, a.checkRules(c, review)
}

// jobsStartOrApply is jobsStart, also for a request that names a review in place of its target and its call.
func (a *API) jobsStartOrApply(ctx context.Context, c *caller, request *proto.JobRequest) (*proto.JobRef, error) {
	if request.Reviewed == "" {
		return a.jobsStart(ctx, c, request)
	}
	started, err := a.applyJob(ctx, c, request)
	if err == nil {
		return started, nil
	}
	// What applied it may be this very request, whose answer was lost.
	if repeated, repeatErr := a.repeatOf(c, request); repeated != nil {
		return repeated, repeatErr
	}
	return nil, err
}

func (a *API) applyJob(ctx context.Context, c *caller, request *proto.JobRequest) (_ *proto.JobRef, err error) {
	if request.Target != "" || request.Subset != 0 || request.Call.GetFunction() != "" {
		return nil, errors.New("a review has its own target and states; leave them out")
	}
	if c.review, err = a.toApply(c, request.Reviewed, false); err != nil {
		return nil, err
	}
	call, test, err := a.Jobs.Tested(c.review.Id)
	if err != nil {
		return nil, err
	}
	call.ConfirmMs = cmp.Or(request.Call.GetConfirmMs(), call.ConfirmMs)
	request.Call, request.Target, c.nodes = call, test.Target, a.nodesOf(c.review)
	if request.Batch == "" && test.StopAfter > 0 {
		request.Batch = strconv.Itoa(int(test.Batch))
		request.BatchWaitMs = cmp.Or(request.BatchWaitMs, test.BatchWaitMs)
		if request.MaxFailures == "" {
			request.MaxFailures = strconv.Itoa(int(test.StopAfter) - 1)
		}
	}
	return a.jobsStart(ctx, c, request)
}

// markReview comes in the transaction that starts a job, so that only one of two who ask at once applies a review.
func (a *API) markReview(ctx context.Context, tx *store.Tx, c *caller, spec *jobs.Spec) error {
	if c.review == nil {
		spec.Review = isAttended(ctx) && jobs.IsReviewable(spec.Call)
		return nil
	}
	spec.Reviewed = c.review.Id
	_, err := a.Reviews.ToApply(tx, c.review.Id, c.Operator)
	return err
}

// runsStartOrApply is runsStart, also for a request that names a review in place of its plan.
func (a *API) runsStartOrApply(ctx context.Context, c *caller, request *proto.RunRequest) (*proto.RunStartResponse, error) {
	request.Review = request.Test && isAttended(ctx)
	if request.Reviewed == "" {
		return a.runsStart(ctx, c, request)
	}
	own := &proto.RunRequest{Reviewed: request.Reviewed, IdempotencyKey: request.IdempotencyKey, Confirmed: request.Confirmed, SkipUnreachable: request.SkipUnreachable}
	if !protobuf.Equal(own, request) {
		return nil, errors.New("a review has its own plan, cluster, limit and pillar; leave them out")
	}
	review, err := a.toApply(c, request.Reviewed, true)
	if err != nil && a.Runs.HasKey(request.IdempotencyKey) {
		return a.runsStart(ctx, c, request) // which only finds the run
	} else if err != nil {
		return nil, err
	}
	tested, err := a.Runs.Tested(review.Id)
	if err != nil {
		return nil, err
	}
	whole := protobuf.CloneOf(tested.Request)
	whole.Test, whole.Review, whole.Confirmed, whole.PreviewDigest, whole.IdempotencyKey = false, false, false, "", ""
	protobuf.Merge(whole, request)
	whole.Reviewed, whole.Cluster = review.Id, tested.Preview.Cluster
	c.store.Submit(c.record)
	return a.Runs.Start(ctx, c.Name, whole, a.stillToApply(c, review), c.permit(whole))
}

// stillToApply is asked while no other run of the cluster can start, so that only one of two who ask at once applies a review.
func (a *API) stillToApply(c *caller, review *proto.Review) runs.Permit {
	return func(_, _ []*fleet.Node) (err error) {
		a.Store.View(func(tx *store.Tx) { _, err = a.Reviews.ToApply(tx, review.Id, c.Operator) })
		return err
	}
}
