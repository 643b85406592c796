package calls

import "orch/proto"

// Reviews. One is applied through JobsStart or RunsStart.
var (
	ReviewsList    = byRules[*proto.ReviewListRequest, *proto.ReviewList]("reviews.list", Reads, noLine)
	ReviewsShow    = byRules[*proto.ReviewRequest, *proto.ReviewPage]("reviews.show", Reads, noLine)
	ReviewsApprove = byRules[*proto.Name, *proto.Review]("reviews.approve", Changes, nameLine)
)
