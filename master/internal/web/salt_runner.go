package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

// runner reads the arguments of one of Salt's runners.
type runner func(positional []any, keywords *value.Dict) (func(*request) (any, error), error)

func runners() map[string]runner {
	return map[string]runner{
		"manage.up": taking(presence("up")), "manage.down": taking(presence("down")), "manage.status": taking(presence("")),
		"jobs.lookup_jid": taking(lookUpJob), "jobs.exit_success": taking(jobSuccess), "jobs.list_job": taking(describeJob), "jobs.list_jobs": taking(describeJobs),
		"state.orchestrate": taking(orchestrate), "state.orch": taking(orchestrate),
		// Every job sees the tree as it is on disk.
		"saltutil.sync_all": taking(func(*request, none) (any, error) { return value.NewDict(), nil }),
	}
}

func taking[A any](run func(*request, A) (any, error)) runner {
	return func(positional []any, keywords *value.Dict) (func(*request) (any, error), error) {
		bound, err := bind[A](positional, keywords)
		return func(r *request) (any, error) { return run(r, bound) }, err
	}
}

type runnerParams struct {
	Function   string      `arg:"fun,required"`
	Arg        []any       `arg:"arg|args"`
	Kwarg      *value.Dict `arg:"kwarg" default:"{}"`
	Timeout    any         `arg:"timeout"` // a runner is waited for to its end
	FullReturn bool        `arg:"full_return"`
	Others     *value.Dict `arg:"**kwargs"`
}

func readRunner(command *value.Dict) (action, error) {
	given, err := bind[runnerParams](nil, command)
	if err != nil {
		return nil, err
	}
	read, known := runners()[given.Function]
	if !known {
		return nil, fmt.Errorf("there is no runner %.60q; there are %s", given.Function, strings.Join(slices.Sorted(maps.Keys(runners())), ", "))
	}
	given.Kwarg.Update(given.Others)
	arguments, err := readArguments(given.Arg, given.Kwarg)
	if err != nil {
		return nil, err
	}
	if arguments.Keywords.At("test") == "" {
		return nil, fmt.Errorf(`%s: "test" is empty; give it a value, or leave it out`, given.Function)
	}
	run, err := read(arguments.Positional, arguments.Keywords)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", given.Function, err)
	}
	return func(r *request) ([]any, error) {
		r.secrets = arguments.Secrets
		returned, err := run(r)
		if given.FullReturn {
			result, _ := returned.(*value.Dict)
			returned = value.NewDict("fun", "runner."+given.Function, "user", r.operator.Name, "return", returned, "success", result.At("retcode") != 1)
		}
		return []any{returned}, err
	}, nil
}

type presenceParams struct {
	Target any    `arg:"tgt" default:"*"`
	Type   string `arg:"tgt_type|expr_form" default:"glob"`
}

// presence lists the nodes that are "up" or "down", or both.
func presence(which string) func(*request, presenceParams) (any, error) {
	return func(r *request, given presenceParams) (any, error) {
		matching, err := target.FromSalt(given.Target, given.Type)
		if err != nil {
			return nil, err
		} else if matching == "*" {
			matching = "" // which an empty fleet matches too
		}
		list, err := calls.NodesList.Ask(r.Context(), r.call, &proto.NodesRequest{Target: matching})
		ids := map[bool]*value.List{true: value.NewList(), false: value.NewList()}
		for _, node := range list.Nodes {
			ids[node.Connected].Append(node.Key.Id)
		}
		ids[false].Append(value.ListOf(list.Unknown).Items...)
		if which == "" {
			return value.NewDict("up", ids[true], "down", ids[false]), err
		}
		return ids[which == "up"], err
	}
}

type jidParams struct {
	Job string `arg:"jid,required"`
}

type lookUpParams struct {
	Job     string `arg:"jid,required"`
	Missing bool   `arg:"missing"`
}

// lookUpJob leaves out a silent node, since clients take any entry for an answer.
func lookUpJob(r *request, given lookUpParams) (any, error) {
	_, nodes, err := r.outcomes(&proto.JobWaitRequest{Job: given.Job}, func(outcome *proto.Outcome) (any, bool) {
		if returned, _, answered := saltReturn(outcome); answered {
			return returned, true
		}
		return "Minion did not return", given.Missing
	})
	return value.FromMap(nodes), err
}

