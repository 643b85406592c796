package web

import (
	"errors"
	"net/http"
	"time"

	"orch/internal/review"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

type reviewsParams struct {
	Last count `arg:"last" default:"50"`
}

func listReviews(r *request, given reviewsParams) (any, error) {
	list, err := calls.ReviewsList.Ask(r.Context(), r.call, &proto.ReviewListRequest{Limit: uint32(given.Last)})
	return listOf(list.Reviews, document.ReviewSummary), err
}

func showReview(r *request, _ none) (any, error) {
	page, groups, err := client.ReadReview(r.Context(), r.call, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return document.Review(page, groups), nil
}

// addGroups adds to the document of a test what it would change.
func (r *request) addGroups(shown *value.Dict, question *proto.JobWaitRequest) error {
	grouper := review.NewGrouper()
	_, err := client.FollowJob(r.Context(), r.call, question, func(outcome *proto.Outcome) error {
		grouper.Add(outcome)
		return nil
	})
	shown.Set("groups", grouper.Groups())
	return err
}

func approveReview(r *request, _ none) (any, error) {
	approved, err := calls.ReviewsApprove.Ask(r.Context(), r.call, &proto.Name{Name: r.PathValue("id")})
	return document.ReviewSummary(approved), err
}

type applyReviewParams struct {
	Batch           string         `arg:"batch"`
	MaxFailures     string         `arg:"max_failures"`
	Timeout         *time.Duration `arg:"timeout"`
	SkipUnreachable bool           `arg:"skip_unreachable"`
	Confirm         bool           `arg:"confirm"`
}

func applyReview(r *request, given applyReviewParams) (any, error) {
	page, err := calls.ReviewsShow.Ask(r.Context(), r.call, &proto.ReviewRequest{Id: r.PathValue("id"), Brief: true})
	if err != nil {
		return nil, err
	}
	r.status = http.StatusAccepted
	if page.Review.Plan != "" {
		return r.applyRunReview(page.Review.Id, given)
	}
	question := &proto.JobRequest{Reviewed: page.Review.Id, Batch: given.Batch, MaxFailures: given.MaxFailures}
	switch {
	case given.SkipUnreachable || given.Confirm:
		return nil, errors.New("skip_unreachable and confirm are for the review of a run")
	case given.Timeout == nil:
	case *given.Timeout < time.Millisecond:
		return nil, errors.New(`the timeout must be more than zero, such as "30s"`)
	default:
		question.TimeoutMs = given.Timeout.Milliseconds()
	}
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.JobsStart.Ask(r.Context(), r.call, question)
	return value.NewDict("job", started.Job), err
}

func (r *request) applyRunReview(id string, given applyReviewParams) (any, error) {
	if given.Batch != "" || given.MaxFailures != "" || given.Timeout != nil {
		return nil, errors.New("batch, max_failures and timeout are not for the review of a run, whose plan sets them")
	}
	question := &proto.RunRequest{Reviewed: id, SkipUnreachable: given.SkipUnreachable, Confirmed: given.Confirm}
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.RunsStart.Ask(r.Context(), r.call, question)
	return document.RunStarted(started.Run), err
}
