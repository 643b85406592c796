package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

func (a *API) serveJobs() []operation {
	return []operation{
		serveRuled(calls.JobsStart, a.allowedJob, a.jobsStartOrApply),
		serveRuled(calls.JobsWait, a.ownReturns, anonymous(a.Jobs.Progress)),
		serveRuled(calls.JobsList, ownArguments, a.jobsList),
		serveRuled(calls.JobsKill, a.ownJob, a.jobsKill),
		serveRuled(calls.JobsUndo, a.allowedUndo, a.jobsUndo),
		serve(calls.TreeProgress, anonymous(a.Content.Progress)),
	}
}

// repeatOf returns the job that a request has started already, or nil. A repeat must find it even if the target has since stopped matching.
func (a *API) repeatOf(c *caller, request *proto.JobRequest) (*proto.JobRef, error) {
	id, err := a.Jobs.StartedBy(c.Name, request.IdempotencyKey)
	if id == "" {
		return nil, err
	}
	return &proto.JobRef{Job: id}, err
}

func (a *API) jobsStart(ctx context.Context, c *caller, request *proto.JobRequest) (*proto.JobRef, error) {
	if repeated, err := a.repeatOf(c, request); repeated != nil || err != nil {
		return repeated, err
	}
	if request.TimeoutMs < 0 {
		return nil, errors.New("--timeout cannot be negative")
	} else if err := refuseBlanks(request.Call); err != nil {
		return nil, err
	}
	// As with the rest of the tree, the next job sees an edit.
	a.Triggers.Reload()
	pin, err := a.pinFor(ctx, c, request)
	if err != nil {
		return nil, err
	}
	nodes, err := a.resolve(ctx, c, request.Target, pin)
	if err != nil {
		return nil, err
	}
	nodes = subsetOf(nodes, int(request.Subset))
	spec := jobs.Spec{
		Call: request.Call, Target: request.Target, Timeout: time.Duration(request.TimeoutMs) * time.Millisecond, Patience: a.Patience,
		Operator: c.Name, IdempotencyKey: request.IdempotencyKey, Nodes: idsOf(nodes),
	}
	c.entry.Nodes = spec.Nodes
	if err := setBatch(&spec, request); err != nil {
		return nil, err
	} else if err := a.setAbsent(&spec, nodes); err != nil {
		return nil, err
	}
	if jobs.NeedsSnapshot(request.Call.GetFunction()) {
		if err := setTrees(&spec, request, nodes, pin); err != nil {
			return nil, err
		}
	}
	started := &proto.JobRef{}
	return started, a.Store.Update(func(tx *store.Tx) (err error) {
		if err := a.markReview(ctx, tx, c, &spec); err != nil {
			return err
		}
		if started.Job, err = a.Jobs.Start(tx, spec); err == nil {
			c.entry.Started = started.Job
			c.record(tx)
		}
		return err
	})
}

// refuseBlanks refuses what a variable that is not set turns into, where that would apply more than was asked for.
func refuseBlanks(call *proto.Call) error {
	function := call.GetFunction()
	if !strings.HasPrefix(function, "state.") {
		return nil
	}
	positional, keywords := wire.Arguments(call)
	if keywords.At("test") == "" {
		return errors.New(`"test" is empty; give it a value, or leave it out`)
	}
	mods := append(positional, keywords.At("mods"))[0]
	names, isList := value.Items(mods)
	if !isList {
		names = []any{mods}
	}
	named := slices.ContainsFunc(names, func(name any) bool { return strings.Trim(value.Str(name), ", \t\r\n") != "" })
	if !named && (function == "state.apply" || function == "state.test") {
		return errors.New("the list of states is empty; leave it out to apply the highstate")
	}
	return nil
}

func setBatch(spec *jobs.Spec, request *proto.JobRequest) error {
	switch {
	case request.Batch == "" && request.MaxFailures != "":
		return errors.New("--max-failures needs --batch, since otherwise every node starts at once")
	case request.Batch == "" && request.BatchWaitMs != 0:
		return errors.New("--batch-wait needs --batch, since otherwise every node starts at once")
	case request.BatchWaitMs < 0:
		return errors.New("--batch-wait cannot be negative")
	case request.Batch == "":
		return nil
	}
	spec.BatchWait = time.Duration(request.BatchWaitMs) * time.Millisecond
	var window plan.Batch
	var failures plan.Amount
	if err := window.UnmarshalArg(request.Batch); err != nil {
		return fmt.Errorf("--batch: %w", err)
	} else if err := failures.UnmarshalArg(cmp.Or(request.MaxFailures, "0")); err != nil {
		return fmt.Errorf("--max-failures: %w", err)
	}
	spec.Batch, spec.MaxFailures = window.Of(len(spec.Nodes)), failures.Of(len(spec.Nodes))
	return nil
}

