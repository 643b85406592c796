package drain

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// DeleteNode is the step kube.delete_node.
type DeleteNode struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*DeleteNode) Conduct() plan.Conduct {
	return plan.Conduct{Disruption: "delete", Deletes: true, Releases: true}
}

// Do implements step.Operation.
func (*DeleteNode) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	node, err := client.Of(env).Node(ctx, env.Node)
	if errors.Is(err, client.ErrNoNode) {
		return step.Result{Comment: client.ErrNoNode.Error()}, nil
	} else if err != nil {
		return result, err
	}
	nodes := client.Of(env).Typed.CoreV1().Nodes()
	all, err := nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return result, err
	}
	twins := slices.DeleteFunc(all.Items, func(other corev1.Node) bool {
		return !wasRenamed(node, &other) && !wasRenamed(&other, node) || isClaimed(env, other.Name)
	})
	// Its own goes last, since a step that is repeated finds the twin through it.
	for _, doomed := range append(twins, *node) {
		err := nodes.Delete(ctx, doomed.Name, *metav1.NewPreconditionDeleteOptions(string(doomed.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return result, err
		}
		result.Changes = append(result.Changes, "deleted the Node "+doomed.Name)
	}
	return result, nil
}

// wasRenamed reports whether a rename that was cut off made twin out of old.
func wasRenamed(old, twin *corev1.Node) bool {
	return twin.Annotations[check.RenamedFrom] == old.Name && twin.Annotations[check.RenamedFromUID] == string(old.UID)
}

// isClaimed matters because a kubelet can write its own Node's annotations, and must not have another's deleted by that.
func isClaimed(env *step.Env, name string) bool {
	return slices.ContainsFunc(client.Of(env).Minions.Nodes(), func(minion orchestrate.Node) bool { return client.ClaimedName(minion) == name })
}
