package document

import (
	"orch/internal/salt/value"
	"orch/proto"
)

// ReviewSummary is an entry of `reviews list`.
func ReviewSummary(review *proto.Review) *value.Dict {
	kind := "apply"
	if review.Plan != "" {
		kind = "run"
	}
	document := value.NewDict("review", review.Id, "kind", kind, "status", review.Status.Word(), "operator", review.Operator,
		"started", Stamp(review.CreatedMs), "expires", Stamp(review.ExpiresMs), "node_count", int(review.NodeCount),
		"approved_by", value.ListOf(review.Approvers()))
	return WithAny(document, "function", review.Function, "plan", review.Plan, "arguments", review.Arguments, "target", review.Target,
		"reason", review.Fault, "applied", review.Applied, "applied_by", review.AppliedBy)
}

// Review is what `reviews show` prints.
func Review(page *proto.ReviewPage, groups *value.List) *value.Dict {
	document := WithAny(ReviewSummary(page.Review), "overrides", value.ListOf(page.Overrides))
	document.Update(value.NewDict("nodes", value.ListOf(page.Review.Nodes), "groups", groups))
	if page.Run != nil {
		document.Set("run", Run(page.Run))
		WithAny(document, "disruptions", disruptions(page.Run.Preview), "warnings", value.ListOf(page.Run.Preview.GetWarnings()))
	}
	return document
}

func disruptions(preview *proto.RunPreview) *value.List {
	list := value.NewList()
	for _, one := range preview.GetDisruptions() {
		list.Append(WithAny(value.NewDict("action", one.Action, "node", one.Node), "if_needed", one.IfNeeded, "deletes", one.Deletes))
	}
	return list
}
