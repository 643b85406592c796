package settings

import (
	"context"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"orch/internal/kubernetes/drift"
	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// Label is the step kube.label. It gives a Node the labels and taints of its pillar, and leaves all others.
type Label struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*Label) Conduct() plan.Conduct { return plan.Conduct{Predicts: true} }

// Do implements step.Operation.
func (*Label) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	p, err := pillarOf(ctx, env, env.Node)
	if err != nil {
		return result, err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := client.Of(env).Node(ctx, env.Node)
		if err != nil {
			return err
		}
		marks := node.Annotations
		changes, err := p.mark(node)
		if err == nil && !env.Test && (len(changes) > 0 || !maps.Equal(marks, node.Annotations)) {
			_, err = client.Of(env).Typed.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: client.Manager})
		}
		if err == nil {
			result.Changes = changes
		}
		return err
	})
	return result, err
}

// mark is Mark for Kubernetes's own type.
func (p *pillar) mark(node *corev1.Node) (changes []string, _ error) {
	var part drift.Node
	if err := convert(node, &part); err != nil {
		return nil, err
	}
	changes = p.Mark(&part)
	node.Labels, node.Annotations, node.Spec.Taints = nil, nil, nil
	return changes, convert(part, node)
}

func convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
