package jobs

import (
	"slices"

	"orch/internal/rpc/wire"
	"orch/master/internal/store"
	"orch/proto"
)

// The master alone keeps jobs off a held node, so a hold needs nothing of the minion.

// isTest reports whether a call is sure to be a test. Only these functions promise that test=True changes nothing.
func isTest(call *proto.Call) bool {
	takeTest := []string{"state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single", UndoFunction}
	asked := wire.DecodeDict(call.GetKwargs()).At("test") == true
	return call.GetFunction() == "state.test" || asked && slices.Contains(takeTest, call.GetFunction())
}

// holdAgainst returns the hold that keeps a task from its go-ahead, or nil.
func (b *Board) holdAgainst(tx *store.Tx, t *task) *proto.Hold {
	hold := b.fleet.HoldOn(tx, t.node)
	if hold == nil || t.granted {
		return nil
	}
	if call, _ := b.callOf(t.job); isTest(call) { // one that cannot be read is no test
		return nil
	}
	return hold
}

// holdAgainstOffer is holdAgainst for a task whose minion has not said that it needs a go-ahead.
func (b *Board) holdAgainstOffer(tx *store.Tx, t *task) *proto.Hold {
	hold := b.holdAgainst(tx, t)
	if hold == nil {
		return nil
	}
	if known, _ := b.catalog(); known.Functions[t.job.spec.Function].ReadOnly { // without it nothing counts as a read
		return nil
	}
	return hold
}

func heldOutcome(hold *proto.Hold) *proto.Outcome {
	return &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_HELD, Comment: hold.Words()}
}

// nodeHeld ends the jobs that wait for their turn on a node.
func (b *Board) nodeHeld(tx *store.Tx, id string, _ *proto.Hold) {
	for _, t := range b.tasksOf(id) {
		if t.status.Final() {
			continue
		}
		if hold := b.holdAgainstOffer(tx, t); hold != nil {
			b.settle(tx, t, heldOutcome(hold))
		}
	}
}

// Changing returns the jobs that have the go-ahead on a node and may still be changing it, oldest first.
func (b *Board) Changing(tx *store.Tx, id string) (ids []string) {
	node := b.fleet.Node(tx, id)
	for _, j := range b.history {
		t := j.tasks[id]
		if node == nil || t == nil || !t.granted {
			continue
		}
		if !t.status.Final() || b.MayStillRun(tx, j.spec.Id, node) {
			ids = append(ids, j.spec.Id)
		}
	}
	return ids
}
