package jobs

import (
	"fmt"
	"slices"

	"orch/master/internal/store"
	"orch/proto"
)

// UndoFunction is what a minion undoes jobs with. It reads neither tree nor pillar, so a broken one cannot stand in its way.
const UndoFunction = "state.undo"

// Undoable is a job that is over.
type Undoable struct {
	Job *proto.Job
	// Call is the job's own. Nobody changes it.
	Call *proto.Call
	// Nodes are those on which it ran, or may have, sorted.
	Nodes []string
}

// AppliedStates reports whether the job ran states for real on some node, so that there may be something to put back.
func (u Undoable) AppliedStates() bool {
	applies := []string{"state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single"}
	return len(u.Nodes) > 0 && slices.Contains(applies, u.Call.GetFunction()) && !isTest(u.Call)
}

// Undoable returns a job, or why it cannot be undone.
func (b *Board) Undoable(id string) (found Undoable, err error) {
	b.store.View(func(*store.Tx) {
		var j *job
		if j, err = b.find(id); err != nil {
			return
		} else if !j.done() {
			err = fmt.Errorf("job %s is still running; wait for it, or stop it with `orchctl jobs kill %[1]s`", j.spec.Id)
			return
		}
		found.Job = shown(j.spec)
		// A job that is over does not keep its call in memory.
		found.Call, err = b.callOf(&job{spec: j.spec})
		for node, t := range j.tasks {
			if t.mayHaveRun() {
				found.Nodes = append(found.Nodes, node)
			}
		}
	})
	slices.Sort(found.Nodes)
	return found, err
}

func (t *task) mayHaveRun() bool {
	switch t.status {
	case proto.NodeStatus_NODE_STATUS_OK, proto.NodeStatus_NODE_STATUS_FAILED, proto.NodeStatus_NODE_STATUS_TIMEOUT, proto.NodeStatus_NODE_STATUS_INTERRUPTED:
		return true
	}
	return t.late != store.Ref{}
}
