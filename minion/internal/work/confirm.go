package work

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/value"
	"orch/minion/internal/undo"
	"orch/proto"
)

// How often a job with a timer looks whether it has cut the node off.
const linkPoll = 250 * time.Millisecond

// executeConfirmed does a job that the node takes back unless it can then reach the master.
// The master hears nothing of its result until that is settled.
func (w *Worker) executeConfirmed(j *job) {
	timer := undo.Timer{Job: j.offer.Job, Window: time.Duration(j.offer.Call.ConfirmMs) * time.Millisecond}
	if err := w.Undo.Arm(timer); err != nil {
		w.conclude(j, failure(j, fmt.Errorf("the job did not run, because the minion cannot keep the timer of confirm: %w", err)))
		return
	}
	wasCutOff := w.killIfCutOff(j, timer.Window)
	result, ending := w.executeReviewed(j)
	timer.Deadline, timer.Expired = time.Now().Add(timer.Window), wasCutOff()
	if ending == nil && j.recorder.Unchanged() {
		w.conclude(j, result)
		return
	}
	w.rearm(timer)
	w.keep(j, result)
	if ending != nil {
		if err := w.begin(j, ending); err != nil {
			result = spoil(j, result, err)
			w.keep(j, result)
		} else {
			w.awaitEnd(ending)
		}
	}
	w.confirm(j, timer, result)
}

// killIfCutOff ends a job that has no master for that long, since it may wait for a file for ever.
func (w *Worker) killIfCutOff(j *job, window time.Duration) (stop func() (killed bool)) {
	watching, cancel := context.WithCancel(j.ctx)
	var killed atomic.Bool
	go func() {
		for idle.Pause(watching, linkPoll) {
			waiting, release := context.WithTimeout(watching, window)
			online := w.Uplink.AwaitOnline(waiting)
			if release(); !online && watching.Err() == nil {
				killed.Store(true)
				j.kill()
			}
		}
	}()
	return func() bool {
		cancel()
		return killed.Load()
	}
}

func (w *Worker) rearm(timer undo.Timer) {
	if err := w.Undo.Arm(timer); err != nil {
		w.Log.Error().Err(err).Str("job", timer.Job).Msg("the timer of confirm would start again with the minion")
	}
}

// confirm waits for a new connection, and without one undoes the job. A minion that stops leaves both to its next start.
func (w *Worker) confirm(j *job, timer undo.Timer, result *proto.Result) {
	// A clock that has been set back gives no more time.
	if left := min(time.Until(timer.Deadline), timer.Window); !timer.Expired && left > 0 {
		waiting, cancel := context.WithTimeout(w.stopping, left)
		defer cancel()
		if waiting.Err() == nil && w.Uplink.Redial(waiting) {
			w.Log.Info().Str("job", timer.Job).Msg("job confirmed")
			w.conclude(j, result)
			return
		} else if w.stopping.Err() != nil {
			return
		}
	}
	timer.Expired = true
	w.rearm(timer)
	w.Log.Warn().Str("job", timer.Job).Msgf("no new connection to the master within %s; undoing the job", timer.Window)
	host := &node{worker: w, offer: j.offer}
	returned := w.run(w.ctx, w.ownEnv(j, host), undo.Function, []any{timer.Job}, nil)
	// A dial that began while the node was cut off may wait long for its answer.
	over, cancel := context.WithCancel(w.ctx)
	cancel()
	w.Uplink.Redial(over)
	w.conclude(j, spoil(j, result, unconfirmed(timer.Window, returned.Value, returned.OK)))
	if ending := host.ending(); ending != nil {
		if err := ending.run(w.ctx); err != nil {
			w.Log.Error().Err(err).Str("job", timer.Job).Msg("the undo's last action failed")
		}
	}
}

// conclude ends a job's timer, and delivers its result.
func (w *Worker) conclude(j *job, result *proto.Result) {
	kept := w.keep(j, result)
	if err := w.Undo.Disarm(); err != nil {
		w.Log.Error().Err(err).Str("job", result.Job).Msg("the timer of confirm was not removed")
	}
	w.Log.Info().Str("job", result.Job).Str("status", kept.Status.Word()).Int64("ms", kept.DurationMs).Msg("job done")
	go w.deliverJournalled(j, kept)
}

// ownEnv is for what the minion does by itself, with no master.
func (w *Worker) ownEnv(j *job, host *node) *function.Env {
	grains, _, _ := w.gather(0) // The last that could be read will do.
	env := &function.Env{ID: w.ID, Job: j.offer.Job, Grains: host.forJob(grains), Secrets: &j.secrets, Reported: &reported.Set{}, Log: w.Log, Node: host}
	w.Runner.Prepare(env)
	return env
}

// unconfirmed says why a job was undone, and what came of that.
func unconfirmed(window time.Duration, undone any, whole bool) error {
	message := fmt.Sprintf("not confirmed: the node did not reach the master within %s, so the job was undone", window)
	if !whole {
		message += ", but not all of it"
	}
	states, isReport := undone.(*value.Dict)
	if !isReport {
		return errors.New(message + "\n" + value.Str(undone))
	}
	for _, v := range states.All() {
		state := v.(*value.Dict)
		done, _ := value.Items(state.At("changes").(*value.Dict).At("undo"))
		if state.At("result") == false {
			done = append(done, state.At("comment"))
		}
		for _, what := range done {
			message += fmt.Sprintf("\n%s: %s", value.Str(state.At("__id__")), value.Str(what))
		}
	}
	return errors.New(message)
}

// takeUp holds the results that a minion which starts still owes. It returns what must be done before any other job.
func (w *Worker) takeUp(owed []*proto.Result) (first []func()) {
	if len(owed) == 0 {
		return nil
	}
	timer, err := w.Undo.Armed()
	if err != nil {
		w.Log.Error().Err(err).Msg("a job that waited to be confirmed will not be undone")
	}
	var confirm []func()
	// A timer counts only for a result that is owed. Any other is left over from a job that was settled.
	for _, result := range owed {
		j := w.hold(&proto.Offer{Job: result.Job})
		if result.Status == proto.NodeStatus_NODE_STATUS_INTERRUPTED {
			first = append(first, func() { w.settle(j) })
		}
		if timer == nil || timer.Job != result.Job {
			// Only then, since the journal forgets a job that is delivered, and another crash would leave it unsettled.
			first = append(first, func() { go w.deliverJournalled(j, result) })
			continue
		}
		if timer.Deadline.IsZero() {
			timer.Deadline = time.Now().Add(timer.Window)
			w.rearm(*timer)
		}
		confirm = append(confirm, func() { w.confirm(j, *timer, result) })
	}
	return append(first, confirm...)
}

func (w *Worker) settle(j *job) {
	if err := w.Undo.Settle(w.ctx, w.ownEnv(j, &node{worker: w, offer: j.offer}), j.offer.Job); err != nil {
		w.Log.Error().Err(err).Str("job", j.offer.Job).Msg("the state that the job was interrupted in cannot be undone")
	}
}
