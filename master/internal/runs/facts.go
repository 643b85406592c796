package runs

import (
	"maps"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/events"
	"orch/master/internal/store"
	"orch/proto"
)

// fact is an entry on its way into a run's journal.
type fact struct {
	run   *run
	entry *proto.RunEntry
	// record holds what else is to be stored with it; it may be nil.
	record *proto.RunRecord
}

// take gives a run a fact, and records it and starts the jobs that follow in the same
// commit. Starting a job can bring further facts, which wait until this one is done with.
func (d *Driver) take(tx *store.Tx, f fact) {
	if d.facts = append(d.facts, f); !d.taking {
		d.commitAll(tx)
	}
}

func (d *Driver) commitAll(tx *store.Tx) {
	d.taking = true
	for i := 0; i < len(d.facts); i++ {
		d.commit(tx, d.facts[i])
	}
	d.facts, d.taking = nil, false
}

func (d *Driver) commit(tx *store.Tx, f fact) {
	r := f.run
	if r.machine == nil {
		return // it has ended
	}
	f.entry.TimeMs = time.Now().UnixMilli()
	encoded, err := protobuf.Marshal(f.entry)
	if err != nil {
		// Its ask stays open, so the run stalls and can be aborted, but never goes on unrecorded.
		d.Log.Error().Err(err).Str("run", r.id).Msg("a fact cannot be recorded")
		return
	}
	gate := r.machine.Gate()
	output, taken := r.machine.Apply(f.entry)
	if !taken {
		return
	}
	d.nameEnrolments(tx, output.Ledger, r)
	record := f.record
	if record == nil {
		record = &proto.RunRecord{}
	}
	record.Run, record.Entries, record.Ledger = r.id, [][]byte{d.Sealer.Seal(encoded)}, output.Ledger
	if summary := r.machine.Summary(); r.summary == nil || summary.Status != r.summary.Status || summary.EndedMs != r.summary.EndedMs {
		record.Summary = summary
	}
	tx.Record(wrap(record))
	d.tellOfPlans(tx, output.Ledger)
	for _, id := range output.Kill {
		d.kill(tx, id)
	}
	for _, ask := range output.Asks {
		d.serve(tx, r, ask)
	}
	if r.news != nil {
		close(r.news)
		r.news = nil
	}
	if record.Summary != nil {
		d.announce(tx, r)
	}
	if reached := r.machine.Gate(); reached != "" && reached != gate {
		d.Feed.Publish(tx, "orch/approval/"+r.id, value.NewDict("run", r.id, "plan", r.summary.Plan, "gate", reached))
	}
}

func (d *Driver) announce(tx *store.Tx, r *run) {
	status := r.summary.Status.Word()
	d.Log.Info().Str("run", r.id).Str("plan", r.summary.Plan).Str("status", status).Msg("run")
	d.Feed.Publish(tx, "orch/run/"+r.id+"/"+status, value.NewDict("run", r.id, "plan", r.summary.Plan, "status", status, "test", r.summary.Test))
	if r.isActive() {
		return
	}
	for a := range maps.Clone(d.alarms) {
		if a.run == r {
			d.disarm(a)
		}
	}
}

// answer gives a run the answer to an ask.
func (d *Driver) answer(tx *store.Tx, r *run, ask string, entry *proto.RunEntry) {
	entry.Ask = ask
	d.take(tx, fact{run: r, entry: entry})
}

func (d *Driver) answerResult(tx *store.Tx, r *run, ask, node string, status proto.NodeStatus, returned any, comment string) {
	if r.isActive() {
		result := r.machine.Digest(ask, node, status, returned, comment)
		d.answer(tx, r, ask, &proto.RunEntry{Fact: &proto.RunEntry_Result{Result: result}})
	}
}

func (d *Driver) jobEnded(tx *store.Tx, job *proto.Job, outcome *proto.Outcome) {
	r := d.active[job.Run]
	if r == nil {
		return
	}
	status, comment := outcome.Status, outcome.Comment
	returned, err := wire.Unmarshal(outcome.Return)
	if err != nil {
		status, comment = proto.NodeStatus_NODE_STATUS_FAILED, "its return cannot be read: "+err.Error()
	}
	d.answerResult(tx, r, job.Id, outcome.Node, status, returned, comment)
}

func (d *Driver) eventSeen(tx *store.Tx, event events.Event) {
	for _, r := range d.active {
		if r.machine == nil || !r.machine.Watches(event.Tag) {
			continue
		}
		data, err := wire.Encode(event.Data())
		if err != nil {
			d.Log.Warn().Err(err).Str("run", r.id).Str("tag", event.Tag).Msg("an event cannot be recorded")
			continue
		}
		d.take(tx, fact{run: r, entry: &proto.RunEntry{Fact: &proto.RunEntry_Event{Event: &proto.SeenEvent{Tag: event.Tag, Data: data}}}})
	}
}
