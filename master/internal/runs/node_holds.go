package runs

import (
	"fmt"
	"slices"

	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// So many held nodes get a warning of their own when a run starts.
const warnedHolds = 10

// noteHolds tells of the held nodes that a run would change. It refuses one that would delete
// something of theirs, since that would stop halfway. A replacement just passes over their turns.
func (d *Driver) noteHolds(started *proto.RunStarted, reached map[string]bool) error {
	preview := started.Preview
	for _, node := range d.nodesAmong(reached) {
		if node.Key.Hold == nil {
			continue
		}
		held := &fleet.HeldError{Node: node.ID(), Hold: node.Key.Hold}
		deletes := func(disruption *proto.Disruption) bool { return disruption.Deletes && disruption.Node == held.Node }
		if !started.Request.Test && preview.Replacement == nil && slices.ContainsFunc(preview.Disruptions, deletes) {
			return fmt.Errorf("%w; nothing was started. End the hold with `orchctl nodes release %s`", held, held.Node)
		}
		if preview.Held = append(preview.Held, held.Node); len(preview.Held) <= warnedHolds {
			preview.Warnings = append(preview.Warnings, held.Error())
		}
	}
	if rest := len(preview.Held) - warnedHolds; rest > 0 {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("%d more nodes are held; `orchctl nodes` lists them", rest))
	}
	return nil
}

// refuseTurn answers an ask for the plan of a held node, and reports whether it did. Even
// a step on another node could take this one out of service, as at a load balancer.
func (d *Driver) refuseTurn(tx *store.Tx, r *run, id string, render *orchestrate.Render) bool {
	hold := d.Fleet.HoldOn(tx, render.Node)
	if hold == nil || r.summary.Test {
		return false
	}
	d.answer(tx, r, id, &proto.RunEntry{Fact: &proto.RunEntry_Rendered{Rendered: &proto.RenderedPlan{Held: hold.Words()}}})
	return true
}

// refuseOperation answers an ask to change a held node from the master, and reports whether it did.
func (d *Driver) refuseOperation(tx *store.Tx, r *run, id string, operation *orchestrate.Operation) bool {
	hold := d.Fleet.HoldOn(tx, operation.Node)
	// One that is cancelled only tidies up.
	if hold == nil || !operation.Changes || operation.Cancelled {
		return false
	}
	d.answerResult(tx, r, id, "", proto.NodeStatus_NODE_STATUS_HELD, nil, hold.Words())
	return true
}

// nodeHeld calls off a step that is taking the node out of service, which may go on for long.
func (d *Driver) nodeHeld(tx *store.Tx, id string, hold *proto.Hold) {
	r := d.locks[id]
	if r == nil || r.machine == nil {
		return
	}
	for _, ask := range r.machine.Open() {
		operation, operates := ask.What.(*orchestrate.Operation)
		cancel := d.operations[ask.ID]
		if operates && cancel != nil && operation.Node == id && operation.Spec.Conduct().TakesOut {
			tx.After(func() { cancel(&fleet.HeldError{Node: id, Hold: hold}) })
		}
	}
}
