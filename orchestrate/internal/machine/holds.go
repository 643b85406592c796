package machine

import "orch/proto"

// held is the status of a node that an operator keeps changes off. It is never a success.
const held = proto.NodeStatus_NODE_STATUS_HELD

// passedOver reports whether a node was held before its turn began. The run has not touched it, so it
// does not count against the budget of failures. A canary does, since nothing has been tried without it.
func (w *window) passedOver(place *seat) bool {
	turn := w.step.frames[place.turn.key(place.node)]
	return place.status == held && turn != nil && len(turn.steps) == 0 && !w.stages[0].Canary
}

func isHeld(place *seat) bool { return place.status == held }
