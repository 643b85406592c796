package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

func undoCall(job string, test bool) (*proto.Call, error) {
	return wire.NewCall(jobs.UndoFunction, []any{job}, document.WithAny(value.NewDict(), "test", test))
}

// among returns those of nodes on which a job ran.
func among(undone jobs.Undoable, nodes []*fleet.Node) []*fleet.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *fleet.Node) bool {
		_, ran := slices.BinarySearch(undone.Nodes, node.ID())
		return !ran
	})
}

func (a *API) jobsUndo(ctx context.Context, c *caller, request *proto.UndoRequest) (*proto.JobRef, error) {
	asJob := &proto.JobRequest{IdempotencyKey: request.IdempotencyKey, Batch: request.Batch, MaxFailures: request.MaxFailures}
	if repeated, err := a.repeatOf(c, asJob); repeated != nil || err != nil {
		return repeated, err
	} else if request.TimeoutMs < 0 {
		return nil, errors.New("--timeout cannot be negative")
	}
	undone, err := a.Jobs.Undoable(request.Job)
	if err != nil {
		return nil, err
	}
	spec := jobs.Spec{
		Target: cmp.Or(request.Target, "the nodes of job "+undone.Job.Id), Timeout: time.Duration(request.TimeoutMs) * time.Millisecond,
		Patience: a.Patience, Operator: c.Name, IdempotencyKey: request.IdempotencyKey,
	}
	if spec.Call, err = undoCall(undone.Job.Id, request.Test); err != nil {
		return nil, err
	} else if err := a.setUndoNodes(ctx, c, &spec, undone, request.Target); err != nil {
		return nil, err
	} else if err := setBatch(&spec, asJob); err != nil {
		return nil, err
	}
	c.entry.Nodes = spec.Nodes
	started := &proto.JobRef{}
	return started, a.Store.Update(func(tx *store.Tx) (err error) {
		if started.Job, err = a.Jobs.Start(tx, spec); err == nil {
			c.entry.Started = started.Job
			c.record(tx)
		}
		return err
	})
}

// setUndoNodes leaves out no node on which the job ran, unless a target does. One that is gone is unreachable.
func (a *API) setUndoNodes(ctx context.Context, c *caller, spec *jobs.Spec, undone jobs.Undoable, target string) error {
	if len(undone.Nodes) == 0 {
		return fmt.Errorf("job %s ran on no node, so there is nothing to undo", undone.Job.Id)
	}
	matched, err := a.resolve(ctx, c, cmp.Or(target, "*"), a.lazyPin(ctx))
	if err != nil {
		return err
	}
	matched = among(undone, matched)
	if spec.Nodes = idsOf(matched); target != "" {
		if len(matched) == 0 {
			return fmt.Errorf("job %s ran on no node that matches %q; `orchctl jobs show %[1]s` lists its nodes", undone.Job.Id, target)
		}
		return a.setAbsent(spec, matched)
	}
	spec.Absent = map[string]string{}
	for _, id := range undone.Nodes {
		if _, found := slices.BinarySearch(spec.Nodes, id); !found {
			spec.Absent[id] = "its key was deleted or rejected"
		}
	}
	spec.Nodes = undone.Nodes
	return nil
}

// allowedUndo lets an operator undo its own job where it could still start that, and any job where it may call state.undo.
func (a *API) allowedUndo(_ context.Context, c *caller, request *proto.UndoRequest, answer func() (*proto.JobRef, error)) (*proto.JobRef, error) {
	if repeated, err := a.repeatOf(c, &proto.JobRequest{IdempotencyKey: request.IdempotencyKey}); repeated != nil || err != nil {
		return repeated, err
	}
	undone, err := a.Jobs.Undoable(request.Job)
	if err != nil {
		return nil, err
	}
	matched, err := selectWithoutPillar(c, a.Fleet.Census(), cmp.Or(request.Target, "*"))
	if err != nil {
		return nil, err
	}
	c.nodes = among(undone, matched)
	c.entry.Nodes = idsOf(c.nodes)
	refusal := c.Job(&proto.Call{Function: jobs.UndoFunction}, c.nodes)
	switch {
	case refusal == nil:
	case !c.ReadsJob(undone.Job):
		return nil, c.Denied("undo job %s, which is not its own", undone.Job.Id)
	case undone.Job.Run != "" || c.Job(undone.Call, c.nodes) != nil:
		return nil, refusal
	}
	return answer()
}
