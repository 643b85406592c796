package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"orch/internal/rpc/wire"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// What nodes say about their jobs. A node can reach only its own task of a job.

// A provisional result is kept in memory. A larger one waits in its minion's journal.
const maxProvisional = 1 << 20

// Hello squares what a minion that has just connected still holds with what the master thinks it does.
func (b *Board) Hello(tx *store.Tx, node *fleet.Node, held []string) {
	b.noteForgotten(node.ID(), held)
	for _, id := range held {
		if t := b.task(id, node.ID()); t != nil && t.abandoned() {
			t.heardAt = b.clock.Now()
		}
	}
	for _, t := range b.tasksOf(node.ID()) {
		switch {
		case t.status.Final():
		case slices.Contains(held, t.job.spec.Id):
			b.hear(tx, t)
		case t.provisional != nil:
			b.settle(tx, t, t.provisional)
		case t.granted || t.session != "" && t.session != node.Session:
			b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_INTERRUPTED, Comment: "the minion stopped while the job ran"})
		case t.job.killed:
			b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_INTERRUPTED, Comment: "the job was killed"})
		default:
			// It never started, or it only reads and its result was lost.
			t.status, t.session, t.answered, t.heardAt = proto.NodeStatus_NODE_STATUS_PENDING, "", false, b.clock.Now()
			b.order(tx, t)
		}
	}
}

// tasksOf returns a node's open tasks, oldest first.
func (b *Board) tasksOf(node string) []*task {
	return slices.SortedFunc(slices.Values(b.offered[node]), func(x, y *task) int {
		return cmp.Compare(x.job.spec.CreatedMs, y.job.spec.CreatedMs)
	})
}

func (b *Board) activeTask(id, node string) *task {
	if t := b.task(id, node); t != nil && t.active {
		return t
	}
	return nil
}

func (b *Board) hear(tx *store.Tx, t *task) {
	t.heardAt = b.clock.Now()
	if !t.answered {
		t.answered, t.job.lastAnswer = true, t.heardAt
	}
	if t.job.killed {
		b.order(tx, t)
	}
}

// Heartbeat notes that a node still has its jobs in hand.
func (b *Board) Heartbeat(tx *store.Tx, node *fleet.Node, beat *proto.Heartbeat) {
	for i, id := range slices.Concat(beat.Running, beat.Queued) {
		switch t := b.task(id, node.ID()); {
		case t == nil:
		case t.active:
			b.hear(tx, t)
			if i < len(beat.Running) && !t.granted {
				t.status, t.session = proto.NodeStatus_NODE_STATUS_RUNNING, node.Session
			}
		case t.abandoned():
			b.hear(tx, t)
		}
	}
}

// MayStillRun reports whether the master has given up on a job that a node may yet finish.
func (b *Board) MayStillRun(_ *store.Tx, id string, node *fleet.Node) bool {
	t := b.task(id, node.ID())
	return t != nil && t.abandoned() && (!node.Connected() || b.clock.Now()-t.heardAt < silence)
}

// Offer returns the whole offer of a job that a node has been given.
func (b *Board) Offer(_ *store.Tx, node *fleet.Node, id string) (*proto.Offer, error) {
	t := cmp.Or(b.activeTask(id, node.ID()), b.repeatedTask(id, node.ID()))
	if t == nil {
		return nil, errors.New("this node has no such job, or the master has given up on it")
	}
	return b.offer(t.job, node)
}

// GoAhead lets one minion start a job, unless the master has given up on it.
func (b *Board) GoAhead(tx *store.Tx, node *fleet.Node, request *proto.StartRequest) bool {
	t := b.activeTask(request.Job, node.ID())
	if t == nil || request.Session != node.Session {
		return false
	}
	b.hear(tx, t)
	if hold := b.holdAgainst(tx, t); hold != nil {
		b.settle(tx, t, heldOutcome(hold))
		return false
	}
	if why := b.unheeded(t, request); why != "" && !t.granted {
		b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_FAILED, Comment: why})
		return false
	}
	if !t.granted {
		tx.Record(&proto.Record{Kind: &proto.Record_JobStarted{JobStarted: &proto.JobStarted{Job: request.Job, Node: t.node, Session: request.Session}}})
	}
	return t.session == request.Session
}

// Finish takes a node's result. One that is a repeat, or that nobody asked for, is dropped.
func (b *Board) Finish(tx *store.Tx, node *fleet.Node, result *proto.Result) error {
	switch result.Status {
	case proto.NodeStatus_NODE_STATUS_OK, proto.NodeStatus_NODE_STATUS_FAILED, proto.NodeStatus_NODE_STATUS_INTERRUPTED:
	default:
		return errors.New("a result is ok, failed or interrupted")
	}
	outcome := b.outcomeOf(node, result)
	switch t := b.task(result.Job, node.ID()); {
	case t == nil:
	case b.held[t.job.spec.Run] && !t.status.Final():
		return wire.Unavailable("the job's run came from a backup, and has not been resumed")
	case result.Provisional:
		if t.active && len(outcome.Return) <= maxProvisional {
			t.provisional = outcome
		}
	case t.active:
		if !t.answered {
			t.job.lastAnswer = b.clock.Now()
		}
		if result.Status == proto.NodeStatus_NODE_STATUS_INTERRUPTED {
			outcome.Comment = "the minion stopped while the job ran"
			if t.job.killed {
				outcome.Comment = "the job was killed"
			}
		}
		b.settle(tx, t, outcome)
	case t.abandoned() || t.status == proto.NodeStatus_NODE_STATUS_UNREACHABLE && t.late == store.Ref{}:
		tx.Record(b.recordOf(t, outcome))
	}
	return nil
}

// longestReason is how many characters are kept of why a function failed.
const longestReason = 500

func (b *Board) outcomeOf(node *fleet.Node, result *proto.Result) *proto.Outcome {
	outcome := &proto.Outcome{Status: result.Status, Return: result.Return, DurationMs: result.DurationMs, Prediction: result.Prediction}
	if result.Reason != "" && !result.Sealed {
		outcome.Reason = fmt.Sprintf("%.*s", longestReason, result.Reason)
	}
	err := b.store.RoomForReturn(len(result.Return))
	if err == nil && result.Sealed {
		outcome.Return, err = result.Unseal(b.sealOf(result.Job, node.ID()))
	}
	if err != nil {
		outcome.Status, outcome.Return = proto.NodeStatus_NODE_STATUS_FAILED, nil
		outcome.Comment = fmt.Sprintf("it ran, with the status %s, but its return was dropped: %v", result.Status.Word(), err)
	}
	return outcome
}

func (b *Board) nodeRemoved(tx *store.Tx, id string) {
	for _, t := range b.tasksOf(id) {
		b.giveUp(tx, t, "its key was deleted or rejected")
	}
	if len(b.offered[id]) == 0 {
		delete(b.offered, id)
	}
}
