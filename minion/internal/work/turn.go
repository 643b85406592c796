package work

import (
	"context"
	"fmt"
	"time"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// A quick read's result that is no larger is sent without asking for a receipt.
	maxOneWay = 16 << 10
	// After a job that is to end the minion, the next one waits this long for that to happen.
	endingWait = 10 * time.Second
	endingPoll = 50 * time.Millisecond
)

// read does a job that changes nothing. If its result is lost, the master offers it again.
func (w *Worker) read(j *job) {
	defer w.release(j)
	result, _ := w.execute(j)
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
	log := w.Log.With().Str("job", j.offer.Job).Str("function", j.offer.Call.GetFunction()).Logger()
	if err := w.Journal.Started(j.offer.Job); err != nil {
		go w.deliverJournalled(j, failure(j, fmt.Errorf("the job did not run, because the minion cannot write its journal: %w", err)))
		return
	}
	defer context.AfterFunc(stopping, func() {
		log.Info().Msgf("stopping once this job is done, or in %s", w.StopTimeout)
		time.AfterFunc(w.StopTimeout, j.kill)
	})()
	result, afterwards := w.executeOnce(j)
	log.Info().Str("status", result.Status.Word()).Int64("ms", result.DurationMs).Msg("job done")
	if err := w.Journal.Finished(result); err != nil {
		log.Error().Err(err).Msg("the result is not in the journal")
	}
	go w.deliverJournalled(j, result)
	if len(afterwards) > 0 {
		j.awaitDelivery()
		w.endMinion(stopping, afterwards)
	}
}

// askToStart is not cut short by a kill: the master may have given the go-ahead, and then waits for a result.
func (w *Worker) askToStart(stopping context.Context, j *job) bool {
	asking, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(deliveryWait, cancel) })()
	var answer proto.StartResponse
	return w.Uplink.Call(asking, wire.JobStart, &proto.StartRequest{Job: j.offer.Job, Session: w.session}, &answer) == nil && answer.GoAhead
}

// endMinion runs a job's last actions, such as a reboot, and keeps the next job
// from starting into them. The master offers that one again afterwards.
func (w *Worker) endMinion(stopping context.Context, actions []func(context.Context) error) {
	boot := w.lastGrains().At("boot_id")
	failed := make(chan struct{})
	// An action may wait for the minion to exit, so the minion does not wait for it.
	go func() {
		for _, action := range actions {
			if err := action(context.WithoutCancel(w.ctx)); err != nil {
				w.Log.Error().Err(err).Msg("what was to follow the job failed")
				close(failed)
				return
			}
		}
	}()
	for deadline := time.Now().Add(endingWait); time.Now().Before(deadline); {
		select {
		case <-stopping.Done():
			return
		case <-failed:
			return
		case <-time.After(endingPoll):
		}
		if now, _, err := w.gather(0); err == nil && now.At("boot_id") != boot {
			go w.sendGrains(w.ctx)
			return
		}
	}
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
