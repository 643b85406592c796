package machine

import (
	"fmt"
	"slices"
	"time"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// A check gets this long to answer even from a gate that allows less.
const shortestCheck = 5 * time.Second

// gated returns the step that s is a gate on, or nil.
func (s *step) gated() *step {
	gate, isGate := s.Spec.(*plan.Gate)
	if !isGate || gate.Step == "" {
		return nil
	}
	return s.frame.steps[slices.IndexFunc(s.frame.steps, func(other *step) bool { return other.ID == gate.Step })]
}

func (s *step) gate(spec *plan.Gate) {
	gated := s.gated()
	if gated == nil {
		s.withNodes("", func([]string) { s.checkHealth(spec) })
		return
	}
	var behind []string
	for _, place := range gated.order {
		if !place.finished() && gated.status != skipped && !s.machine.scope.Skips(place.node) {
			behind = append(behind, place.node)
		}
	}
	if len(behind) > 0 {
		s.finish(failed, fmt.Sprintf("%s did not finish %s", names(behind), gated.ID))
		return
	}
	s.finish(ok, "")
}

// checkHealth asks every node in each round, so that the gate opens only on a moment when all are well.
func (s *step) checkHealth(spec *plan.Gate) {
	var nodes []string
	for _, place := range s.order {
		if place.status != skipped {
			nodes = append(nodes, place.node)
		}
	}
	if s.machine.test() || len(nodes) == 0 {
		s.seat(nil)
		s.finish(skipped, "would check "+spec.Function)
		return
	}
	check := &healthCheck{step: s, spec: spec, nodes: nodes}
	check.deadline = s.ask(&Sleep{For: spec.Timeout}, false, func(*proto.RunEntry) {
		if check.expired = true; check.rest != nil {
			check.rest.close()
			check.close()
		}
	})
	check.round()
}

type healthCheck struct {
	step     *step
	spec     *plan.Gate
	nodes    []string
	deadline *open
	rest     *open // the delay between two rounds, while it lasts
	expired  bool
	latest   map[string]ending // the nodes that failed the latest round
}

func (h *healthCheck) round() {
	s, waiting := h.step, len(h.nodes)
	h.rest, h.latest = nil, map[string]ending{}
	for _, node := range h.nodes {
		s.seats[node].status = running
	}
	c := call{function: h.spec.Function, positional: plan.Positional(h.spec.Arg), keywords: h.spec.Kwarg,
		timeout: max(h.spec.Timeout, shortestCheck), looks: true}
	s.send(c, h.nodes, func(place *seat, result *proto.StepResult) {
		if verdict := h.judge(result); verdict.status != ok {
			h.latest[place.node] = verdict
		}
		if waiting--; waiting > 0 {
			return
		}
		if len(h.latest) == 0 || h.expired || s.stopping() {
			h.close()
			return
		}
		h.rest = s.ask(&Sleep{For: h.spec.Interval}, false, func(entry *proto.RunEntry) {
			if entry == nil {
				h.close()
				return
			}
			h.round()
		})
	})
}

func (h *healthCheck) judge(result *proto.StepResult) ending {
	returned := wire.Decode(result.Return)
	switch {
	case result.Status != ok:
		return ending{status: result.Status, comment: result.Comment}
	case h.spec.Expect == nil && returned == false:
		return ending{status: failed, comment: h.spec.Function + " returned False"}
	case h.spec.Expect != nil && !value.Equal(returned, *h.spec.Expect) && value.Str(returned) != value.Str(*h.spec.Expect):
		return ending{status: failed, comment: fmt.Sprintf("%s returned %s, not %s", h.spec.Function, value.Repr(returned), value.Repr(*h.spec.Expect))}
	}
	return ending{status: ok}
}

func (h *healthCheck) close() {
	s := h.step
	h.deadline.close()
	for _, node := range h.nodes {
		verdict, unwell := h.latest[node]
		if !unwell {
			verdict.status = ok
		}
		s.settle(s.seats[node], verdict.status, verdict.comment)
	}
	switch {
	case len(h.latest) == 0:
		s.finish(ok, "")
	case s.stopping():
		s.halt()
	default:
		s.finish(failed, fmt.Sprintf("the check did not hold within %s: %s", h.spec.Timeout, s.failures()))
	}
}
