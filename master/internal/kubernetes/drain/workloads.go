package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// evicted is the ConfigMap that lists, for each Node, the workloads which have not been seen to recover from its drain.
// It is in the cluster and not in the run, so that a later run waits for them too.
const evicted = "orch-evicted"

// workloads holds how many pods each had ready before a drain, by "Kind/namespace/name".
type workloads map[string]int32

// replicas is how a workload stands. One that is gone wants none.
type replicas struct{ wanted, ready int32 }

func workloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return ""
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()
	return strings.TrimSuffix(kind, ".apps") + "/" + pod.Namespace + "/" + owner.Name
}

func replicasOf(ctx context.Context, api *client.Client, workload string) (replicas, error) {
	kind, place, _ := strings.Cut(workload, "/")
	namespace, name, _ := strings.Cut(place, "/")
	switch kind {
	case "":
		return replicas{}, nil
	case "ReplicaSet":
		set, err := api.Typed.AppsV1().ReplicaSets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return replicas{}, unlessNotFound(err)
		}
		return replicas{*set.Spec.Replicas, set.Status.ReadyReplicas}, nil
	case "StatefulSet":
		set, err := api.Typed.AppsV1().StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return replicas{}, unlessNotFound(err)
		}
		return replicas{*set.Spec.Replicas, set.Status.ReadyReplicas}, nil
	}
	return countPods(ctx, api, namespace, workload)
}

// countPods is for a controller such as a Job or an operator, which is taken to want the pods that it has.
func countPods(ctx context.Context, api *client.Client, namespace, workload string) (now replicas, _ error) {
	pods, err := api.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return now, err
	}
	for _, pod := range pods.Items {
		if workloadOf(&pod) != workload || client.PodIsOver(&pod) {
			continue
		}
		now.wanted++
		if client.PodIsReady(&pod) {
			now.ready++
		}
	}
	return now, nil
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// noteWorkloads records those of pods that are about to be evicted from a Node. One that was broken before is not expected to be less so.
func (d *drainer) noteWorkloads(ctx context.Context, node string, leaving []corev1.Pod) error {
	found := workloads{}
	for i := range leaving {
		workload := workloadOf(&leaving[i])
		if _, seen := found[workload]; seen || d.noted[workload] {
			continue
		}
		now, err := replicasOf(ctx, d.api, workload)
		if err != nil {
			return err
		}
		found[workload] = now.ready
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(found)), func(ready int32) bool { return ready > 0 }) {
		records, err := client.ReadRecords[workloads](ctx, d.api, evicted)
		if err != nil {
			return err
		}
		for workload, ready := range records[node] {
			found[workload] = max(found[workload], ready)
		}
		if err := client.WriteRecord(ctx, d.api, evicted, node, &found); err != nil {
			return err
		}
	}
	for i := range leaving {
		d.noted[workloadOf(&leaving[i])] = true
	}
	return nil
}

// unrecovered names a workload that has not recovered from the drain of a Node other than except, and forgets those that have.
// A Node that is still drained counts against the window instead.
func unrecovered(ctx context.Context, api *client.Client, except string) (string, error) {
	records, err := client.ReadRecords[workloads](ctx, api, evicted)
	if err != nil {
		return "", err
	}
	delete(records, except)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		node, err := api.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if unlessNotFound(err) != nil {
			return "", err
		} else if err == nil && isDrained(node) {
			continue
		}
		closed := err != nil || node.Spec.Unschedulable
		if lack, err := records[name].lack(ctx, api, closed); lack != "" || err != nil {
			return lack + " since " + name + " was drained", err
		}
		if err := client.WriteRecord[workloads](ctx, api, evicted, name, nil); err != nil {
			return "", err
		}
	}
	return "", nil
}

// lack says which workload has fewer pods ready than it had. If their Node stays closed, pods that fit nowhere else are not waited for.
func (w workloads) lack(ctx context.Context, api *client.Client, closed bool) (string, error) {
	for _, workload := range slices.Sorted(maps.Keys(w)) {
		now, err := replicasOf(ctx, api, workload)
		if err != nil {
			return "", err
		}
		wanted := min(w[workload], now.wanted)
		kind, place, _ := strings.Cut(workload, "/")
		if now.ready < wanted && closed {
			namespace, _, _ := strings.Cut(place, "/")
			pending, err := api.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
			if err != nil {
				return "", err
			}
			// The later pods of a StatefulSet wait behind such a one, so the whole workload is excused.
			if slices.ContainsFunc(pending.Items, func(pod corev1.Pod) bool { return workloadOf(&pod) == workload && fitsNowhere(&pod) }) {
				continue
			}
		}
		if now.ready < wanted {
			return fmt.Sprintf("the %s %s has %d of %d pods ready", kind, place, now.ready, wanted), nil
		}
	}
	return "", nil
}

func fitsNowhere(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
	})
}

const forgetEvictions = "Fix it, or to wait no longer: kubectl -n kube-system delete configmap " + evicted

// WaitWorkloads is the step kube.wait_workloads. It does for a run's last drain what the next drain does for each other.
type WaitWorkloads struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *WaitWorkloads) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, Looks: true}
}

// Do implements step.Operation.
func (*WaitWorkloads) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	err := env.Await(ctx, func() (string, error) {
		lack, err := unrecovered(ctx, client.Of(env), "")
		if err != nil {
			return faultOrObstacle(err)
		}
		return lack, nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w. %s", err, forgetEvictions)
	}
	return step.Result{}, err
}
