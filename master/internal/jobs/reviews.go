package jobs

import (
	"cmp"
	"context"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/master/internal/store"
	"orch/proto"
)

// IsReviewable reports whether a call is beyond doubt a test of SLS files or of the highstate, as `apply --test` makes.
func IsReviewable(call *proto.Call) bool {
	// A further positional argument would be test itself.
	mostArguments, applies := map[string]int{"state.apply": 1, "state.sls": 1, "state.test": 1, "state.highstate": 0}[call.GetFunction()]
	plain := call.GetGrains() == nil && call.GetHook() == nil && len(call.GetForgets()) == 0
	return applies && isTest(call) && len(call.Args) <= mostArguments && plain
}

// Tested returns the call that does what a test has only predicted, and the test's job.
func (b *Board) Tested(id string) (*proto.Call, *proto.Job, error) {
	var j *job
	var err error
	if b.store.View(func(*store.Tx) { j, err = b.find(id) }); err != nil {
		return nil, nil, err
	}
	call, err := b.callOf(&job{spec: j.spec})
	if err != nil {
		return nil, nil, err
	}
	if call.Function == "state.test" {
		call.Function = "state.apply"
	}
	keywords := wire.DecodeDict(call.Kwargs)
	keywords.Delete("test")
	call.Kwargs, err = wire.Encode(keywords)
	return call, j.spec, err
}

// Reassigned returns a node to which the call of a test would now give another environment, or "".
func (b *Board) Reassigned(tx *store.Tx, id string) string {
	test := b.Spec(tx, id)
	if len(test.GetTrees()) == 0 {
		return ""
	}
	// The call has been checked, and one that cannot be read cannot be applied either.
	call, _ := b.callOf(&job{spec: test})
	choice, _ := environment.InCall(wire.DecodeDict(call.GetKwargs()))
	for _, id := range test.Nodes {
		node, had := b.fleet.Node(tx, id), treesOn(test, id).GetEnvironment()
		if node != nil && choice.For(node.Key.Env).States != environment.Of(had) {
			return id
		}
	}
	return ""
}

// offerReview adds to the offer of a job that is the test of a review, or applies one.
func (b *Board) offerReview(spec *proto.Job, offer *proto.Offer) {
	if review := cmp.Or(spec.Review, spec.Reviewed); review != "" {
		offer.ReviewKey, _ = b.sealer.Derive("review " + review) // only a key too long to derive is an error
	}
	if spec.Reviewed != "" && offer.Call != nil {
		offer.Call = protobuf.CloneOf(offer.Call)
		offer.Call.Function = proto.ReviewedPrefix + offer.Call.Function
	}
}

// repeatedTask returns a node's task of a test that it is to repeat, because it has been given a job that applies the review.
func (b *Board) repeatedTask(id, node string) *task {
	test := b.task(id, node)
	if test == nil || test.job.spec.Review == "" {
		return nil
	}
	for _, given := range b.offered[node] {
		if given.job.spec.Reviewed == test.job.spec.Review {
			return test
		}
	}
	return nil
}

// Applies returns the review that a job applies, if the node has been given that job.
func (b *Board) Applies(_ *store.Tx, id, node string) (review string) {
	if t := b.activeTask(id, node); t != nil {
		return t.job.spec.Reviewed
	}
	return ""
}

// testsOn names the jobs of a run's review that were for a node, or with no node, all of them.
type testsOn struct{ review, node string }

func (j *job) testKeys() (keys []testsOn) {
	if j.spec.Review == "" || j.spec.Run == "" {
		return nil
	}
	for node := range j.tasks {
		keys = append(keys, testsOn{j.spec.Review, node})
	}
	return append(keys, testsOn{review: j.spec.Review})
}

// testsOf returns the jobs of a review that were for a node, or for "" all of them, oldest first.
func (b *Board) testsOf(review, node string) []*job {
	if j := b.jobs[review]; j != nil && (node == "" || j.tasks[node] != nil) {
		return []*job{j}
	}
	return b.tests[testsOn{review, node}]
}

// TestsOn returns the jobs of a review that were for a node, oldest first.
func (b *Board) TestsOn(_ *store.Tx, review, node string) (ids []string) {
	for _, j := range b.testsOf(review, node) {
		ids = append(ids, j.spec.Id)
	}
	return ids
}

// UnderWay is IsOpen inside a transaction.
func (b *Board) UnderWay(_ *store.Tx, id string) bool { return b.open[id] != nil }

// ReviewOutcomes returns a page of the outcomes of a review's jobs, which have ended.
func (b *Board) ReviewOutcomes(ctx context.Context, review string, cursor int) (*proto.JobProgress, error) {
	progress := &proto.JobProgress{}
	var page []stored
	err := b.store.Update(func(*store.Tx) error {
		var size uint64
		for _, j := range b.testsOf(review, "") {
			passed := min(cursor, len(j.ended))
			cursor -= passed
			for _, t := range j.ended[passed:] {
				if progress.More = size >= pageBytes; progress.More {
					return nil
				}
				page = append(page, stored{t.node, t.outcome, t.late})
				size += t.outcome.Length + t.late.Length
			}
		}
		return nil
	})
	if err = cmp.Or(err, reserve(ctx, page...)); err != nil {
		return nil, err
	}
	for _, at := range page {
		outcome, err := b.read(ctx, &proto.Job{}, at) // a test of states is never sealed
		if err != nil {
			return nil, wire.Unavailable("%v", err)
		}
		progress.Outcomes = append(progress.Outcomes, outcome)
	}
	return progress, nil
}