// setAbsent gives a status to what a target names or matches, and that cannot be given the job. To leave it out would read as success.
func (a *API) setAbsent(spec *jobs.Spec, matched []*fleet.Node) error {
	expr, err := target.Parse(spec.Target, a.Fleet.Groups())
	if err != nil {
		return err
	}
	spec.Absent = map[string]string{}
	for _, node := range matched {
		if node.Guessed(expr) {
			spec.Absent[node.ID()] = "it has never reported its grains, so it is not known whether the target spares it"
		}
	}
	for _, id := range a.unknownIDs(expr) {
		if err := target.ValidateID(id); err != nil {
			return fmt.Errorf("a list after L@ takes IDs, and %w", err)
		}
		spec.Absent[id] = "no node has this ID"
		// One that was deleted just now is there already.
		if _, found := slices.BinarySearch(spec.Nodes[:len(matched)], id); !found {
			spec.Nodes = append(spec.Nodes, id)
		}
	}
	return nil
}

func (a *API) jobsList(_ context.Context, c *caller, request *proto.JobListRequest) (*proto.JobList, error) {
	if c.Admin {
		return a.Jobs.List(request)
	}
	return a.Jobs.ListFor(request, c.ReadsJob)
}

func (a *API) jobsKill(_ context.Context, _ *caller, job *proto.Name) (*proto.Empty, error) {
	return empty(a.Store.Update(func(tx *store.Tx) error { return a.Jobs.Kill(tx, job.Name) }))
}

func (a *API) allowedJob(_ context.Context, c *caller, request *proto.JobRequest, answer func() (*proto.JobRef, error)) (_ *proto.JobRef, err error) {
	if repeated, err := a.repeatOf(c, request); repeated != nil || err != nil {
		return repeated, err
	}
	if request.Reviewed != "" {
		return answer() // which asks the rules once it has the review
	}
	if c.nodes, err = selectWithoutPillar(c, a.Fleet.Census(), request.Target); err != nil {
		return nil, err
	}
	c.entry.Nodes = idsOf(c.nodes)
	if err := c.Job(request.Call, c.nodes); err != nil {
		return nil, err
	} else if len(c.nodes) == 0 {
		return nil, errNoMatch(request.Target)
	}
	return answer()
}

func (a *API) ownReturns(_ context.Context, c *caller, request *proto.JobWaitRequest, answer func() (*proto.JobProgress, error)) (*proto.JobProgress, error) {
	job, err := a.Jobs.Find(request.Job)
	if err != nil {
		return nil, err
	}
	progress, err := answer()
	switch {
	case err != nil:
		return nil, err
	case !c.ReadsJob(job):
		return access.BareProgress(progress), nil
	case job.Run != "":
		// A plan's author may take it past its operator's nodes.
		var plan string
		a.Store.View(func(tx *store.Tx) { plan = a.Runs.PlanOf(tx, job.Run) })
		access.BareOutside(progress, c.CoveredInRun(plan, a.Fleet.Census().Nodes))
	}
	return progress, nil
}

func ownArguments(_ context.Context, c *caller, _ *proto.JobListRequest, answer func() (*proto.JobList, error)) (*proto.JobList, error) {
	list, err := answer()
	for _, summary := range list.GetJobs() {
		if !c.ReadsJob(summary.Job) {
			summary.Job = access.BareJob(summary.Job)
		}
	}
	return list, err
}

func (a *API) ownJob(_ context.Context, c *caller, id *proto.Name, answer func() (*proto.Empty, error)) (*proto.Empty, error) {
	job, err := a.Jobs.Find(id.Name)
	if err != nil {
		return nil, err
	} else if !c.ReadsJob(job) {
		return nil, c.Denied("kill job %s, which is not its own", job.Id)
	}
	return answer()
}
