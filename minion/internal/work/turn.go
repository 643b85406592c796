package work

import (
	"context"
	"fmt"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

// A quick read's result that is no larger is sent without asking for a receipt.
const maxOneWay = 16 << 10

// read does a job that changes nothing. If its result is lost, the master offers it again.
func (w *Worker) read(j *job) {
	defer w.release(j)
	if j.offer.Call.GetUndoable() {
		w.Undo.NoteRead(j.offer.Job)
	}
	result, _ := w.execute(j)
	result = j.seal(result)
	quick := len(result.Return) <= maxOneWay && result.DurationMs < firstBeat.Milliseconds()
	if !quick || w.Uplink.Tell(wire.JobResult, result) != nil {
		w.deliver(result)
	}
}

// takeTurn does a job that changes things: on the master's go-ahead, at most once.
func (w *Worker) takeTurn(stopping context.Context, j *job) {
	if !w.askToStart(stopping, j) {
		w.release(j)
		return
	}
	// A slip of the quotes puts arguments in the function's name, and the log holds none.
	name, _, _ := strings.Cut(j.offer.Call.GetFunction(), " ")
	log := w.Log.With().Str("job", j.offer.Job).Str("function", name).Logger()
	confirms := j.offer.Call.GetConfirmMs() > 0
	j.recorder = w.Undo.Begin(j.offer.Job, name, confirms || j.offer.Call.GetUndoable())
	defer j.recorder.Close()
	if err := w.Journal.Started(j.offer.Job); err != nil {
		go w.deliverJournalled(j, failure(j, fmt.Errorf("the job did not run, because the minion cannot write its journal: %w", err)))
		return
	}
	defer context.AfterFunc(stopping, func() {
		log.Info().Msgf("stopping once this job is done, or in %s", w.StopTimeout)
		time.AfterFunc(w.StopTimeout, j.kill)
	})()
	if confirms {
		w.executeConfirmed(j)
		return
	}
	result, ending := w.executeReviewed(j)
	kept := w.keep(j, result)
	if ending != nil {
		w.announce(j, kept)
		if err := w.begin(j, ending); err != nil {
			w.dropHook(j)
			kept = w.keep(j, spoil(j, result, err))
		} else {
			defer w.awaitEnd(ending)
		}
	}
	log.Info().Str("status", kept.Status.Word()).Int64("ms", kept.DurationMs).Msg("job done")
	go w.deliverJournalled(j, kept)
}

// keep puts a result in the journal, and returns it as it is to be sent.
func (w *Worker) keep(j *job, result *proto.Result) *proto.Result {
	result = j.seal(result)
	if err := w.Journal.Finished(result); err != nil {
		w.Log.Error().Err(err).Str("job", result.Job).Msg("the result is not in the journal")
	}
	return result
}

func (j *job) seal(result *proto.Result) *proto.Result {
	sealed, err := result.Seal(j.offer.Seal)
	if err != nil {
		return failure(j, fmt.Errorf("the function ran, but its return cannot be sealed: %w", err))
	}
	return sealed
}

// announce gives the master a result that is to stand if the job's ending takes the node away for long.
func (w *Worker) announce(j *job, result *proto.Result) {
	result = protobuf.CloneOf(result)
	result.Provisional = true
	ctx, cancel := context.WithTimeout(w.ctx, deliveryWait)
	go func() {
		defer cancel()
		w.reportGrains(ctx, j.lookAge)
		_ = w.Uplink.Call(ctx, wire.JobResult, result, &proto.Empty{}) // the journal has it
	}()
	<-ctx.Done()
}

// askToStart is not cut short by a kill: the master may have given the go-ahead, and then waits for a result.
func (w *Worker) askToStart(stopping context.Context, j *job) bool {
	asking, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(deliveryWait, cancel) })()
	var answer proto.StartResponse
	return w.Uplink.Call(asking, wire.JobStart, &proto.StartRequest{Job: j.offer.Job, Session: w.session, KeepsUndo: true}, &answer) == nil && answer.GoAhead
}

func (w *Worker) deliverJournalled(j *job, result *proto.Result) {
	// Whoever sees the result must also see the grains that the job set.
	w.reportGrains(w.ctx, j.lookAge)
	if j.keptHook {
		w.reportHooks()
	}
	if w.deliver(result) {
		if err := w.Journal.Stored(result.Job); err != nil {
			w.Log.Warn().Err(err).Msg("journal")
		}
	}
	w.release(j)
}

// deliver sends a result until the master has answered, and reports whether it did before the minion stopped.
func (w *Worker) deliver(result *proto.Result) bool {
	err := w.Uplink.Call(w.ctx, wire.JobResult, result, &proto.Empty{})
	if wire.IsRefusal(err) {
		w.Log.Error().Err(err).Str("job", result.Job).Msg("the master refused a result")
		return true
	}
	return err == nil
}
