package web

import (
	"errors"
	"net/http"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/proto"
)

type undoParams struct {
	Target      *expression   `arg:"target"`
	Test        bool          `arg:"test"`
	Batch       string        `arg:"batch"`
	MaxFailures string        `arg:"max_failures"`
	Timeout     time.Duration `arg:"timeout" default:"1h"`
}

func undoJob(r *request, given undoParams) (any, error) {
	if given.Timeout < time.Millisecond {
		return nil, errors.New(`the timeout must be more than zero, such as "30s"`)
	}
	question := &proto.UndoRequest{
		Job: r.PathValue("id"), Test: given.Test, Batch: given.Batch, MaxFailures: given.MaxFailures, TimeoutMs: given.Timeout.Milliseconds(),
	}
	if given.Target != nil {
		if question.Target = string(*given.Target); question.Target == "" {
			return nil, errors.New(`"target" is empty; leave it out for every node of the job`)
		}
	}
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.JobsUndo.Ask(r.Context(), r.call, question)
	r.status = http.StatusAccepted
	return value.NewDict("job", started.GetJob()), err
}

// confirmMs refuses a timer that is given, and would be none.
func confirmMs(window *time.Duration) (int64, error) {
	if window == nil {
		return 0, nil
	} else if *window < time.Millisecond {
		return 0, errors.New(`confirm must be more than zero, such as "60s"; leave it out for no timer`)
	}
	return window.Milliseconds(), nil
}
