package runs

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/jobs"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// lookBefore has a node look again before a step on the master takes it out of service. It does so before any job that may change it.
func (d *Driver) lookBefore(ctx context.Context, env *step.Env, operation *orchestrate.Operation) error {
	review := env.Run.Request.Reviewed
	if review == "" || !operation.Spec.Conduct().TakesOut || operation.Confirms || operation.Cancelled {
		return nil
	}
	nothing, err := wire.NewCall("state.single", []any{"test.nop", "look again"}, nil)
	if err != nil {
		return err
	}
	spec := jobs.Spec{Call: nothing, Nodes: []string{env.Node}, Target: env.Node,
		Patience: max(d.Patience, callPatience), Run: env.Run.Run, Reviewed: review}
	var tests []string
	d.Store.View(func(tx *store.Tx) {
		tests, spec.Operator = d.Jobs.TestsOn(tx, review, env.Node), d.runs[spec.Run].summary.Operator
	})
	if len(tests) == 0 {
		return nil
	}
	outcome, err := minions{driver: d, cluster: env.Cluster}.await(ctx, spec)
	if err != nil || outcome.Status == proto.NodeStatus_NODE_STATUS_OK {
		return err
	}
	said, _ := wire.Unmarshal(outcome.Return) // with none, the comment says why
	return errors.New(cmp.Or(strings.Join(value.Texts(said), "\n"), "it could not look again: "+outcome.Comment))
}
