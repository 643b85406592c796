package jobs

import (
	"orch/master/internal/store"
	"orch/proto"
)

// Forget drops a finished job before its time, with the call that memory holds for it.
func (b *Board) Forget(tx *store.Tx, id string) {
	if j := b.jobs[id]; j != nil && j.done() {
		tx.Record(&proto.Record{Kind: &proto.Record_JobForgotten{JobForgotten: id}})
	}
}
