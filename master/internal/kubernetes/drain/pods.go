package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubectl "k8s.io/kubectl/pkg/drain"

	"orch/master/internal/kubernetes/client"
)

const (
	evictionsAtOnce = 16
	// So many are named in a line before the rest are counted.
	named = 5
)

// pods returns those of a Node that a drain removes, by kubectl's rules, and those that it leaves.
func (d *drainer) pods(ctx context.Context, node string) (leaving, staying []corev1.Pod, err error) {
	helper := kubectl.Helper{Ctx: ctx, Client: d.api.Typed, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true}
	all, err := d.api.Typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, nil, err
	}
	list, faults := helper.GetPodsForDeletion(node)
	if len(faults) > 0 {
		return nil, nil, errors.Join(faults...)
	}
	leaving = list.Pods()
	if lost := slices.DeleteFunc(slices.Clone(leaving), isExpendable); len(lost) > 0 && !d.args.Force {
		return nil, nil, fmt.Errorf("no controller would bring back the pods %s. Delete them, or set force", some(podNames(lost)))
	}
	return leaving, slices.DeleteFunc(all.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || slices.ContainsFunc(leaving, func(other corev1.Pod) bool { return other.UID == pod.UID })
	}), nil
}

// isExpendable reports whether a pod that a drain removes is over, or will be replaced. That of a DaemonSet is removed only if the set is gone.
func isExpendable(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return client.PodIsOver(&pod) || owner != nil && (owner.Kind != "DaemonSet" || owner.APIVersion != "apps/v1")
}

// evict asks once for each pod that is not yet stopping to go, and names the first that may not.
func (d *drainer) evict(ctx context.Context, pods []corev1.Pod) (obstacle, error) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	last, err := d.lastDNS(ctx, pods)
	if err != nil {
		return obstacle{}, err
	}
	var spared obstacle
	if last >= 0 {
		spared = obstacle{text: "pod " + podName(&pods[last]) + " is the last that serves DNS, and no other is ready yet", held: true}
		pods = slices.Delete(pods, last, last+1)
	}
	evictions := iter.Mapper[corev1.Pod, error]{MaxGoroutines: evictionsAtOnce}
	answers := evictions.Map(pods, func(pod *corev1.Pod) error { return d.remove(ctx, pod) })
	var held []int
	for i, answer := range answers {
		if answer == nil {
			d.removed[pods[i].UID] = true
		} else if !apierrors.IsNotFound(answer) {
			held = append(held, i)
		}
	}
	if len(held) == 0 || ctx.Err() != nil {
		return spared, ctx.Err()
	}
	text, err := d.explain(ctx, &pods[held[0]], answers[held[0]])
	if len(held) > 1 {
		text += fmt.Sprintf(", and %d more cannot be evicted", len(held)-1)
	}
	return obstacle{text: text, held: true}, err
}

// remove names the pod's UID, since a StatefulSet's next pod has the same name on another node.
func (d *drainer) remove(ctx context.Context, pod *corev1.Pod) error {
	only := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	pods := d.api.Typed.CoreV1().Pods(pod.Namespace)
	if d.overdue {
		return pods.Delete(ctx, pod.Name, *only)
	}
	return pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: only})
}

// explain says why a pod was not evicted.
func (d *drainer) explain(ctx context.Context, pod *corev1.Pod, refusal error) (string, error) {
	list, err := d.api.Typed.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var budgets []string
	for _, budget := range list.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, fmt.Sprintf("%s/%s (%d allowed)", budget.Namespace, budget.Name, budget.Status.DisruptionsAllowed))
		}
	}
	switch {
	case len(budgets) > 1:
		return fmt.Sprintf("pod %s is under several disruption budgets, and Kubernetes evicts no such pod: %s", podName(pod), some(budgets)), nil
	case len(budgets) == 1 && apierrors.HasStatusCause(refusal, policyv1.DisruptionBudgetCause):
		return fmt.Sprintf("pod %s is held by the disruption budget %s", podName(pod), budgets[0]), nil
	}
	return fmt.Sprintf("pod %s cannot be evicted: %v", podName(pod), refusal), nil
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func podNames(pods []corev1.Pod) []string {
	names := make([]string, len(pods))
	for i := range pods {
		names[i] = podName(&pods[i])
	}
	return names
}

func some(names []string) string {
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), len(names)-named)
}
