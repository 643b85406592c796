package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

const confirmTimeout = 30 * time.Second

// drainer empties one Node. Each look starts from the cluster as it is, so it needs no memory of a drain that a crash cut short.
type drainer struct {
	*step.Env
	api  *client.Client
	args *Drain
	// overdue is set once the deadline has passed with force.
	overdue bool
	// impatient is set once the wait for other workloads has run out with force.
	impatient bool
	removed   map[types.UID]bool
	// noted holds the workloads that are on record.
	noted  map[string]bool
	result step.Result
	nodes  nodeWatch
}

// Drain is the step kube.drain. It cordons a node and evicts its pods. The wait for a place in the window is not part of its time.
type Drain struct {
	plan.OnMaster
	plan.Target
	Timeout time.Duration `arg:"timeout" default:"10m"`
	// Force evicts pods that have no controller, and at the deadline deletes those that are left.
	Force                bool `arg:"force"`
	AllowAttachedVolumes bool `arg:"allow_attached_volumes"`
}

// Conduct implements step.Operation.
func (args *Drain) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, KeepsTime: true, Disruption: "drain", TakesOut: true}
}

// Do implements step.Operation.
func (args *Drain) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	d := &drainer{Env: env, api: client.Of(env), args: args, removed: map[types.UID]bool{}, noted: map[string]bool{}}
	if env.Confirms {
		if holds, err := d.stillDrained(ctx); holds || err != nil {
			return step.Result{}, err
		}
	}
	err := d.takeOut(ctx)
	if errors.Is(err, client.ErrNoNode) && args.Optional {
		return step.Result{Comment: client.ErrNoNode.Error()}, nil
	} else if err != nil && ctx.Err() == nil {
		return d.result, err
	}
	if err == nil {
		err = d.empty(ctx)
	}
	if len(d.removed) > 0 {
		d.result.Changes = append(d.result.Changes, fmt.Sprintf("pods evicted: %d", len(d.removed)))
	}
	if err != nil {
		err = fmt.Errorf("%w; %s", err, d.putBack())
	}
	return d.result, err
}

// stillDrained reports whether the Node is as a drain left it. The steps that follow may be what brings back
// a missing Node, or a control-plane node's API, so neither stands in their way.
func (d *drainer) stillDrained(ctx context.Context) (bool, error) {
	minion, err := d.api.Minion(d.Node)
	if err != nil {
		return false, err
	}
	bounded, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	node, err := d.api.Node(bounded, d.Node)
	switch {
	case err == nil:
		return isDrained(node), nil
	case ctx.Err() == nil && (errors.Is(err, client.ErrNoNode) || client.IsControlPlane(minion)):
		d.Say("taking it to be still drained: %v", err)
		return true, nil
	}
	return false, ctx.Err()
}

// putBack undoes what this run has marked, and says how that went. What an earlier run left stays, since its node may be broken.
func (d *drainer) putBack() string {
	ctx, cancel := d.Tidying()
	defer cancel()
	undone, err := amend(ctx, d.Env, func(env *step.Env, node *corev1.Node) edit {
		e := uncordoning(env, node)
		maps.DeleteFunc(e.annotations, func(mark string, _ any) bool {
			return node.Spec.Unschedulable && node.Annotations[mark] != env.Run.GetRun()
		})
		if run := node.Annotations[CordonMark]; IsOurCordon(node) && run != env.Run.GetRun() {
			e.spec, e.result = nil, step.Result{Comment: "it stays cordoned, as run " + run + " left it"}
		}
		return e
	})
	d.result.Changes = append(d.result.Changes, undone.Changes...)
	switch {
	case err != nil:
		return "it may still be cordoned: " + err.Error()
	case undone.Comment != "":
		return undone.Comment
	}
	return "it is uncordoned"
}

// empty waits, for the step's time, until nothing on the Node is in the way of a restart.
func (d *drainer) empty(ctx context.Context) error {
	timeout := d.args.Conduct().Deadline()
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var latest obstacle
	err := d.Await(bounded, func() (string, error) {
		found, err := d.look(bounded)
		if err != nil {
			return faultOrObstacle(err)
		}
		latest = found
		return found.text, nil
	})
	switch {
	case err == nil || ctx.Err() != nil || bounded.Err() == nil:
		return err
	case latest.volumes && d.args.AllowAttachedVolumes:
		d.Say("going on, though %s", latest.text)
		return nil
	case latest.held && d.args.Force && !d.overdue:
		d.overdue = true
		d.Say("deleting the pods that are left, since after %s %s", timeout, latest.text)
		return d.empty(ctx)
	}
	return fmt.Errorf("drain timed out after %s: %w", timeout, err)
}

// obstacle is what keeps a Node from being drained. The zero one is none.
type obstacle struct {
	text string
	// held is set where an eviction was refused, and volumes where only those are left.
	held, volumes bool
}

func (d *drainer) look(ctx context.Context) (obstacle, error) {
	node, err := d.api.Node(ctx, d.Node)
	if err != nil {
		return obstacle{}, err
	}
	if !node.Spec.Unschedulable {
		return obstacle{}, errors.New("someone has lifted the cordon during the drain")
	}
	// Pods that are evicted while no controller manager leads would stop and yet stay in their Services. It adds this taint.
	if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }) {
		return obstacle{text: "kube-controller-manager has not acted on the cordon"}, nil
	}
	leaving, staying, err := d.pods(ctx, node.Name)
	if err != nil {
		return obstacle{}, err
	}
	volumes, err := d.attachedVolumes(ctx, node, staying)
	if err != nil {
		return obstacle{}, err
	}
	ready := client.IsReady(node)
	// Once pods are on their way, a Node that turns NotReady has until the deadline to come back.
	if len(d.removed) == 0 && !ready && len(volumes) > 0 && !d.args.AllowAttachedVolumes {
		return obstacle{}, fmt.Errorf("it is NotReady, so its volumes cannot detach: %s. If nothing writes to them, set allow_attached_volumes", some(volumes))
	}
	if slices.ContainsFunc(leaving, isDNS) {
		if _, err := withdrawDNS(ctx, d.api); err != nil {
			return obstacle{}, err
		}
	}
	if err := d.noteWorkloads(ctx, node.Name, leaving); err != nil {
		return obstacle{}, err
	}
	if found, err := d.evict(ctx, leaving); found.text != "" || err != nil {
		return found, err
	}
	// Only a kubelet can say that a pod has stopped.
	if ready && len(leaving) > 0 {
		return obstacle{text: "pods have not stopped: " + some(podNames(leaving))}, nil
	}
	if text, err := d.staleEndpoint(ctx, node.Name, staying); text != "" || err != nil {
		return obstacle{text: text}, err
	}
	if len(volumes) > 0 && (ready || !d.args.AllowAttachedVolumes) {
		return obstacle{text: "volumes are still attached: " + some(volumes), volumes: true}, nil
	}
	return obstacle{}, nil
}
