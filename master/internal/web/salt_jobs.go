package web

import (
	"cmp"
	"fmt"
	"net/http"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/proto"
)

// salt-api's /minions and /jobs.

func saltMinions(r *request) (any, error) {
	question := &proto.NodesRequest{AllGrains: true}
	// No target matches an empty fleet too.
	if id := cmp.Or(r.PathValue("id"), "*"); id != "*" {
		var err error
		if question.Target, err = target.FromSalt(id, "glob"); err != nil {
			return nil, err
		}
	}
	list, err := calls.NodesList.Ask(r.Context(), r.call, question)
	nodes := value.NewDict()
	for _, node := range list.Nodes {
		if node.Connected {
			nodes.Set(node.Key.Id, wire.Decode(node.Grains))
		} else {
			nodes.Set(node.Key.Id, false)
		}
	}
	return value.NewDict("return", value.NewList(nodes)), err
}

func saltStartJobs(r *request) (any, error) {
	commands, err := r.commands()
	if err != nil {
		return nil, err
	}
	for _, command := range commands {
		if client := command.At("client"); client != nil && client != "local" && client != "local_async" {
			return nil, fmt.Errorf("/minions starts jobs as local_async does; send the client %.60s to /", value.Repr(client))
		}
		command.Set("client", "local_async")
	}
	started, err := r.execute(commands, signedInAlready)
	if err != nil {
		return nil, err
	}
	links := value.NewList()
	for _, job := range started.Items {
		links.Append(value.NewDict("href", "/jobs/"+value.Str(job.(*value.Dict).At("jid"))))
	}
	r.status = http.StatusAccepted
	return value.NewDict("return", started, "_links", value.NewDict("jobs", links)), nil
}

func saltJobs(r *request) (any, error) {
	jobs, err := describeJobs(r, none{})
	return value.NewDict("return", value.NewList(jobs)), err
}

// showSaltJob gives no Result until the job is over, and then one for every node. Jenkins' plugin polls
// until each has one, and does not judge them at all if it has once seen only some.
func showSaltJob(r *request) (any, error) {
	over := true
	job, results, err := r.outcomes(&proto.JobWaitRequest{Job: r.PathValue("id")}, func(outcome *proto.Outcome) (any, bool) {
		over = over && outcome.Status.Final()
		returned, code, answered := saltReturn(outcome)
		if !answered {
			returned = fmt.Sprintf("Minion did not return. [%s: %s]", outcome.Status.Word(), outcome.Comment)
		}
		return value.NewDict("return", returned, "retcode", code, "success", code == 0), true
	})
	if err != nil {
		return nil, err
	} else if !over {
		clear(results)
	}
	info := saltJob(job)
	info.Update(value.NewDict("jid", job.Id, "Minions", value.ListOf(job.Nodes), "Result", value.FromMap(results)))
	returns, err := lookUpJob(r, lookUpParams{Job: job.Id})
	return value.NewDict("info", value.NewList(info), "return", value.NewList(returns)), err
}
