package runs

import (
	"fmt"
	"time"

	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// awaitOpening answers once a maintenance window is open. It looks again when the time has come,
// since a master that was stopped or asleep may have missed the whole of it.
func (d *Driver) awaitOpening(tx *store.Tx, r *run, id string, opening *orchestrate.Opening) {
	now := time.Now()
	if opening.Hours.IsOpen(now) {
		d.answer(tx, r, id, &proto.RunEntry{Fact: &proto.RunEntry_Elapsed{Elapsed: true}})
		return
	}
	opens := opening.Hours.Opening(now)
	d.alarms[&alarm{run: r, ask: id, opening: opening, opens: opens}] = true
	line := fmt.Sprintf("waiting for the window %s; the run goes on at %s", opening.Hours, opens.Format("2006-01-02 15:04 MST (Mon)"))
	d.answer(tx, r, id, &proto.RunEntry{Fact: &proto.RunEntry_Progress{Progress: line}})
}
