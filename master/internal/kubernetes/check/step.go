package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/addons"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/etcd"
	"orch/master/internal/kubernetes/rbac"
	"orch/master/internal/step"
	"orch/orchestrate"
	"orch/proto"
)

const (
	// A member of a busy etcd may miss one question, so it is asked again for a while.
	etcdPatience, etcdInterval = 10 * time.Second, 2 * time.Second
	// It leaves time to ask the API, within the deadline of a run that has not started.
	etcdTimeout = 30 * time.Second
)

// Step is the step kube.check. It refuses a run that its cluster is not fit for. At the head of a plan it is also done before the run starts.
type Step struct {
	plan.OnMaster
	// Version is what the drained nodes are upgraded to. Without it, those that are behind go to the run's release.
	Version string `arg:"version"`
	// Force is set where the drains are forced, so that no disruption budget can hold them.
	Force bool `arg:"force"`
	// Adopt is a release that the nodes must be at already.
	Adopt string `arg:"adopt" not:"version"`
	// IfDraining passes a run that drains no node, whatever state the cluster is in.
	IfDraining bool `arg:"if_draining"`
	// Leaving is set where the drained nodes go for good, which may be what fixes the cluster.
	Leaving bool `arg:"leaving"`
}

// Conduct implements step.Operation.
func (*Step) Conduct() plan.Conduct { return plan.Conduct{Looks: true, Predicts: true} }

// Do implements step.Operation.
func (args *Step) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	if isNeedless(env, args) {
		return step.Result{Comment: "no node is to be drained"}, nil
	}
	_, _, err := judge(ctx, env, args)
	return step.Result{}, err
}

func isNeedless(env *step.Env, args *Step) bool {
	return args.IfDraining && !slices.ContainsFunc(env.Run.Preview.Disruptions, func(d *proto.Disruption) bool { return d.Action == "drain" })
}

// leading returns a plan's kube.check, if no step that could change the cluster comes before it.
func leading(steps []*plan.Step) *Step {
	for _, first := range steps {
		if first.Kind != "orch.select" && first.Kind != "orch.window" {
			args, _ := first.Spec.(*Step)
			return args
		}
	}
	return nil
}

// Start refuses a run that its leading check would fail, and adds to its preview what the cluster shows.
func Start(ctx context.Context, env *step.Env, steps []*plan.Step) error {
	args := leading(steps)
	if args == nil || isNeedless(env, args) {
		return nil
	}
	cluster, change, err := judge(ctx, env, args)
	if err != nil {
		return err
	}
	preview := env.Run.Preview
	preview.Kubernetes, preview.Warnings = cluster.Preview(change), append(preview.Warnings, cluster.Warnings()...)
	for _, planned := range preview.Steps {
		switch planned.Kind {
		case "kube.rbac":
			_, err = rbac.Reconcile(ctx, env, false)
		case "kube.addons":
			preview.Kubernetes.Addons, err = addons.Preview(ctx, env)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Resume refuses to leave an API server behind the kubelets. Any other resume asks the cluster nothing, since it may be what fixes it.
func Resume(ctx context.Context, env *step.Env, steps []*plan.Step, leaving []string) error {
	args := leading(steps)
	leaves := func(node orchestrate.Node) bool {
		return client.IsControlPlane(node) && slices.Contains(leaving, node.ID)
	}
	if args == nil || !slices.ContainsFunc(env.Minions.Nodes(), leaves) {
		return nil
	}
	cluster, change, err := intended(env, args)
	if err != nil || change.Version == "" {
		return err
	}
	if err := list(ctx, env, cluster); err != nil {
		return unseen(err)
	}
	return cluster.AllowsVersion(change.Version)
}

func judge(ctx context.Context, env *step.Env, args *Step) (*Cluster, Change, error) {
	cluster, change, err := intended(env, args)
	if err != nil {
		return nil, change, err
	}
	if args.Adopt == "" && !args.Leaving {
		cluster.Etcd = probeEtcd(ctx, env)
	}
	if err := list(ctx, env, cluster); err != nil {
		return nil, change, errors.Join(unseen(err), cluster.Etcd)
	}
	if args.Adopt == "" {
		return cluster, change, cluster.Allows(change)
	}
	var adopted []string
	for _, node := range env.Run.Nodes {
		if !node.Spared && !slices.Contains(env.Skipped, node.Id) {
			adopted = append(adopted, node.Id)
		}
	}
	return cluster, change, cluster.Adopts(args.Adopt, adopted)
}

func unseen(err error) error {
	return fmt.Errorf("the cluster cannot be checked: %w; if a run that failed left it so, go on with that one: orchctl runs resume", err)
}

func probeEtcd(ctx context.Context, env *step.Env) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	for began := time.Now(); ; time.Sleep(etcdInterval) {
		if err := etcd.Probe(ctx, env); err == nil || ctx.Err() != nil || time.Since(began) > etcdPatience {
			return err
		}
	}
}

// intended returns the cluster's minions, marked with what the run does to them.
func intended(env *step.Env, args *Step) (*Cluster, Change, error) {
	cluster, err := describe(env)
	if err != nil {
		return nil, Change{}, err
	}
	preview := env.Run.Preview
	for i := range cluster.Minions {
		minion := &cluster.Minions[i]
		if slices.Contains(env.Skipped, minion.ID) {
			continue
		}
		minion.Drained = slices.ContainsFunc(preview.Disruptions, func(d *proto.Disruption) bool { return d.Node == minion.ID && d.Action == "drain" })
		minion.Replaced = preview.Replacement.SlotOf(minion.ID).GetOld() == minion.ID
		// A new worker starts afresh, so it may skip versions. A new control-plane node takes over etcd's data.
		minion.Upgraded = slices.ContainsFunc(preview.Due, func(due *proto.DueNode) bool { return due.Node == minion.ID && due.Behind }) ||
			minion.Drained && args.Version != "" || minion.Replaced && minion.Role == ControlPlane
		// One whose upgrade is called off must not have an API server that is ahead already.
		minion.Upgraded = minion.Upgraded || minion.Unfinished && minion.Drained && minion.Role == ControlPlane && minion.Release == preview.Release
	}
	return cluster, Change{Version: cmp.Or(args.Version, cluster.VersionOf(preview.Release)), Force: args.Force, Leaving: args.Leaving}, nil
}
