package reviews

import (
	"strings"

	"orch/internal/salt/value"
	"orch/master/internal/events"
	"orch/master/internal/store"
	"orch/proto"
)

// announce tells of a review that has come to wait for a second operator.
func (b *Book) announce(tx *store.Tx, event events.Event) {
	var e *entry
	if job := event.EndedJob(); job != "" {
		e = b.byID[job]
	} else if strings.HasPrefix(event.Tag, "orch/run/") && strings.HasSuffix(event.Tag, "/succeeded") {
		e = b.byID[value.Str(event.Data().At("run"))]
	}
	if e == nil || b.jobs.UnderWay(tx, e.Id) || !b.fleet.OperatorNamed(tx, e.Operator).GetNeedsReview() {
		return
	}
	if b.standing(tx, e).Status == proto.Review_OPEN {
		b.feed.Publish(tx, "orch/review/"+e.Id+"/waiting", value.NewDict("review", e.Id, "operator", e.Operator))
	}
}

// IsUnapproved reports whether an event comes of a test or a query by an operator who needs a review. A reaction would be a way round that.
func (b *Book) IsUnapproved(tx *store.Tx, event events.Event) bool {
	var operator string
	if strings.HasPrefix(event.Tag, "salt/job/") {
		job := b.jobs.Spec(tx, value.Str(event.Data().At("jid")))
		if job.GetReviewed() == "" && (job.GetRun() == "" || b.byID[job.Run] != nil) {
			operator = job.GetOperator()
		}
	} else if strings.HasPrefix(event.Tag, "orch/run/") {
		if test := b.byID[value.Str(event.Data().At("run"))]; test != nil {
			operator = test.Operator
		}
	}
	return operator != "" && b.fleet.OperatorNamed(tx, operator).GetNeedsReview()
}
