package jobs

import (
	"slices"

	"orch/master/internal/store"
	"orch/proto"
)

// A backup cannot know what the nodes did after it was taken, so a job that is open
// in one goes to no further node unless the operator says so.

// Hold says whether a run's open jobs wait for Release. It is called while the log is applied.
func (b *Board) Hold(_ *store.Tx, run string, held bool) {
	if b.held[run] = held; !held {
		delete(b.held, run)
	}
}

// Release takes up the jobs of a run that is no longer held. Unless goOn is set, they start on no further node.
func (b *Board) Release(tx *store.Tx, run string, goOn bool) {
	// Settling a task may start a job.
	for _, j := range slices.Clone(b.history) {
		if j.spec.Run != run || j.done() {
			continue
		}
		if j.recovered = true; !goOn {
			b.doubt(tx, j)
		}
		for _, node := range j.spec.Nodes {
			if t := j.tasks[node]; t.forgotten && !t.status.Final() {
				b.settle(tx, t, &proto.Outcome{
					Status: proto.NodeStatus_NODE_STATUS_INTERRUPTED, Comment: "the master was restored from a backup, which does not have the result",
				})
			}
		}
		b.advance(tx, j)
	}
}

// doubt ends the tasks that had no go-ahead when the backup was taken.
func (b *Board) doubt(tx *store.Tx, j *job) {
	for _, node := range j.spec.Nodes {
		if t := j.tasks[node]; t.status == proto.NodeStatus_NODE_STATUS_PENDING {
			b.settle(tx, t, &proto.Outcome{
				Status: proto.NodeStatus_NODE_STATUS_TIMEOUT, Comment: "the master was restored from a backup; the job may have run after that was taken",
			})
		}
	}
}

// noteForgotten keeps a held job that a node has finished with from being offered to it again.
func (b *Board) noteForgotten(node string, has []string) {
	if len(b.held) == 0 {
		return
	}
	for _, j := range b.open {
		if t := j.tasks[node]; t != nil && b.held[j.spec.Run] {
			t.forgotten = t.granted && !slices.Contains(has, j.spec.Id)
		}
	}
}
