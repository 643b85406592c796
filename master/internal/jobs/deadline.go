package jobs

import (
	"fmt"
	"time"

	"orch/internal/rpc/wire"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// How long a node that has a job may go without a heartbeat, unless the job is more patient.
	silence = 30 * time.Second
	// How long minions get to find a master that has just started, for a job that it took up again.
	recoveryGrace = 30 * time.Second
	// A node that is connected but slow should not stop a whole run.
	runPatience = 10 * time.Second
	// A large fleet takes longer than either grace to come back, so both last while nodes still arrive.
	arrivalGap, longestReturn = 3 * time.Second, 5 * time.Minute
	// An offer may be lost, and is sent again: soon, unless its answer may be behind those that still pour in.
	resendAfter, resendAnyway = time.Second, 10 * time.Second
	// A link that is far, or in the middle of a transfer, may stand still for this long.
	stall = 8 * time.Second
	// A minion that sends bytes for this long, but no answer, is stuck.
	longestAnswer = 2 * time.Minute
	// A job with many nodes is checked less often.
	checkPerTask = 100 * time.Microsecond
)

// Tick gives up on the nodes whose deadlines have passed.
func (b *Board) Tick() {
	b.store.Submit(func(tx *store.Tx) {
		now := b.clock.Now()
		for _, j := range b.open {
			if now-j.checkedAt < time.Duration(j.active)*checkPerTask {
				continue
			}
			j.checkedAt = now
			if len(j.resting) > 0 {
				b.advance(tx, j)
			}
			for t := range j.activeTasks {
				if t.provisional != nil && now-t.heardAt > silence {
					b.settle(tx, t, t.provisional)
				} else if reason := b.overdue(tx, t, now); reason != "" {
					b.giveUp(tx, t, reason)
				} else if !t.answered && b.mayBeLost(tx, t, now) {
					b.order(tx, t)
				}
			}
		}
	})
}

// mayBeLost reports whether an offer should be sent again. A narrow link must not fill up with copies of it.
func (b *Board) mayBeLost(tx *store.Tx, t *task, now time.Duration) bool {
	waited := now - max(t.sentAt, t.job.lastAnswer)
	if now-t.sentAt >= resendAnyway {
		return true
	} else if waited < resendAfter {
		return false
	}
	node := b.fleet.Node(tx, t.node)
	return node.Connected() && waited >= resendAfter+2*node.Link.RoundTrip() && node.Link.Silence() >= resendAfter/2
}

// leeway is how much longer a node may take to answer than one that is near and idle.
func (b *Board) leeway(node *fleet.Node) time.Duration {
	roundTrip := node.Link.RoundTrip()
	if roundTrip >= wire.Far || len(b.offered[node.ID()]) > 1 && node.Link.Transferring() {
		return 2*roundTrip + stall
	}
	return 2 * roundTrip
}

// overdue says why the master should stop waiting for a task, or returns "".
func (b *Board) overdue(tx *store.Tx, t *task, now time.Duration) string {
	j, node := t.job, b.fleet.Node(tx, t.node)
	timeout, patience := time.Duration(j.spec.TimeoutMs)*time.Millisecond, time.Duration(j.spec.PatienceMs)*time.Millisecond
	cutOff := b.confirmLeeway(t)
	timeout += cutOff
	switch {
	case node == nil:
		return "its key was deleted or rejected"
	case now-t.since > timeout && t.answered:
		return fmt.Sprintf("no result within %s", timeout)
	case now-t.since > timeout:
		return fmt.Sprintf("no answer within %s", timeout)
	case b.isOnItsWay(tx, node, now):
	case t.answered:
		if limit := max(silence, 2*patience) + cutOff; now-t.heardAt > limit {
			return fmt.Sprintf("it has been silent for %s", limit)
		}
	case node.Connected():
		if j.spec.Run != "" {
			patience = max(patience, runPatience)
		}
		// While other nodes' answers still pour in, this one's may be behind them.
		waited := now - max(t.heardAt, j.lastAnswer)
		if waited < patience {
			break
		}
		// It may also be behind bytes that still move, on the node's own link.
		limit := patience + b.leeway(node)
		if waited >= limit && (node.Link.Silence() >= limit || waited >= limit+longestAnswer) {
			return fmt.Sprintf("no answer within %s", max(patience, limit.Truncate(time.Second/2)))
		}
	case node.Session == "" && (now < b.clock.Grace() || j.recovered && now < recoveryGrace):
	case node.Link == nil && now-node.LeftAt >= patience-DefaultPatience/2:
		return "its minion is not connected"
	}
	return ""
}

// giveUp ends a task without a result. One that has no go-ahead now never gets it, so it is known not to run.
func (b *Board) giveUp(tx *store.Tx, t *task, reason string) {
	switch t.status {
	case proto.NodeStatus_NODE_STATUS_PENDING:
		if t.answered {
			reason += "; it was waiting for an earlier job"
		}
		b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_UNREACHABLE, Comment: reason})
	case proto.NodeStatus_NODE_STATUS_RUNNING:
		b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_TIMEOUT, Comment: reason + "; it may still be running"})
	}
}
