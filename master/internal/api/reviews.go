package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/bus"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

func (a *API) serveReviews() []operation {
	return []operation{
		serveRuled(calls.ReviewsList, bareReviews, plain(a.reviewsList)),
		serveRuled(calls.ReviewsShow, a.allowedReview, anonymous(a.reviewsShow)),
		serveRuled(calls.ReviewsApprove, a.allowedApproval, a.reviewsApprove),
	}
}

func (a *API) findReview(id string) (review *proto.Review, err error) {
	err = a.Store.Update(func(tx *store.Tx) (err error) {
		review, err = a.Reviews.Find(tx, id)
		return err
	})
	return review, err
}

func (a *API) reviewsList(request *proto.ReviewListRequest) (*proto.ReviewList, error) {
	list := &proto.ReviewList{}
	return list, a.Store.Update(func(tx *store.Tx) error {
		list.Reviews = a.Reviews.List(tx, int(cmp.Or(request.Limit, 50)))
		return nil
	})
}

func (a *API) reviewsShow(ctx context.Context, request *proto.ReviewRequest) (*proto.ReviewPage, error) {
	review, err := a.findReview(request.Id)
	page := &proto.ReviewPage{Review: review}
	if err != nil || request.Brief || !review.Kept {
		return page, err
	}
	if request.Cursor == 0 {
		if err := a.describeTest(ctx, page); err != nil {
			return nil, err
		}
	}
	if review.Status == proto.Review_TESTING {
		return page, nil
	}
	progress, err := a.Jobs.ReviewOutcomes(ctx, review.Id, int(request.Cursor))
	page.Outcomes, page.More = progress.GetOutcomes(), progress.GetMore()
	return page, err
}

func (a *API) describeTest(ctx context.Context, page *proto.ReviewPage) error {
	id := page.Review.Id
	if page.Review.Plan == "" {
		call, _, err := a.Jobs.Tested(id)
		page.Overrides = a.overridesOf(page.Review, wire.DecodeDict(call.GetKwargs()).At("pillar"), call.GetSecrets())
		return err
	}
	tested, err := a.Runs.Tested(id)
	if err != nil {
		return err
	}
	progress, err := a.Runs.Wait(ctx, &proto.RunWaitRequest{Run: id, NoEvents: true})
	page.Run, page.Overrides = progress.GetView(), a.overridesOf(page.Review, wire.Decode(tested.Request.Pillar), tested.Request.Secrets)
	return err
}

// overridesOf names what a test was given as --pillar. Its values may be secret though they are
// not marked, so they are shown only where the test was made for another operator to approve.
func (a *API) overridesOf(review *proto.Review, pillar any, marks []string) (lines []string) {
	var author *proto.Operator
	a.Store.View(func(tx *store.Tx) { author = a.Fleet.OperatorNamed(tx, review.Operator) })
	forApproval := author.GetNeedsReview() && author.SinceMs <= review.CreatedMs
	var secrets secret.Set
	secrets.Add(marks...)
	eachLeaf("", pillar, func(line string, v any) {
		if forApproval {
			line += "=" + value.Repr(secrets.MaskValue(v))
		}
		lines = append(lines, strings.ToValidUTF8(line, "?"))
	})
	return lines
}

// eachLeaf visits each value in pillar with its path, such as "update:batch".
func eachLeaf(prefix string, pillar any, visit func(path string, v any)) {
	dict, _ := pillar.(*value.Dict)
	for key, v := range dict.All() {
		if deeper, _ := v.(*value.Dict); deeper.Len() > 0 {
			eachLeaf(prefix+value.Str(key)+":", deeper, visit)
		} else {
			visit(prefix+value.Str(key), v)
		}
	}
}

func (a *API) reviewsApprove(_ context.Context, c *caller, id *proto.Name) (review *proto.Review, err error) {
	err = a.Store.Update(func(tx *store.Tx) (err error) {
		if review, err = a.Reviews.Approve(tx, id.Name, c.Name); err == nil {
			c.auditReview(review)
			c.record(tx)
		}
		return err
	})
	return review, err
}

