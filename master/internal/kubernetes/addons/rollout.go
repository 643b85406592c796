package addons

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"orch/master/internal/step"
)

// awaitRollout returns once the workloads among objects have rolled out.
func awaitRollout(ctx context.Context, env *step.Env, objects []placed) error {
	return env.Await(ctx, func() (string, error) {
		for _, object := range objects {
			if object.GroupVersionKind().Group != "apps" {
				continue
			}
			live, err := object.api.Get(ctx, object.GetName(), metav1.GetOptions{})
			if err != nil {
				return "", err
			} else if lack := lacking(live); lack != "" {
				return describe(live) + " has not rolled out: " + lack, nil
			}
		}
		return "", nil
	})
}

// lacking says what a workload's rollout still lacks, or "".
func lacking(workload *unstructured.Unstructured) string {
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(workload.Object, path...) // a count of 0 is left out
		return n
	}
	wanted, updated, available := number("spec", "replicas"), number("status", "updatedReplicas"), number("status", "availableReplicas")
	held, surplus := number("spec", "updateStrategy", "rollingUpdate", "partition"), number("status", "replicas")-wanted
	switch workload.GetKind() {
	case "Deployment", "StatefulSet":
	case "DaemonSet":
		wanted, updated, available = number("status", "desiredNumberScheduled"), number("status", "updatedNumberScheduled"), number("status", "numberAvailable")
	default:
		return ""
	}
	strategy, _, _ := unstructured.NestedString(workload.Object, "spec", "updateStrategy", "type")
	if strategy == "OnDelete" {
		held = wanted
	}
	switch {
	case number("status", "observedGeneration") < workload.GetGeneration():
		return "its controller has not seen the change"
	case updated < wanted-held:
		return fmt.Sprintf("%d of %d pods are new", updated, wanted-held)
	case surplus > 0:
		return fmt.Sprintf("%d of %d pods are available, with %d old ones still there", available, wanted+surplus, surplus)
	case available < wanted:
		return fmt.Sprintf("%d of %d pods are available", available, wanted)
	}
	return ""
}
