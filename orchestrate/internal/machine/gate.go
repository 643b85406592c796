package machine

import (
	"fmt"
	"slices"

	"orch/internal/plan"
	"orch/proto"
)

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
	if gated == nil && len(spec.Checks) == 0 {
		s.finish(skipped, "it has no checks")
		return
	} else if gated == nil {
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
		s.forgo("check " + describeChecks(spec.Checks))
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
	s := h.step
	h.rest = nil
	for _, node := range h.nodes {
		s.seats[node].status = running
	}
	s.probe(h.spec.Checks, h.nodes, h.spec.Timeout, func(unwell map[string]ending) {
		h.latest = unwell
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
