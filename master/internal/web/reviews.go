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

type showReviewParams struct {
	Brief bool `arg:"brief"`
}

func showReview(r *request, given showReviewParams) (any, error) {
	if given.Brief {
		page, err := calls.ReviewsShow.Ask(r.Context(), r.call, &proto.ReviewRequest{Id: r.PathValue("id"), Brief: true})
		if err != nil {
			return nil, err
		}
		return document.ReviewSummary(page.Review), nil
	}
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

// applyReviewParams are those of applyJobParams and applyRunParams together. Which apply depends on the review.
type applyReviewParams struct {
	Batch           any `arg:"batch"`
	MaxFailures     any `arg:"max_failures"`
	Timeout         any `arg:"timeout"`
	SkipUnreachable any `arg:"skip_unreachable"`
	Confirm         any `arg:"confirm"`
}

type applyJobParams struct {
	Batch       string         `arg:"batch"`
	MaxFailures string         `arg:"max_failures"`
	Timeout     time.Duration  `arg:"timeout" default:"1h"`
	Confirm     *time.Duration `arg:"confirm"`
}

type applyRunParams struct {
	SkipUnreachable bool `arg:"skip_unreachable"`
	Confirm         bool `arg:"confirm"`
}

func applyReview(r *request, given applyReviewParams) (any, error) {
	page, err := calls.ReviewsShow.Ask(r.Context(), r.call, &proto.ReviewRequest{Id: r.PathValue("id"), Brief: true})
	if err != nil {
		return nil, err
	}
	keywords := value.NewDict()
	for name, v := range value.NewDict("batch", given.Batch, "max_failures", given.MaxFailures, "timeout", given.Timeout,
		"skip_unreachable", given.SkipUnreachable, "confirm", given.Confirm).All() {
		if v != nil {
			keywords.Set(name, v)
		}
	}
	r.status = http.StatusAccepted
	if page.Review.Plan != "" {
		return r.applyRunReview(page.Review.Id, keywords)
	}
	return r.applyJobReview(page.Review.Id, keywords)
}

func (r *request) applyJobReview(id string, keywords *value.Dict) (any, error) {
	given, err := bind[applyJobParams](nil, keywords)
	if err != nil {
		return nil, err
	} else if given.Timeout < time.Millisecond {
		return nil, errors.New(`the timeout must be more than zero, such as "30s"`)
	}
	question := &proto.JobRequest{Reviewed: id, Call: &proto.Call{}, Batch: given.Batch, MaxFailures: given.MaxFailures, TimeoutMs: given.Timeout.Milliseconds()}
	if question.Call.ConfirmMs, err = confirmMs(given.Confirm); err != nil {
		return nil, err
	}
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.JobsStart.Ask(r.Context(), r.call, question)
	return value.NewDict("job", started.Job), err
}

func (r *request) applyRunReview(id string, keywords *value.Dict) (any, error) {
	given, err := bind[applyRunParams](nil, keywords)
	if err != nil {
		return nil, err
	}
	question := &proto.RunRequest{Reviewed: id, SkipUnreachable: given.SkipUnreachable, Confirmed: given.Confirm}
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.RunsStart.Ask(r.Context(), r.call, question)
	return document.RunStarted(started.Run), err
}
