package runs

import (
	"context"
	"slices"
	"time"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/client"
	"orch/orchestrate"
	"orch/proto"
)

// How long a cluster may take to be checked. orchctl waits a minute for the answer.
const checkTimeout = 45 * time.Second

// leadingCheck returns a plan's kube.check, if no step that could change the cluster comes before it.
func leadingCheck(rendered *proto.RenderedPlan) *plan.KubeCheck {
	steps, _ := plan.Load(rendered, "") // it has been loaded before
	for _, step := range steps {
		if step.Kind != "orch.select" {
			check, _ := step.Spec.(*plan.KubeCheck)
			return check
		}
	}
	return nil
}

// checkCluster refuses a run that its plan's kube.check would fail, and completes its preview.
func (d *Driver) checkCluster(ctx context.Context, s *survey, started *proto.RunStarted) error {
	first := leadingCheck(started.Plan)
	if first == nil {
		return nil
	}
	env := d.stepEnv(s.setting, minions{cluster: s.Cluster})
	if env.Run, env.Test = started, true; started.Request.SkipUnreachable {
		env.Skipped = started.Unreachable
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return s.setting.mask(check.Preview(ctx, env, first))
}

// checkSkips refuses to leave an API server behind the kubelets. Any other resume asks the cluster
// nothing, since it may be what mends it. skipped are those that the run was without already.
func (d *Driver) checkSkips(ctx context.Context, s *survey, started *proto.RunStarted, resumed *proto.RunResumed, skipped []string) error {
	skips := resumed.Skip
	if resumed.SkipUnreachable {
		skips = slices.Concat(skips, resumed.Unreachable)
	}
	first := leadingCheck(resumed.Plan)
	if first == nil || !slices.ContainsFunc(s.Nodes, func(node orchestrate.Node) bool {
		return client.IsControlPlane(node) && slices.Contains(skips, node.ID) && !slices.Contains(skipped, node.ID)
	}) {
		return nil
	}
	env := d.stepEnv(s.setting, minions{cluster: s.Cluster})
	env.Run, env.Test, env.Skipped = started, true, slices.Concat(skipped, skips)
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return s.setting.mask(check.Skew(ctx, env, first))
}
