package jobs

import (
	"time"

	"orch/master/internal/fleet"
	"orch/master/internal/store"
)

// Rejoin is Hello for a minion that has kept its connection while the masters changed. It holds each job that it
// was given the go-ahead for, until the result is stored. Any other is offered again, which does no harm if it has that too.
func (b *Board) Rejoin(tx *store.Tx, node *fleet.Node) {
	var held []string
	for _, t := range b.tasksOf(node.ID()) {
		if t.granted {
			held = append(held, t.job.spec.Id)
		} else if t.job.killed {
			b.order(tx, t)
		}
	}
	b.Hello(tx, node, held)
}

// HasJob reports whether a node has been given a job that has not ended.
func (b *Board) HasJob(_ *store.Tx, node string) bool { return len(b.offered[node]) > 0 }

// NeedsHello reports whether a node has a job from a backup, of which only its minion can say whether it still holds it.
func (b *Board) NeedsHello(_ *store.Tx, node string) bool {
	if len(b.held) == 0 {
		return false
	}
	for _, j := range b.open {
		if t := b.task(j.spec.Id, node); t != nil && t.granted && !t.status.Final() && b.held[j.spec.Run] {
			return true
		}
	}
	return false
}

// isOnItsWay reports whether a node that is not connected is looking for a master. A large fleet takes
// longer than any grace for that, so the wait lasts while nodes still arrive.
func (b *Board) isOnItsWay(tx *store.Tx, node *fleet.Node, now time.Duration) bool {
	arriving := now < b.fleet.LastArrival(tx)+arrivalGap
	if node.Moving {
		return now < node.LeftAt+fleet.MoveGrace || arriving && now < node.LeftAt+longestReturn
	}
	return node.Session == "" && arriving && now < longestReturn
}
