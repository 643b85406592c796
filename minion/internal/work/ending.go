package work

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/proto"
)

const (
	// After a job that is to end the minion, the next one waits this long for that to happen.
	endingWait = 10 * time.Second
	endingPoll = 50 * time.Millisecond
)

var errKilled = errors.New("the job was killed")

// ending is what a job leaves until its result is safe, because it ends the minion: a reboot, or a restart of its service.
type ending struct {
	actions []func(context.Context) error
	bootID  any // from before the actions
}

func (e *ending) run(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = crashed(cause)
		}
	}()
	for _, action := range e.actions {
		if err := action(ctx); err != nil {
			return err
		}
	}
	return nil
}

func crashed(cause any) error {
	return fmt.Errorf("the job crashed, which is a fault in orch: %v\n%s", cause, debug.Stack())
}

// begin runs an ending, and returns its error. An action may wait for the minion to exit, so a minion that stops leaves it running.
func (w *Worker) begin(j *job, e *ending) error {
	if j.ctx.Err() != nil {
		return errKilled
	}
	stopped := w.stopping
	if stopped.Err() != nil {
		// That is not the ending's doing, so it still gets a moment in which to fail.
		moment, release := context.WithTimeout(w.ctx, deliveryWait)
		defer release()
		stopped = moment
	}
	acting, cancel := context.WithCancel(context.WithoutCancel(j.ctx))
	ended := make(chan error, 1)
	go func() {
		defer cancel()
		ended <- e.run(acting)
	}()
	select {
	case err := <-ended:
		return err
	case <-stopped.Done():
		return nil
	case <-j.ctx.Done():
		cancel()
		return errKilled
	}
}

// spoil returns a job's result, now that its ending has failed. A report of states keeps them all, and gains one.
func spoil(j *job, result *proto.Result, cause error) *proto.Result {
	message := j.secrets.Mask(cause.Error())
	var returned any = message
	before, _ := wire.Unmarshal(result.Return) // it was encoded here
	if display.IsStateRun(before) {
		states := before.(*value.Dict)
		states.Set("minion_|-after the job_|-after the job_|-end", value.NewDict(
			"name", "after the job", "result", false, "changes", value.NewDict(), "comment", message,
			"__id__", "after the job", "__run_num__", states.Len(),
		))
		returned = states
	}
	spoilt := newResult(j, returned, false)
	spoilt.DurationMs = result.DurationMs
	if errors.Is(cause, errKilled) {
		spoilt.Status = proto.NodeStatus_NODE_STATUS_INTERRUPTED
	}
	return spoilt
}

// awaitEnd keeps the next job from starting into a reboot. The master offers that one again afterwards.
func (w *Worker) awaitEnd(e *ending) {
	for deadline := time.Now().Add(endingWait); time.Now().Before(deadline); {
		select {
		case <-w.stopping.Done():
			return
		case <-time.After(endingPoll):
		}
		if now, _, err := w.gather(0); err == nil && now.At("boot_id") != e.bootID {
			go w.sendGrains(w.ctx)
			return
		}
	}
}