func jobSuccess(r *request, given jidParams) (any, error) {
	_, nodes, err := r.outcomes(&proto.JobWaitRequest{Job: given.Job}, func(outcome *proto.Outcome) (any, bool) {
		_, code, _ := saltReturn(outcome)
		return code == 0, true
	})
	return value.FromMap(nodes), err
}

func saltJob(job *proto.Job) *value.Dict {
	arguments := value.NewList()
	if job.Arguments != "" {
		arguments.Append(job.Arguments)
	}
	return value.NewDict("Function", job.Function, "Arguments", arguments, "Target", job.Target, "Target-type", "compound", "User", job.Operator,
		"StartTime", time.UnixMilli(job.CreatedMs).UTC().Format("2006, Jan 02 15:04:05.000000"))
}

func describeJob(r *request, given jidParams) (any, error) {
	job, nodes, err := r.outcomes(&proto.JobWaitRequest{Job: given.Job}, func(outcome *proto.Outcome) (any, bool) {
		returned, code, answered := saltReturn(outcome)
		return value.NewDict("return", returned, "retcode", code, "success", code == 0), answered
	})
	if err != nil {
		return nil, err
	}
	described := saltJob(job)
	described.Update(value.NewDict("jid", job.Id, "Minions", value.ListOf(job.Nodes), "Result", value.FromMap(nodes)))
	return described, nil
}

func describeJobs(r *request, _ none) (any, error) {
	list, err := calls.JobsList.Ask(r.Context(), r.call, &proto.JobListRequest{Limit: math.MaxInt32})
	described := value.NewDict()
	for _, summary := range slices.Backward(list.Jobs) {
		described.Set(summary.Job.Id, saltJob(summary.Job))
	}
	return described, err
}

type orchestrateParams struct {
	Plan      string      `arg:"mods,required"`
	Saltenv   *string     `arg:"saltenv"`
	Pillarenv *string     `arg:"pillarenv"`
	Test      bool        `arg:"test"`
	Exclude   any         `arg:"exclude"`
	Pillar    *value.Dict `arg:"pillar" default:"{}"`
	Cluster   string      `arg:"cluster"`
	Confirm   bool        `arg:"confirm"`
}

// orchestrate runs a plan, and returns its steps as Salt's states.
func orchestrate(r *request, given orchestrateParams) (any, error) {
	if value.Truthy(given.Exclude) {
		return nil, errors.New("state.orchestrate: there is no exclude")
	}
	started, err := r.startRun(startRunParams{Plan: given.Plan, Test: given.Test, Pillar: given.Pillar, Cluster: given.Cluster, Confirm: given.Confirm,
		Env: given.Saltenv, PillarEnv: given.Pillarenv})
	if err != nil {
		return nil, err
	}
	view, err := r.run(started.Run, true)
	if err != nil {
		return nil, fmt.Errorf("run %s has started, but %w", started.Run, err)
	}
	states, code := value.NewDict(), 0
	if view.Summary.Status != proto.RunStatus_RUN_STATUS_SUCCEEDED {
		code = 1
	}
	allDone := true
	for i, step := range view.Steps {
		module, function, _ := strings.Cut(step.Kind, ".")
		changes := value.NewDict()
		if len(step.Nodes) > 0 {
			changes.Set("ret", document.Step(step).At("nodes"))
		}
		done := step.Status == proto.NodeStatus_NODE_STATUS_OK || step.Status == proto.NodeStatus_NODE_STATUS_SKIPPED
		allDone = allDone && done
		states.Set(strings.Join([]string{module, step.Id, step.Id, function}, "_|-"), value.NewDict(
			"__id__", step.Id, "name", step.Id, "result", done, "comment", cmp.Or(step.Comment, step.Status.Word()), "changes", changes, "__run_num__", i))
	}
	// Many clients look only at the results, and a run can be aborted or fail between its steps.
	if code != 0 && allDone {
		states.Set("orch_|-run_|-run_|-end", value.NewDict("__id__", "run", "name", "run", "result", false,
			"comment", "the run did not succeed; see `orchctl runs show "+started.Run+"`", "changes", value.NewDict(), "__run_num__", len(view.Steps)))
	}
	return value.NewDict("data", value.NewDict("master", states), "outputter", "highstate", "retcode", code, "run", started.Run), nil
}
