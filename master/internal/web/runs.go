package web

import (
	"net/http"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

type runsParams struct {
	Last count `arg:"last" default:"50"`
}

func listRuns(r *request, given runsParams) (any, error) {
	list, err := calls.RunsList.Ask(r.Context(), r.call, &proto.RunListRequest{Limit: uint32(given.Last)})
	return listOf(list.Runs, document.RunSummary), err
}

type startRunParams struct {
	Plan            string      `arg:"plan,required"`
	Cluster         string      `arg:"cluster"`
	Limit           expression  `arg:"limit"`
	Pillar          *value.Dict `arg:"pillar" default:"{}"`
	Secrets         []string    `arg:"secrets"`
	Test            bool        `arg:"test"`
	SkipUnreachable bool        `arg:"skip_unreachable"`
	Confirm         bool        `arg:"confirm"`
	TrustLedger     bool        `arg:"trust_ledger"`
	Env             *string     `arg:"env"`
	PillarEnv       *string     `arg:"pillar_env"`
	Stale           bool        `arg:"stale"`
}

func startRun(r *request, given startRunParams) (any, error) {
	started, err := r.startRun(given)
	r.status = http.StatusAccepted
	return document.WithAny(document.RunStarted(started.GetRun()), "warnings", value.ListOf(started.GetPreview().GetWarnings())), err
}

func (r *request) startRun(given startRunParams) (_ *proto.RunStartResponse, err error) {
	question := &proto.RunRequest{
		Plan: given.Plan, Cluster: given.Cluster, Limit: string(given.Limit), Secrets: append(given.Secrets, r.secrets...),
		Test: given.Test, SkipUnreachable: given.SkipUnreachable, Confirmed: given.Confirm, TrustLedger: given.TrustLedger, Stale: given.Stale,
	}
	for into, name := range map[*string]*string{&question.Env: given.Env, &question.PillarEnv: given.PillarEnv} {
		if name == nil {
			continue
		} else if err := environment.Check(*name); err != nil {
			return nil, err
		}
		*into = *name
	}
	if question.Pillar, err = wire.Encode(given.Pillar); err != nil {
		return nil, err
	}
	question.IdempotencyKey = r.idempotencyKey(question)
	return calls.RunsStart.Ask(r.Context(), r.call, question)
}

type showRunParams struct {
	Wait bool `arg:"wait"`
}

func showRun(r *request, given showRunParams) (any, error) {
	view, err := r.run(r.PathValue("id"), given.Wait)
	if err != nil {
		return nil, err
	}
	shown := document.Run(view)
	_, groups, err := client.ReviewOfRun(r.Context(), r.call, view)
	if groups != nil {
		shown.Set("groups", groups)
	}
	return shown, err
}

// run returns how a run stands. With wait that is at its end, past any pause or approval.
func (r *request) run(id string, wait bool) (*proto.RunView, error) {
	for cursor := uint32(0); wait; {
		news, err := calls.RunsWait.Ask(r.Context(), r.call, &proto.RunWaitRequest{Run: id, Cursor: cursor, Wait: true, Detail: proto.RunWaitRequest_SUMMARY, NoEvents: true})
		if err != nil {
			return nil, err
		}
		cursor, wait = news.Cursor, !progress.Ended(news.View.Summary)
	}
	news, err := calls.RunsWait.Ask(r.Context(), r.call, &proto.RunWaitRequest{Run: id, NoEvents: true})
	return news.View, err
}

func order(call calls.Order) func(*request, none) (any, error) {
	return func(r *request, _ none) (any, error) { return r.order(call, &proto.RunOrder{}) }
}

type resumeParams struct {
	Skip            []string `arg:"skip"`
	SkipUnreachable bool     `arg:"skip_unreachable"`
	Confirm         bool     `arg:"confirm"`
	Stale           bool     `arg:"stale"`
}

func resumeRun(r *request, given resumeParams) (any, error) {
	return r.order(calls.RunsResume, &proto.RunOrder{Skip: given.Skip, SkipUnreachable: given.SkipUnreachable, Confirmed: given.Confirm, Stale: given.Stale})
}

type approveParams struct {
	Gate string `arg:"gate"`
}

func approveRun(r *request, given approveParams) (any, error) {
	return r.order(calls.RunsApprove, &proto.RunOrder{Gate: given.Gate})
}

type abortParams struct {
	Kill bool `arg:"kill" default:"true"`
}

// abortRun can keep a client that is out of date from giving the second abort, which kills jobs, when it means the first.
func abortRun(r *request, given abortParams) (any, error) {
	if !given.Kill {
		view, err := r.run(r.PathValue("id"), false)
		if err != nil {
			return nil, err
		} else if view.Reason == "aborting" {
			return nil, refuse(http.StatusConflict, "run %s is being aborted already, and waits for its jobs; none was killed", view.Summary.Run)
		}
	}
	return r.order(calls.RunsAbort, &proto.RunOrder{})
}

func (r *request) order(call calls.Order, order *proto.RunOrder) (any, error) {
	order.Run = r.PathValue("id")
	order.IdempotencyKey = r.idempotencyKey(order)
	answer, err := call.Ask(r.Context(), r.call, order)
	if err != nil && statusOf(err) == http.StatusBadRequest {
		// The order was well formed, so it is the run that is in no state to take it.
		return nil, refusal{err, http.StatusConflict}
	}
	return document.RunOrder(order.Run, answer), err
}
