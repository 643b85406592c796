package triggers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan/trigger"
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/proto"
)

func recordSchedule(tx *store.Tx, state *proto.Schedule) {
	tx.Record(&proto.Record{Kind: &proto.Record_Schedule{Schedule: state}})
}

// planNext sets when an entry starts next.
func planNext(entry *trigger.Schedule, state *proto.Schedule, last, now time.Time) {
	next := entry.Next(last, now)
	state.Timing, state.PlannedMs, state.DueMs, state.Key = entry.Timing, next.UnixMilli(), entry.Due(next).UnixMilli(), rand.Text()
}

// tendSchedules plans the entries that are new, and starts work on those whose time has come.
func (t *Triggers) tendSchedules(ctx context.Context, tx *store.Tx, now time.Time) {
	entries := map[string]*trigger.Schedule{}
	for _, entry := range t.current.Load().Schedules {
		entries[entry.Name] = entry
		if known := t.schedules[entry.Name]; !t.starting[entry.Name] && (known.GetTiming() != entry.Timing || known.DueMs == 0) {
			state := protobuf.CloneOf(cmp.Or(known, &proto.Schedule{Name: entry.Name}))
			planNext(entry, state, time.Time{}, now)
			recordSchedule(tx, state)
		}
	}
	for name, known := range t.schedules {
		var work func(state *proto.Schedule) (event string, data *value.Dict)
		switch entry := entries[name]; {
		case t.starting[name]:
		case known.PauseMs != 0 && now.UnixMilli() >= known.PauseMs:
			work = func(state *proto.Schedule) (string, *value.Dict) { return t.pause(ctx, state) }
		case now.UnixMilli() < known.DueMs:
		case entry != nil:
			work = func(state *proto.Schedule) (string, *value.Dict) { return t.start(ctx, entry, state, now) }
		case known.PauseMs == 0 && len(t.current.Load().unread) == 0:
			// Not before it is due, so that a file that is being rewritten keeps its times.
			recordSchedule(tx, &proto.Schedule{Name: name})
		}
		if work != nil {
			t.starting[name] = true
			state := protobuf.CloneOf(known)
			// The key of what it starts must be on disk first.
			tx.After(func() { go t.finish(ctx, state, work) })
		}
	}
}

// finish does some work on the state of a schedule, and stores that with the event that tells of it.
func (t *Triggers) finish(ctx context.Context, state *proto.Schedule, work func(*proto.Schedule) (string, *value.Dict)) {
	event, data := work(state)
	if ctx.Err() != nil {
		return
	}
	t.Store.Submit(func(tx *store.Tx) {
		delete(t.starting, state.Name)
		recordSchedule(tx, state)
		if event != "" {
			t.Feed.Publish(tx, "orch/schedule/"+state.Name+"/"+event, data)
		}
	})
}

func actorOf(state *proto.Schedule) Actor { return Actor{Name: "schedule " + state.Name} }

func (t *Triggers) start(ctx context.Context, entry *trigger.Schedule, state *proto.Schedule, now time.Time) (event string, data *value.Dict) {
	if entry.HasWindows() && !entry.Closing(now).After(now) {
		state.DueMs = entry.Due(now).UnixMilli()
		return "", nil
	}
	var job, run string
	event, err := "skipped", t.obstacle(ctx, entry, state, now)
	if err == nil {
		event = "failed"
		job, run, err = t.perform(ctx, Actor{actorOf(state).Name, entry.Operator}, entry.Action, state.Key)
	}
	planNext(entry, state, time.UnixMilli(state.PlannedMs), time.Now())
	if state.LastMs, state.Comment = now.UnixMilli(), ""; err != nil {
		state.Comment = event + ": " + firstLine(err)
		if ctx.Err() == nil {
			t.Log.Warn().Str("schedule", state.Name).Msg(state.Comment)
		}
		return event, value.NewDict("error", firstLine(err))
	} else if state.Job, state.Run = job, run; run == "" {
		return "started", value.NewDict("jid", job)
	} else if entry.HasWindows() {
		state.PauseMs = entry.Closing(now).UnixMilli()
	}
	return "started", value.NewDict("run", run)
}

// obstacle says why an entry that is due should sit this time out.
func (t *Triggers) obstacle(ctx context.Context, entry *trigger.Schedule, state *proto.Schedule, now time.Time) error {
	switch {
	case entry.Missed(time.UnixMilli(state.DueMs), now):
		return errors.New("no master was running at its time")
	case t.Jobs.IsOpen(state.Job):
		return fmt.Errorf("its job %s has not ended", state.Job)
	case t.isActive(ctx, state):
		return fmt.Errorf("its run %s has not ended", state.Run)
	}
	return nil
}

func (t *Triggers) isActive(ctx context.Context, state *proto.Schedule) bool {
	if state.Run == "" {
		return false
	}
	runs, _ := calls.RunsList.Ask(ctx, t.as(actorOf(state)), &proto.RunListRequest{}) // it fails only when the master is stopping
	return slices.ContainsFunc(runs.GetRuns(), func(run *proto.RunSummary) bool { return run.Run == state.Run && run.EndedMs == 0 })
}

// pause keeps a run from starting on further nodes once its window has closed.
func (t *Triggers) pause(ctx context.Context, state *proto.Schedule) (event string, data *value.Dict) {
	if state.PauseMs = 0; !t.isActive(ctx, state) {
		return "", nil
	} else if _, err := calls.RunsPause.Ask(ctx, t.as(actorOf(state)), &proto.RunOrder{Run: state.Run, IdempotencyKey: state.Key + " pause"}); err != nil {
		return "", nil // it is ending anyway
	}
	state.Comment = "paused when its window closed; go on with `orchctl runs resume " + state.Run + "`"
	t.Log.Warn().Str("schedule", state.Name).Msg(state.Comment)
	return "paused", value.NewDict("run", state.Run)
}

// List returns the schedules, and what is wrong with any entry.
func (t *Triggers) List(ctx context.Context, _ *proto.Empty) (*proto.ScheduleList, error) {
	// This also fetches the remotes, so it comes first.
	inPillar := t.inPillar(ctx)
	t.Reload()
	list := &proto.ScheduleList{}
	for _, fault := range append(t.faults(ctx), inPillar...) {
		list.Faults = append(list.Faults, firstLine(fault))
	}
	return list, t.Store.Update(func(tx *store.Tx) error {
		if t.lifetime != nil {
			t.tendSchedules(t.lifetime, tx, time.Now())
		}
		for _, entry := range t.current.Load().Schedules {
			if state := protobuf.CloneOf(t.schedules[entry.Name]); state != nil {
				state.Key = ""
				list.Schedules = append(list.Schedules, state)
			}
		}
		return nil
	})
}
