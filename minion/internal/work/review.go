package work

import (
	"fmt"
	"strings"

	"orch/internal/review"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/minion/internal/engine"
	"orch/proto"
)

// noteReviewed gives a job that applies a review the name of its real function.
func (j *job) noteReviewed() {
	if call := j.offer.Call; call != nil && len(j.offer.ReviewKey) > 0 {
		call.Function, j.reviewed = strings.CutPrefix(call.Function, proto.ReviewedPrefix)
	}
}

// executeReviewed is executeOnce, for a job that may be the test of a review or apply one.
func (w *Worker) executeReviewed(j *job) (*proto.Result, *ending) {
	if len(j.offer.ReviewKey) == 0 {
		return w.executeOnce(j)
	}
	if !j.reviewed {
		result, _ := w.predict(j)
		return result, nil
	}
	differences, err := w.lookAgain(j)
	if err != nil {
		differences = []string{"the review cannot be checked: " + err.Error()}
	}
	if len(differences) == 0 {
		return w.executeOnce(j)
	}
	said := value.NewList(review.Differs)
	said.Append(value.ListOf(differences).Items...)
	result := newResult(j, said, false)
	if j.ctx.Err() != nil {
		result.Status = proto.NodeStatus_NODE_STATUS_INTERRUPTED
	}
	return result, nil
}

func (w *Worker) predict(j *job) (result *proto.Result, noted *engine.Review) {
	j.ctx, noted = engine.Predicting(j.ctx, j.offer.ReviewKey)
	result, _ = w.execute(j)
	result.Prediction = noted.Prediction(&j.secrets)
	return result, noted
}

// lookAgain repeats the review's tests, and returns what differs. If nothing does, j may go on.
func (w *Worker) lookAgain(j *job) ([]string, error) {
	var expected proto.Expectation
	if err := w.Uplink.Call(j.ctx, wire.Expect, &proto.ExpectationRequest{Job: j.offer.Job}, &expected); err != nil {
		return nil, err
	}
	// A look that an earlier job took may be older than a change to the node.
	if _, _, err := w.gather(0); err != nil {
		return nil, err
	}
	shown := &proto.Prediction{}
	for _, test := range expected.Tests {
		if differences, err := w.repeat(j, test); err != nil || len(differences) > 0 {
			return differences, err
		}
		shown.Changes = append(shown.Changes, test.Prediction.GetChanges()...)
	}
	if !expected.InRun {
		j.ctx = engine.HeldTo(j.ctx, j.offer.ReviewKey, shown)
	} else if len(expected.Tests) > 0 {
		return nil, w.Uplink.Call(j.ctx, wire.Expect, &proto.ExpectationRequest{Job: j.offer.Job, Met: true}, &proto.Expectation{})
	}
	return nil, nil
}

func (w *Worker) repeat(j *job, test *proto.Expectation_Test) ([]string, error) {
	again := &job{offer: &proto.Offer{}, ctx: j.ctx}
	if err := w.Uplink.Call(j.ctx, wire.JobOffer, &proto.JobRef{Job: test.Job}, again.offer); err != nil {
		return nil, err
	}
	w.mu.Lock()
	j.running = true
	w.mu.Unlock()
	result, noted := w.predict(again)
	if result.Status == proto.NodeStatus_NODE_STATUS_OK {
		return noted.Beyond(test.Prediction, &again.secrets), nil
	}
	returned, err := wire.Unmarshal(result.Return)
	var text strings.Builder
	display.Value(&text, returned, display.Options{})
	return []string{fmt.Sprintf("the test now fails:\n%s", strings.TrimSpace(text.String()))}, err
}
