package reviews

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// Unusable is the error for a review that is in no state to be approved or applied.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// Find returns a copy of a review, as it stands.
func (b *Book) Find(tx *store.Tx, id string) (*proto.Review, error) {
	e := b.byID[strings.ToUpper(id)]
	if e == nil {
		return nil, store.NotFound(fmt.Sprintf("there is no review %.80q; make one with --test, or see `orchctl reviews list`", id))
	}
	return b.standing(tx, e), nil
}

// List returns the latest reviews, newest first and without their nodes.
func (b *Book) List(tx *store.Tx, limit int) (list []*proto.Review) {
	for _, e := range slices.Backward(b.history[max(len(b.history)-limit, 0):]) {
		review := b.standing(tx, e)
		review.Nodes = nil
		list = append(list, review)
	}
	return list
}

func (b *Book) standing(tx *store.Tx, e *entry) *proto.Review {
	review := protobuf.CloneOf(e.Review)
	review.ExpiresMs, review.Kept = e.expires().UnixMilli(), b.Keeps(tx, e.Id)
	review.Approvals = slices.DeleteFunc(review.Approvals, func(approval *proto.Approval) bool {
		return e.Applied == "" && !b.stands(tx, approval)
	})
	switch {
	case e.Applied != "":
		review.Status, review.Fault = proto.Review_APPLIED, ""
	case e.Testing || b.jobs.UnderWay(tx, e.Id):
		review.Status = proto.Review_TESTING
	case e.Fault != "":
		review.Status = proto.Review_FAILED
	case time.Now().After(e.expires()):
		review.Status = proto.Review_EXPIRED
	default:
		review.Status = proto.Review_OPEN
		if review.Fault = b.changedNode(tx, e); review.Fault != "" {
			review.Status = proto.Review_FAILED
		} else if len(review.Approvals) > 0 {
			review.Status = proto.Review_APPROVED
		}
	}
	return review
}

// stands reports whether an approval's operator still has the key and the rules that it was given under.
func (b *Book) stands(tx *store.Tx, approval *proto.Approval) bool {
	operator := b.fleet.OperatorNamed(tx, approval.Operator)
	return operator != nil && fleet.Barred(operator) == nil && operator.SinceMs <= approval.TimeMs
}

// changedNode says which node is no longer the one that was tested, or returns "".
func (b *Book) changedNode(tx *store.Tx, e *entry) string {
	for _, id := range e.Nodes {
		if node := b.fleet.Node(tx, id); node == nil || node.Key.EnrolledMs > e.CreatedMs {
			return fmt.Sprintf("the node %s has been deleted since the test", id)
		}
	}
	if id := b.jobs.Reassigned(tx, e.Id); id != "" {
		return fmt.Sprintf("the node %s has been given another environment since the test", id)
	}
	return ""
}

func checkUsable(review *proto.Review) error {
	switch review.Status {
	case proto.Review_TESTING:
		return Unusable(fmt.Sprintf("the test of review %s has not finished; wait for it", review.Id))
	case proto.Review_APPLIED:
		return Unusable(fmt.Sprintf("review %s has already been applied, by %s as %s; a review is applied once, so test again", review.Id, review.AppliedBy, review.Applied))
	case proto.Review_FAILED:
		return Unusable(fmt.Sprintf("review %s has failed: %s. Test again", review.Id, review.Fault))
	case proto.Review_EXPIRED:
		return Unusable(fmt.Sprintf("review %s has expired, since its test is over a day old; test again", review.Id))
	}
	return nil
}

// ToApprove returns a review that an operator may approve now. Its rules are not asked.
func (b *Book) ToApprove(tx *store.Tx, id, operator string) (*proto.Review, error) {
	review, err := b.Find(tx, id)
	if err != nil {
		return nil, err
	} else if err := checkUsable(review); err != nil {
		return nil, err
	} else if review.Operator == operator {
		return nil, access.Denial(fmt.Sprintf("%s is not allowed to approve its own review; ask another operator", operator))
	}
	return review, nil
}

// Approve records that an operator agrees to another's review, and returns that.
func (b *Book) Approve(tx *store.Tx, id, operator string) (*proto.Review, error) {
	review, err := b.ToApprove(tx, id, operator)
	if err != nil {
		return nil, err
	}
	record(tx, &proto.ReviewChange{Id: review.Id, Approval: &proto.Approval{Operator: operator, TimeMs: time.Now().UnixMilli()}})
	return b.Find(tx, id)
}

// ToApply returns a review that an operator may apply now. Whether its rules allow the job or the run is not asked.
func (b *Book) ToApply(tx *store.Tx, id string, operator *proto.Operator) (*proto.Review, error) {
	review, err := b.Find(tx, id)
	if err != nil {
		return nil, err
	} else if err := checkUsable(review); err != nil {
		return nil, err
	}
	byAnother := func(approval *proto.Approval) bool { return approval.Operator != operator.Name }
	if operator.GetNeedsReview() && !slices.ContainsFunc(review.Approvals, byAnother) {
		return nil, access.Denial(fmt.Sprintf("%s is not allowed to apply review %s until another operator has run `orchctl reviews approve %[2]s`", operator.Name, review.Id))
	}
	return review, nil
}

// Expect returns the tests that a node must repeat before a job changes it. They are still without their predictions.
func (b *Book) Expect(tx *store.Tx, node string, request *proto.ExpectationRequest) (*proto.Expectation, error) {
	e := b.byID[b.jobs.Applies(tx, request.Job, node)]
	if e == nil || !b.Keeps(tx, e.Id) {
		return nil, errors.New("this node has no such job, or its review is no longer kept")
	}
	expectation := &proto.Expectation{InRun: e.Plan != ""}
	if request.Met && expectation.InRun && !e.looked[node] {
		record(tx, &proto.ReviewChange{Id: e.Id, Looked: node})
	}
	if e.looked[node] {
		return expectation, nil
	}
	for _, job := range b.jobs.TestsOn(tx, e.Id, node) {
		expectation.Tests = append(expectation.Tests, &proto.Expectation_Test{Job: job})
	}
	return expectation, nil
}

func record(tx *store.Tx, change *proto.ReviewChange) {
	tx.Record(&proto.Record{Kind: &proto.Record_ReviewChange{ReviewChange: change}})
}
