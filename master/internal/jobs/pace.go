package jobs

import (
	"slices"
	"time"

	"orch/master/internal/store"
	"orch/proto"
)

// pace is the wait between the nodes of a batch. It is not stored, so after a restart the wait begins again.
type pace struct {
	// resting has a time for each place in the batch that stays empty until then.
	resting []time.Duration
	// begun counts the job's nodes up to the last that had its go-ahead before a restart. They wait for nothing.
	begun int
}

// hasRoom reports whether the next node may have its turn.
func (j *job) hasRoom(now time.Duration) bool {
	j.resting = slices.DeleteFunc(j.resting, func(until time.Duration) bool { return until <= now })
	taken := j.active
	if j.next >= j.begun && !j.stopped() {
		taken += len(j.resting)
	}
	return j.spec.Batch == 0 || taken < int(j.spec.Batch)
}

// rest keeps a place empty for the job's wait. The clock may be just about to advance, which must not shorten that.
func (j *job) rest(now time.Duration) {
	if j.spec.BatchWaitMs > 0 {
		j.resting = append(j.resting, now+time.Duration(j.spec.BatchWaitMs)*time.Millisecond+store.Tick)
	}
}

// restAfterRestart takes every node that has ended to have done so just now.
func (j *job) restAfterRestart(now time.Duration) {
	if j.spec.BatchWaitMs == 0 {
		return
	}
	for _, t := range j.ended {
		if mayHaveRun(t.status) && len(j.resting) < int(j.spec.Batch) {
			j.rest(now)
		}
	}
	for at, node := range j.spec.Nodes {
		if j.tasks[node].granted {
			j.begun = at + 1
		}
	}
}

func mayHaveRun(status proto.NodeStatus) bool {
	return status != proto.NodeStatus_NODE_STATUS_HELD && status != proto.NodeStatus_NODE_STATUS_SKIPPED && status != proto.NodeStatus_NODE_STATUS_UNREACHABLE
}
