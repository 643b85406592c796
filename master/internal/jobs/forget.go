package jobs

import (
	"time"

	"orch/master/internal/store"
	"orch/proto"
)

// Finished jobs are kept until one of these is passed.
const (
	keptJobs     = 5000
	keptOutcomes = 300_000
	keptFor      = 7 * 24 * time.Hour
)

// spared is the start of the history that could not be dropped, so that each new job need not go through it again.
type spared struct {
	passed int
	// Those that reviews need do not count against the limits.
	jobs, outcomes int
}

// Forget drops a finished job before its time, with the call that memory holds for it.
func (b *Board) Forget(tx *store.Tx, id string) {
	if j := b.jobs[id]; j != nil && j.done() {
		tx.Record(&proto.Record{Kind: &proto.Record_JobForgotten{JobForgotten: id}})
	}
}

// ForgetOld drops the oldest finished jobs that are past retention. Those that a review needs are kept besides.
func (b *Board) ForgetOld(tx *store.Tx) {
	b.spared = spared{}
	b.forgetExcess(tx)
}

// forgetExcess is ForgetOld for the jobs that have not been spared yet.
func (b *Board) forgetExcess(tx *store.Tx) {
	for s := &b.spared; s.passed < len(b.history); {
		j := b.history[s.passed]
		fits := len(b.history)-s.jobs <= keptJobs && b.outcomes-s.outcomes <= keptOutcomes
		switch {
		case fits && time.Since(time.UnixMilli(j.spec.CreatedMs)) <= keptFor:
			return
		case j.spec.Review != "" && b.ReviewKeeps(tx, j.spec.Review):
			s.passed, s.jobs, s.outcomes = s.passed+1, s.jobs+1, s.outcomes+len(j.tasks)
		case j.done():
			b.Forget(tx, j.spec.Id)
		default:
			s.passed++
		}
	}
}
