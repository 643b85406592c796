package access

import (
	"fmt"
	"slices"
	"sync"

	"orch/internal/salt/function/catalog"
	"orch/proto"
)

// BareReview is a review without its arguments, its target, its nodes and why it failed.
func BareReview(r *proto.Review) *proto.Review {
	return &proto.Review{Id: r.Id, Function: r.Function, Plan: r.Plan, Operator: r.Operator, CreatedMs: r.CreatedMs, ExpiresMs: r.ExpiresMs,
		NodeCount: r.NodeCount, Approvals: r.Approvals, Applied: r.Applied, AppliedBy: r.AppliedBy, Status: r.Status}
}

// OnlyReads reports whether an operator who needs a review may run a function without one. A glob
// is not enough, since what file.read and its like return may be the key to everything else.
func (g Grant) OnlyReads(function string) bool {
	named := slices.ContainsFunc(g.Rules, func(rule *proto.Rule) bool { return slices.Contains(rule.Functions, function) })
	return isQuery(function) || named && functions()[function].ReadOnly
}

var functions = sync.OnceValue(func() map[string]catalog.Entry {
	known, _ := catalog.Load() // without it, no function is known only to read
	return known.Functions
})

// Unreviewed returns the error for what an operator may not do, because it needs a review.
func (g Grant) Unreviewed(what string) error {
	return Denial(fmt.Sprintf("%s is not allowed to %s, since it needs a review for every change: run apply or run with --test, "+
		"have another operator approve that, and then give its ID to --reviewed", g.Name, what))
}
