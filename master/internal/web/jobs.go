package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

// An answer is built in the master's memory, so it holds no more than this of nodes' returns.
const largestReturns = 256 << 20

type jobsParams struct {
	Last     count  `arg:"last" default:"50"`
	Before   string `arg:"before"`
	Search   string `arg:"search"`
	Run      string `arg:"run"`
	Node     string `arg:"node"`
	Function string `arg:"function"`
	Operator string `arg:"operator"`
	Failed   bool   `arg:"failed"`
	Running  bool   `arg:"running"`
}

func listJobs(r *request, given jobsParams) (any, error) {
	list, err := calls.JobsList.Ask(r.Context(), r.call, &proto.JobListRequest{
		Limit: uint32(given.Last), Before: given.Before, Search: given.Search, Run: given.Run, Node: given.Node,
		Function: given.Function, Operator: given.Operator, Failed: given.Failed, Running: given.Running,
	})
	return listOf(list.Jobs, document.JobSummary), err
}

type startJobParams struct {
	Target      expression     `arg:"target,required"`
	Function    string         `arg:"function,required"`
	Args        []any          `arg:"args"`
	Kwargs      *value.Dict    `arg:"kwargs" default:"{}"`
	Secrets     []string       `arg:"secrets"`
	Batch       string         `arg:"batch"`
	BatchWait   time.Duration  `arg:"batch_wait"`
	Subset      count          `arg:"subset"`
	MaxFailures string         `arg:"max_failures"`
	Timeout     time.Duration  `arg:"timeout" default:"1h"`
	Stale       bool           `arg:"stale"`
	Confirm     *time.Duration `arg:"confirm"`
}

func startJob(r *request, given startJobParams) (any, error) {
	job, err := r.startJob(given)
	r.status = http.StatusAccepted
	return value.NewDict("job", job), err
}

func (r *request) startJob(given startJobParams) (id string, err error) {
	if given.Timeout < time.Millisecond {
		return "", errors.New(`the timeout must be more than zero, such as "30s"`)
	}
	question := &proto.JobRequest{Target: string(given.Target), Batch: given.Batch, MaxFailures: given.MaxFailures, TimeoutMs: given.Timeout.Milliseconds()}
	if question.Call, err = wire.NewCall(given.Function, given.Args, given.Kwargs); err != nil {
		return "", err
	}
	if question.Call.ConfirmMs, err = confirmMs(given.Confirm); err != nil {
		return "", err
	}
	question.Call.Secrets, question.Stale = given.Secrets, given.Stale
	question.Subset, question.BatchWaitMs = uint32(given.Subset), given.BatchWait.Milliseconds()
	question.IdempotencyKey = r.idempotencyKey(question)
	started, err := calls.JobsStart.Ask(r.Context(), r.call, question)
	return started.Job, err
}

type showJobParams struct {
	Wait   bool   `arg:"wait"`
	Brief  bool   `arg:"brief"`
	Node   string `arg:"node"`
	Groups bool   `arg:"groups"`
}

func showJob(r *request, given showJobParams) (any, error) {
	if given.Wait && given.Node != "" {
		return nil, errors.New("wait is for the whole job, and does not go with node")
	}
	succeeded := 0
	job, nodes, err := r.outcomes(&proto.JobWaitRequest{Job: r.PathValue("id"), Wait: given.Wait, Node: given.Node}, func(outcome *proto.Outcome) (any, bool) {
		if outcome.Status == proto.NodeStatus_NODE_STATUS_OK {
			succeeded++
		}
		if given.Brief {
			return document.BriefOutcome(outcome), true
		}
		return document.Outcome(outcome), true
	})
	if err != nil {
		return nil, err
	}
	shown := document.Job(job, nodes, succeeded)
	if isTest := job.Review != "" && !given.Brief; !isTest && !given.Groups {
		return shown, nil
	}
	return shown, r.addGroups(shown, &proto.JobWaitRequest{Job: job.Id, Node: given.Node})
}

// outcomes returns a job, and by node what show makes of the outcomes that it keeps. Each is held as JSON, which is far smaller than its value.
func (r *request) outcomes(question *proto.JobWaitRequest, show func(*proto.Outcome) (_ any, keep bool)) (*proto.Job, map[string]any, error) {
	nodes, size := map[string]any{}, 0
	job, err := client.FollowJob(r.Context(), r.call, question, func(outcome *proto.Outcome) error {
		shown, keep := show(outcome)
		if !keep {
			return nil
		}
		text, err := value.JSON(shown)
		if nodes[outcome.Node], size = json.RawMessage(text), size+len(text); size > largestReturns {
			return refuse(http.StatusUnprocessableEntity, "the returns take over %d MiB; ask /api/v1/jobs/%s with brief, or for one node", largestReturns>>20, question.Job)
		}
		return err
	})
	return job, nodes, err
}

func killJob(r *request, _ none) (any, error) {
	_, err := calls.JobsKill.Ask(r.Context(), r.call, &proto.Name{Name: r.PathValue("id")})
	return value.NewDict("job", r.PathValue("id")), err
}
