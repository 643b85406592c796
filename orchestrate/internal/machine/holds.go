package machine

import (
	"fmt"
	"slices"

	"orch/proto"
)

// held is the status of a node that an operator keeps changes off. It is never a success.
const held = proto.NodeStatus_NODE_STATUS_HELD

// passedOver reports whether a node was held before its turn began. The run has not touched it, so it
// does not count against the budget of failures. A canary does, since nothing has been tried without it.
func (w *window) passedOver(place *seat) bool {
	turn := w.step.frames[place.turn.key(place.node)]
	return place.status == held && turn != nil && len(turn.steps) == 0 && !w.stages[0].Canary
}

func isHeld(place *seat) bool { return place.status == held }

// finishUnlessHeld ends a step whose failures were allowed. With a held node the run goes on, but it cannot end in success.
func (s *step) finishUnlessHeld() {
	if slices.ContainsFunc(s.order, isHeld) {
		s.conclude(failed, s.failures(), false)
		return
	}
	s.finish(ok, s.failures())
}

// skipSilent leaves out a node that is not connected. That does not excuse a hold.
func (m *Machine) skipSilent(id string) {
	m.skip(id, "it is unreachable")
	if !m.test() && slices.Contains(m.scope.Started.Preview.Held, id) {
		m.heldAndSkipped = append(m.heldAndSkipped, id)
	}
}

func (m *Machine) describeHeldAndSkipped() string {
	return fmt.Sprintf("held, and not connected: %s. All else is done; to end the run without, resume with --skip %s",
		names(m.heldAndSkipped), m.heldAndSkipped[0])
}
