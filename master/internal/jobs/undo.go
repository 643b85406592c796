package jobs

import (
	"time"

	"orch/proto"
)

// undoGrace is how long a node that was not confirmed gets to undo its job and come back.
const undoGrace = 5 * time.Minute

// unheeded says why a minion may not start a task, if that is because it would ignore a safeguard of the job.
func (b *Board) unheeded(t *task, request *proto.StartRequest) string {
	if request.KeepsUndo {
		return ""
	}
	switch call, _ := b.callOf(t.job); { // A call that cannot be read was never offered.
	case call.GetConfirmMs() > 0:
		return "its minion is too old for confirm, so the job did not run; upgrade the minion"
	case call.GetUndoable():
		return "its minion is too old for rollback, so the job did not run; upgrade the minion"
	}
	return ""
}

// confirmLeeway is how much longer a task may be silent, and may take, because its job may have cut the node off.
func (b *Board) confirmLeeway(t *task) time.Duration {
	if !t.granted {
		return 0
	}
	call, _ := b.callOf(t.job)
	if call.GetConfirmMs() <= 0 {
		return 0
	}
	return time.Duration(call.ConfirmMs)*time.Millisecond + undoGrace
}
