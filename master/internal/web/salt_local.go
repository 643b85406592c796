package web

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/master/internal/jobs"
	"orch/proto"
)

type localParams struct {
	Target      any           `arg:"tgt,required"`
	Type        string        `arg:"tgt_type|expr_form" default:"glob"`
	Function    string        `arg:"fun,required"`
	Arg         []any         `arg:"arg"`
	Kwarg       *value.Dict   `arg:"kwarg" default:"{}"`
	Batch       string        `arg:"batch"`
	BatchWait   time.Duration `arg:"batch_wait"`
	Subset      count         `arg:"subset|sub"`
	MaxFailures string        `arg:"max_failures"`
	Timeout     time.Duration `arg:"timeout"`
	FullReturn  bool          `arg:"full_return"`
}

func readLocal(client string, command *value.Dict) (action, error) {
	// Clients send these unset.
	for _, key := range []string{"batch_wait", "subset", "sub", "ret", "jid", "raw"} {
		if v := command.At(key); !value.Truthy(v) || v == "0" {
			command.Delete(key)
		}
	}
	// A batch stops at a failure whatever this says, as clients send it as false unasked.
	command.Delete("failhard")
	given, err := bind[localParams](nil, command)
	if err != nil {
		return nil, err
	}
	// Salt's timeout is for a node to answer at all, and it then waits for as long as the job runs.
	job := startJobParams{Function: given.Function, Batch: given.Batch, MaxFailures: given.MaxFailures, Timeout: max(given.Timeout, jobs.DefaultTimeout)}
	job.Subset, job.BatchWait = given.Subset, given.BatchWait
	if client == "local_batch" {
		job.Batch = cmp.Or(job.Batch, "10%")
	} else if client == "local_subset" && job.Subset == 0 {
		return nil, errors.New("local_subset needs a subset of one node or more")
	}
	matching, err := target.FromSalt(given.Target, cmp.Or(given.Type, "glob"))
	if job.Target = expression(matching); err != nil {
		return nil, err
	}
	arguments, err := readArguments(given.Arg, given.Kwarg)
	if err != nil {
		return nil, err
	}
	// Jenkins' plugin sends True and False as text, by which holds, reviews and drift cannot tell a test.
	text, _ := arguments.Keywords.At("test").(string)
	if isTest, err := strconv.ParseBool(text); err == nil && strings.HasPrefix(job.Function, "state.") {
		arguments.Keywords.Set("test", isTest)
	}
	job.Args, job.Kwargs, job.Secrets = arguments.Positional, arguments.Keywords, arguments.Secrets
	return func(r *request) ([]any, error) {
		id, err := r.startJob(job)
		if err != nil {
			return nil, err
		}
		entries, err := r.localEntries(client, id, given)
		if err != nil {
			return nil, fmt.Errorf("job %s has started, but %w", id, err)
		}
		return entries, nil
	}, nil
}

func (r *request) localEntries(client, id string, given localParams) (entries []any, _ error) {
	entry := func(returned any, retcode int) any {
		if given.FullReturn {
			return value.NewDict("ret", returned, "retcode", retcode, "jid", id)
		}
		return returned
	}
	if client == "local_async" {
		progress, err := calls.JobsWait.Ask(r.Context(), r.call, &proto.JobWaitRequest{Job: id})
		return []any{value.NewDict("jid", id, "minions", value.ListOf(progress.Job.GetNodes()))}, err
	}
	var failed, passed []string
	judged := verdict{function: given.Function}
	_, nodes, err := r.outcomes(&proto.JobWaitRequest{Job: id, Wait: true}, func(outcome *proto.Outcome) (any, bool) {
		// A silent node is false, also in a batch, where Salt leaves it out.
		returned, code, answered := saltReturn(outcome)
		if code == 0 {
			passed = append(passed, outcome.Node)
		} else {
			failed = append(failed, outcome.Node)
			judged.addFailure(outcome, returned, answered)
		}
		return entry(returned, code), true
	})
	if !given.FullReturn {
		r.hiddenFailures = append(r.hiddenFailures, judged.hidden(id)...)
	}
	if client != "local_batch" {
		return []any{value.FromMap(nodes)}, err
	}
	// Some clients judge a job by the first entry alone.
	for _, node := range append(failed, passed...) {
		entries = append(entries, value.NewDict(node, nodes[node]))
	}
	return entries, err
}

// saltReturn returns what Salt would have of a node, and whether the function ran to its end there.
func saltReturn(outcome *proto.Outcome) (returned any, retcode int, answered bool) {
	switch {
	case outcome.Late != nil:
		return saltReturn(outcome.Late)
	case outcome.Status == proto.NodeStatus_NODE_STATUS_FAILED:
		retcode = 1
	case outcome.Status != proto.NodeStatus_NODE_STATUS_OK:
		return false, 1, false
	}
	if len(outcome.Return) == 0 && outcome.Comment != "" {
		return outcome.Comment, retcode, true
	}
	return document.Return(outcome), retcode, true
}
