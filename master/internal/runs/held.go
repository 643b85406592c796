package runs

import (
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

// An ordinary pause lets the nodes in flight finish. But a run from a backup may have
// finished them already, and would reboot them again; so it is held where it stands.

func (d *Driver) holdRunning(tx *store.Tx) {
	for _, r := range d.active {
		if r.summary.Status == proto.RunStatus_RUN_STATUS_RUNNING {
			d.hold(tx, r, true)
		}
	}
}

func (d *Driver) hold(tx *store.Tx, r *run, held bool) {
	r.held = held
	d.Jobs.Hold(tx, r.id, held)
}

// pauseHeld lets a held run take the order to resume.
func (d *Driver) pauseHeld(tx *store.Tx, r *run) {
	d.Log.Warn().Str("run", r.id).Msg("the run came from a backup, and is paused")
	if !r.resumable() {
		d.take(tx, fact{run: r, entry: &proto.RunEntry{Operator: "restore", Fact: &proto.RunEntry_Paused{Paused: true}}})
	}
}

func (r *run) resumable() bool {
	return r.machine.Check(&proto.RunEntry{Fact: &proto.RunEntry_Resumed{Resumed: &proto.RunResumed{}}}) == nil
}

// release lets a held run act again, if it has just taken an order to resume or to abort.
func (d *Driver) release(tx *store.Tx, r *run, order *proto.RunEntry) {
	if !r.held || order.GetResumed() == nil && !order.GetAborted() {
		return
	}
	tx.Record(wrap(&proto.RunRecord{Run: r.id, Held: new(false)}))
	// No answer is taken until every ask has been served, or one could be served after it has closed.
	d.taking = true
	d.Jobs.Release(tx, r.id, !order.GetAborted())
	for _, ask := range r.machine.Open() {
		d.serve(tx, r, ask)
	}
	d.commitAll(tx)
}

func (r *run) shown(summary *proto.RunSummary) *proto.RunSummary {
	if r.held {
		summary = protobuf.CloneOf(summary)
		summary.Status = proto.RunStatus_RUN_STATUS_PAUSED
	}
	return summary
}

func (r *run) view(detail proto.RunWaitRequest_Detail) *proto.RunView {
	view, request := r.machine.View(detail), r.machine.Started().Request
	view.Review, view.Reviewed = request.Review, request.Reviewed
	if r.held {
		view.Summary, view.Reason = r.shown(view.Summary), "restored from a backup; resuming repeats whatever was done after that was taken"
		if !r.resumable() {
			view.Next = "orchctl runs abort " + r.id
		}
	}
	return view
}
