package client

import (
	"context"
	"time"

	"orch/internal/review"
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/proto"
)

// ReadReview returns the first page of a review, and the groups of what all its pages would change.
func ReadReview(ctx context.Context, via calls.Caller, id string) (first *proto.ReviewPage, groups *value.List, err error) {
	request, grouper := &proto.ReviewRequest{Id: id}, review.NewGrouper()
	for more := true; more; {
		page, err := calls.ReviewsShow.Ask(ctx, via, request)
		if err != nil {
			return nil, nil, err
		}
		if first == nil {
			first = page
		}
		for _, outcome := range page.Outcomes {
			grouper.Add(outcome)
		}
		request.Cursor += uint32(len(page.Outcomes))
		more = page.More
	}
	return first, grouper.Groups(), nil
}

// ReviewOfRun is ReadReview for a run. It returns nothing unless that is the test of a review, has ended, and is not past its day.
func ReviewOfRun(ctx context.Context, via calls.Caller, view *proto.RunView) (*proto.ReviewPage, *value.List, error) {
	if !view.Review || view.Summary.EndedMs == 0 || time.Since(time.UnixMilli(view.Summary.StartedMs)) > proto.ReviewLifetime {
		return nil, nil, nil
	}
	return ReadReview(ctx, via, view.Summary.Run)
}
