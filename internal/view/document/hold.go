package document

import (
	"orch/internal/salt/value"
	"orch/proto"
)

// hold is nil for none.
func hold(h *proto.Hold) any {
	if h == nil {
		return nil
	}
	return value.NewDict("operator", h.Operator, "since", Stamp(h.SinceMs), "reason", h.Reason)
}

// Hold is what `nodes hold` and `nodes release` print.
func Hold(id string, answer *proto.HoldResponse) *value.Dict {
	return WithAny(value.NewDict("id", id, "held", answer.Hold != nil),
		"hold", hold(answer.Hold), "running", value.ListOf(answer.Running), "ended", hold(answer.Ended))
}
