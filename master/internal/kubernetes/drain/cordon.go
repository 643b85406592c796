// Package drain takes a node out of service in its Kubernetes cluster, and puts it back.
package drain

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// Annotations of a Node. Each holds the ID of the run that set it.
const (
	// CordonMark says that the cordon is orch's. It is set in the same patch.
	CordonMark = "orch/cordon"
	// OutMark says that orch drains or has drained the Node, whoever cordoned it.
	OutMark = "orch/out-of-service"
)

// Cordon is the step kube.cordon. It keeps new pods off a node.
type Cordon struct {
	plan.OnMaster
	plan.Target
}

// Do implements step.Operation.
func (*Cordon) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	return amend(ctx, env, cordoning)
}

// Uncordon is the step kube.uncordon. It lifts the cordon that orch set.
type Uncordon struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*Uncordon) Conduct() plan.Conduct { return plan.Conduct{Releases: true} }

// Do implements step.Operation.
func (*Uncordon) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	return amend(ctx, env, uncordoning)
}

// edit is a change to a Node. A nil value removes its field.
type edit struct {
	annotations, spec map[string]any
	result            step.Result
}

func cordoning(env *step.Env, node *corev1.Node) edit {
	switch {
	case !node.Spec.Unschedulable:
		return edit{map[string]any{CordonMark: env.Run.GetRun()}, map[string]any{"unschedulable": true}, step.Changed("cordoned %s", node.Name)}
	case IsOurCordon(node):
		return edit{annotations: map[string]any{}}
	}
	return edit{annotations: map[string]any{CordonMark: nil}, result: step.Result{Comment: "someone else has cordoned it"}}
}

func uncordoning(_ *step.Env, node *corev1.Node) edit {
	e := edit{annotations: map[string]any{CordonMark: nil, OutMark: nil}}
	if IsOurCordon(node) {
		e.spec, e.result = map[string]any{"unschedulable": nil}, step.Changed("uncordoned %s", node.Name)
	} else if node.Spec.Unschedulable {
		e.result.Comment = "it stays cordoned, since orch did not cordon it"
	}
	return e
}

// amend changes the step's Node, provided that it is still as decide saw it.
func amend(ctx context.Context, env *step.Env, decide func(*step.Env, *corev1.Node) edit) (step.Result, error) {
	for {
		node, err := client.Of(env).Node(ctx, env.Node)
		if err != nil {
			return step.Result{}, err
		}
		e := decide(env, node)
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "annotations": e.annotations}}
		if e.spec != nil {
			patch["spec"] = e.spec
		}
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = client.Of(env).Typed.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: client.Manager})
		}
		if err == nil {
			return e.result, nil
		} else if !apierrors.IsConflict(err) {
			return step.Result{}, err
		}
	}
}

// IsOurCordon reports whether orch set the cordon that a Node has now. The mark outlives a cordon
// that an admin lifts and sets again, but then the two were written by different managers.
func IsOurCordon(node *corev1.Node) bool {
	return node.Spec.Unschedulable && metav1.HasAnnotation(node.ObjectMeta, CordonMark) &&
		!slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			fields := entry.FieldsV1.GetRawString()
			return strings.Contains(fields, `"f:unschedulable"`) && !strings.Contains(fields, `"f:`+CordonMark+`"`)
		})
}
