package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

var errAborted = errors.New("the run was aborted")

// Env returns what a step would be given in a cluster, for use outside a run. With
// one cluster, it need not be named.
func (d *Driver) Env(ctx context.Context, cluster string) (*step.Env, error) {
	cluster, err := d.onlyCluster(cluster)
	if err != nil {
		return nil, err
	}
	d.awaitMinions(ctx)
	s, err := d.survey(ctx, cluster, nil, nil)
	if err != nil {
		return nil, err
	}
	return d.stepEnv(s.setting, minions{cluster: cluster}), nil
}

// stepEnv returns the part of a step's environment that needs no run.
func (d *Driver) stepEnv(s *setting, nodes minions) *step.Env {
	nodes.driver, nodes.snapshot = d, s.snapshot.ID
	shared, _ := d.shared.LoadOrStore(nodes.cluster, &step.Shared{Minions: minions{driver: d, cluster: nodes.cluster}})
	return &step.Env{
		Cluster: nodes.cluster, Minions: nodes, Pillar: s.pillar, Tree: s.snapshot.States, Templates: s.env, Lifetime: d.lifetime,
		Fleet: wholeFleet{nodes, s.secrets}, Shared: shared.(*step.Shared),
		Window: func() orchestrate.Window { return orchestrate.Window{} }, DeleteKey: d.deleteKey, PillarOf: s.pillarOf,
	}
}

func (s *setting) pillarOf(ctx context.Context, node orchestrate.Node) (*value.Dict, []string, error) {
	rendered := s.library.Render(ctx, s.snapshot, node.ID, node.Grains)
	return value.DeepCopy(rendered.Data), rendered.Secrets, rendered.Err
}

// operate does a step from the master, once the ask is on disk. One that the master's
// own end cuts short is left to its next start.
func (d *Driver) operate(tx *store.Tx, r *run, id string, operation *orchestrate.Operation) {
	if d.refuseOperation(tx, r, id, operation) {
		return
	}
	if node := operation.Node; operation.Changes && node != "" {
		if r.outsideReview(node) {
			d.answerResult(tx, r, id, node, proto.NodeStatus_NODE_STATUS_FAILED, nil, notReviewed)
			return
		} else if holder := d.locks[node]; holder == nil {
			tx.Record(wrap(&proto.RunRecord{Run: r.id, Locks: []string{node}}))
		} else if holder != r {
			d.answerResult(tx, r, id, node, proto.NodeStatus_NODE_STATUS_FAILED, nil, "it is being changed by run "+holder.id)
			return
		}
	}
	ctx, cancel := context.WithCancelCause(d.lifetime)
	if d.operations[id] = cancel; operation.Cancelled {
		cancel(errAborted)
	}
	envOf := d.envOf(tx, r, id, operation.Node)
	work := func() {
		defer cancel(nil)
		d.awaitMinions(ctx)
		result, err := d.perform(ctx, envOf, operation)
		if d.lifetime.Err() == nil {
			d.Store.Submit(func(tx *store.Tx) { d.operated(tx, r, id, result, err, context.Cause(ctx)) })
		}
	}
	tx.After(func() { go work() })
}

// envOf returns what gives an operation's environment without the lock.
func (d *Driver) envOf(tx *store.Tx, r *run, id, node string) func() (*step.Env, error) {
	settingOf, machine := d.settingOf(tx, r), r.machine
	nodes := minions{cluster: r.summary.Cluster, run: r.id, operator: r.summary.Operator}
	started, skipped := machine.Started(), machine.View(proto.RunWaitRequest_SUMMARY).Skipped
	return func() (*step.Env, error) {
		s, err := settingOf()
		if err != nil {
			return nil, err
		}
		env := d.stepEnv(s, nodes)
		env.Run, env.Skipped, env.Node, env.Test = started, skipped, node, started.Request.Test
		env.Window = func() (window orchestrate.Window) {
			d.Store.View(func(*store.Tx) { window = machine.Window(id) })
			return window
		}
		env.Progress = func(line string) {
			entry := &proto.RunEntry{Fact: &proto.RunEntry_Progress{Progress: strings.ToValidUTF8(line, "?")}}
			d.Store.Submit(func(tx *store.Tx) { d.answer(tx, r, id, entry) })
		}
		return env, nil
	}
}

func (d *Driver) perform(ctx context.Context, envOf func() (*step.Env, error), operation *orchestrate.Operation) (step.Result, error) {
	env, err := envOf()
	if err != nil {
		return step.Result{}, err
	}
	if err := d.lookBefore(ctx, env, operation); err != nil {
		return step.Result{}, err
	}
	env.Confirms = operation.Confirms
	conduct := operation.Spec.Conduct()
	if conduct.KeepsTime {
		return d.do(ctx, env, operation)
	}
	ctx, cancel := context.WithTimeout(ctx, conduct.Deadline())
	defer cancel()
	result, err := d.do(ctx, env, operation)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s: %w", conduct.Deadline(), err)
	}
	return result, err
}

// do calls a step's function. A panic there fails that step alone.
func (d *Driver) do(ctx context.Context, env *step.Env, operation *orchestrate.Operation) (_ step.Result, err error) {
	defer d.survive(env.Run.Run, operation.Kind, func(crash error) { err = crash })
	if _, deletes := operation.Spec.(*plan.DeleteKey); deletes {
		return deleteKey(env)
	}
	return operation.Spec.(step.Operation).Do(ctx, env)
}

func (d *Driver) operated(tx *store.Tx, r *run, id string, result step.Result, err, calledOff error) {
	if delete(d.operations, id); !r.isActive() {
		return
	}
	status, comment := proto.NodeStatus_NODE_STATUS_OK, result.Comment
	if held, isHeld := errors.AsType[*fleet.HeldError](calledOff); err != nil && isHeld {
		status, comment = proto.NodeStatus_NODE_STATUS_HELD, fmt.Sprintf("%s\nThe step was called off: %v", held.Hold.Words(), err)
	} else if err != nil && calledOff != nil {
		status, comment = proto.NodeStatus_NODE_STATUS_INTERRUPTED, fmt.Sprintf("%v: %v", errAborted, err)
	} else if err != nil {
		status, comment = proto.NodeStatus_NODE_STATUS_FAILED, err.Error()
	}
	digest := r.machine.Digest(id, "", status, result.Return, comment)
	for _, change := range result.Changes {
		digest.Changes = append(digest.Changes, strings.ToValidUTF8(change, "?"))
	}
	d.answer(tx, r, id, &proto.RunEntry{Fact: &proto.RunEntry_Result{Result: digest}})
}

// kill ends a job, or an operation.
func (d *Driver) kill(tx *store.Tx, id string) {
	if cancel := d.operations[id]; cancel != nil {
		tx.After(func() { cancel(errAborted) })
	} else if err := d.Jobs.Kill(tx, id); err != nil {
		d.Log.Warn().Err(err).Str("job", id).Msg("a job cannot be killed")
	}
}