// auditReview puts in the call's entry who made a review, and who has approved it.
func (c *caller) auditReview(review *proto.Review) {
	c.entry.Nodes, c.entry.ApprovedBy = review.Nodes, review.Approvers()
	c.entry.Request = fmt.Sprintf("review %s by %s", review.Id, review.Operator)
	for _, name := range c.entry.ApprovedBy {
		c.entry.Request += ", approved by " + name
	}
	c.entry.Request += ": " + cmp.Or(review.Plan, review.Function)
	if review.Target != "" {
		c.entry.Request += " on " + review.Target
	}
}

// nodesOf returns those of a review that still exist.
func (a *API) nodesOf(review *proto.Review) (nodes []*fleet.Node) {
	a.Store.View(func(tx *store.Tx) {
		for _, id := range review.Nodes {
			if node := a.Fleet.Node(tx, id); node != nil {
				nodes = append(nodes, node)
			}
		}
	})
	return nodes
}

// checkRules refuses a review that the operator's rules would not let it start as a job or a run.
func (a *API) checkRules(c *caller, review *proto.Review) error {
	if c.Admin {
		return nil
	}
	if review.Plan == "" {
		call, _, err := a.Jobs.Tested(review.Id)
		if err != nil {
			return err
		}
		return c.Job(call, a.nodesOf(review))
	}
	tested, err := a.Runs.Tested(review.Id)
	if err != nil {
		return err
	}
	answerable, err := a.Runs.Answerable(review.Id)
	if err != nil {
		return err
	}
	return c.permit(tested.Request)(answerable, a.nodesOf(review))
}

func bareReviews(_ context.Context, c *caller, _ *proto.ReviewListRequest, answer func() (*proto.ReviewList, error)) (*proto.ReviewList, error) {
	list, err := answer()
	for i, review := range list.GetReviews() {
		if !c.Owns(review.Operator, review.CreatedMs) {
			list.Reviews[i] = access.BareReview(review)
		}
	}
	return list, err
}

// allowedReview shows a review to its own operator, and to those who could approve it.
func (a *API) allowedReview(_ context.Context, c *caller, request *proto.ReviewRequest, answer func() (*proto.ReviewPage, error)) (*proto.ReviewPage, error) {
	review, err := a.findReview(request.Id)
	if err != nil {
		return nil, err
	}
	if !c.Owns(review.Operator, review.CreatedMs) {
		if !review.Kept {
			return &proto.ReviewPage{Review: access.BareReview(review)}, nil
		} else if err := a.checkRules(c, review); err != nil {
			return nil, c.Denied("see review %s, which it could not have made", review.Id)
		}
	}
	page, err := answer()
	if err != nil {
		return nil, err
	}
	shown := c.Covered(a.Fleet.Census().Nodes)
	if review.Plan != "" {
		shown = c.CoveredInRun(review.Plan, shown)
	}
	access.BareOutside(&proto.JobProgress{Outcomes: page.Outcomes}, shown)
	return page, nil
}

func (a *API) allowedApproval(_ context.Context, c *caller, id *proto.Name, answer func() (*proto.Review, error)) (*proto.Review, error) {
	review, err := a.findReview(id.Name)
	if err != nil {
		return nil, err
	}
	// One that is no longer kept has expired, and is refused for that.
	if review.Kept && a.checkRules(c, review) != nil {
		return nil, c.Denied("approve review %s, which it could not have made", review.Id)
	}
	return answer()
}

// expectation tells a node what its tests showed, so that it can look again.
func (a *API) expectation(ctx context.Context, call bus.Call, request *proto.ExpectationRequest) (expected *proto.Expectation, err error) {
	id := call.Link.Peer.Name
	err = a.asNode(call, func(tx *store.Tx, _ *fleet.Node) (err error) {
		expected, err = a.Reviews.Expect(tx, id, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, test := range expected.Tests {
		outcome, err := a.Jobs.Outcome(ctx, test.Job, id)
		if err != nil {
			return nil, err
		}
		test.Prediction = outcome.GetPrediction()
	}
	if slices.ContainsFunc(expected.Tests, func(test *proto.Expectation_Test) bool { return test.Prediction == nil }) {
		return nil, errors.New("its test has no result for this node")
	}
	return expected, nil
}
