package replace

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/step"
	"orch/proto"
)

const (
	// handovers is the ConfigMap with a handover for each place whose replacement has begun and not ended.
	// It is in the cluster and not in the run, so that a later run can finish what one that was aborted left.
	handovers = "orch-replace"
	// joiningTaint keeps pods off a new worker until it has the old one's taints. The plan joins it with this.
	joiningTaint = "orch/joining"
)

// handover is what a new node takes over from the old one.
type handover struct {
	Old      string            `json:"old,omitempty"`
	Release  string            `json:"release,omitempty"`
	Roles    []string          `json:"roles"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []corev1.Taint    `json:"taints,omitempty"`
	Cordoned bool              `json:"cordoned,omitempty"`
}

// take notes what people gave a Node, and leaves out the taints that tell of its condition.
func (h *handover) take(node *corev1.Node) {
	h.Labels, h.Cordoned = node.Labels, node.Spec.Unschedulable && !drain.IsOurCordon(node)
	h.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") || taint.Key == joiningTaint
	})
}

// give adds the handover to a Node. What the new machine says of itself, such as its hostname, wins.
func (h *handover) give(node *corev1.Node) {
	labels := map[string]string{}
	maps.Copy(labels, h.Labels)
	maps.Copy(labels, node.Labels)
	node.Labels, node.Spec.Unschedulable = labels, node.Spec.Unschedulable || h.Cordoned
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == joiningTaint })
	for _, taint := range h.Taints {
		if !slices.ContainsFunc(node.Spec.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) }) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
}

func readHandover(ctx context.Context, env *step.Env, slot *proto.Slot) (handover, error) {
	begun, err := client.ReadRecords[handover](ctx, client.Of(env), handovers)
	return begun[placeOf(slot).String()], err
}

func amendHandover(ctx context.Context, env *step.Env, slot *proto.Slot, amend func(*handover)) error {
	h, err := readHandover(ctx, env, slot)
	if err != nil {
		return err
	}
	h.Roles, h.Release = slot.Roles, slot.Origin
	amend(&h)
	return client.WriteRecord(ctx, client.Of(env), handovers, placeOf(slot).String(), &h)
}

// Begin is the step machine.begin. If the old Node is gone, what an earlier run noted of it stays.
type Begin struct {
	plan.OnMaster
	plan.Target
}

// Do implements step.Operation.
func (*Begin) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	slot, err := slotOf(env)
	if err != nil {
		return step.Result{}, err
	}
	node, missing := client.Of(env).Node(ctx, slot.Old)
	if missing != nil && !errors.Is(missing, client.ErrNoNode) {
		return step.Result{}, missing
	}
	return step.Result{}, amendHandover(ctx, env, slot, func(h *handover) {
		if h.Old = slot.Old; missing == nil {
			h.take(node)
		}
	})
}

// Inherit is the step machine.inherit.
type Inherit struct {
	plan.OnMaster
	plan.Target
}

// Do implements step.Operation.
func (*Inherit) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	slot, err := slotOf(env)
	if err != nil {
		return step.Result{}, err
	}
	h, err := readHandover(ctx, env, slot)
	if err != nil {
		return step.Result{}, err
	}
	return step.Result{}, env.Await(ctx, func() (string, error) {
		node, err := client.Of(env).Node(ctx, slot.Name)
		if err == nil {
			h.give(node)
			_, err = client.Of(env).Typed.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: client.Manager})
		}
		if errors.Is(err, client.ErrNoNode) || apierrors.IsConflict(err) {
			return err.Error(), nil
		}
		return "", err
	})
}

// End is the step machine.end.
type End struct {
	plan.OnMaster
	plan.Target
}

// Do implements step.Operation.
func (*End) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	slot, err := slotOf(env)
	if err != nil {
		return step.Result{}, err
	}
	return step.Result{}, client.WriteRecord[handover](ctx, client.Of(env), handovers, placeOf(slot).String(), nil)
}
