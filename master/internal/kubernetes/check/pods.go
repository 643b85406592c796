package check

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"orch/master/internal/kubernetes/client"
	"orch/proto"
)

func isStatic(pod *corev1.Pod) bool {
	_, mirrored := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirrored
}

// evicted yields each pod that a drain would evict, with its minion's ID.
func (c *Cluster) evicted(members []member) iter.Seq2[*corev1.Pod, string] {
	drained := map[string]string{}
	for _, m := range members {
		if m.Drained && m.node != nil {
			drained[m.node.Name] = m.ID
		}
	}
	return func(yield func(*corev1.Pod, string) bool) {
		for i := range c.Pods {
			pod := &c.Pods[i]
			controller, id := metav1.GetControllerOf(pod), drained[pod.Spec.NodeName]
			stays := isStatic(pod) || controller != nil && controller.Kind == "DaemonSet"
			if id != "" && !stays && !client.PodIsOver(pod) && !yield(pod, id) {
				return
			}
		}
	}
}

func (c *Cluster) unmanagedPods(members []member) (pods []*proto.UnmanagedPod) {
	for pod, id := range c.evicted(members) {
		if metav1.GetControllerOf(pod) == nil {
			pods = append(pods, &proto.UnmanagedPod{Pod: pod.Namespace + "/" + pod.Name, Node: id})
		}
	}
	return pods
}

// budget is a disruption budget with the number of pods that it would cover if all were well.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	pods     int
}

func (c *Cluster) budgetsByNamespace() map[string][]*budget {
	budgets := map[string][]*budget{}
	for i := range c.Budgets {
		written := &c.Budgets[i]
		// The eviction API too passes over a selector that it cannot read.
		if selector, err := metav1.LabelSelectorAsSelector(written.Spec.Selector); err == nil {
			budgets[written.Namespace] = append(budgets[written.Namespace], &budget{PodDisruptionBudget: written, selector: selector})
		}
	}
	for i := range c.Pods {
		for _, b := range budgets[c.Pods[i].Namespace] {
			if b.covers(&c.Pods[i]) && !client.PodIsOver(&c.Pods[i]) {
				b.pods++
			}
		}
	}
	return budgets
}

func (b *budget) covers(pod *corev1.Pod) bool { return b.selector.Matches(labels.Set(pod.Labels)) }

// hopeless returns why the budget would allow no eviction even with every pod healthy, or "".
func (b *budget) hopeless() string {
	// The status knows of pods that a controller has yet to make again.
	pods := max(b.pods, int(b.Status.ExpectedPods))
	scaled := func(amount *intstr.IntOrString) int {
		count, _ := intstr.GetScaledValueFromIntOrPercent(amount, pods, true) // the API has validated it
		return count
	}
	allowed := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	switch most, least := b.Spec.MaxUnavailable, b.Spec.MinAvailable; {
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		// As where a percentage or maxUnavailable covers the pods of a controller that has no scale.
		return "Kubernetes cannot count its pods, so give it a whole number as minAvailable: " + allowed.Message
	case most == nil && least == nil:
		return "it has neither minAvailable nor maxUnavailable"
	case most != nil && scaled(most) == 0:
		return "maxUnavailable is " + most.String()
	case least != nil && scaled(least) >= pods:
		return fmt.Sprintf("minAvailable is %s, of %d", least, pods)
	}
	return ""
}

func (b *budget) waives(pod *corev1.Pod) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow && !client.PodIsReady(pod)
}

// hopelessEvictions names each budget once. One that only waits for a pod to be healthy is left to the drain.
func (c *Cluster) hopelessEvictions(members []member) error {
	budgets, reported := c.budgetsByNamespace(), map[*budget]bool{}
	var faults []error
	for pod, id := range c.evicted(members) {
		covering := slices.DeleteFunc(slices.Clone(budgets[pod.Namespace]), func(b *budget) bool { return !b.covers(pod) })
		if len(covering) == 0 || reported[covering[0]] || pod.Status.Phase == corev1.PodPending {
			continue
		}
		switch b := covering[0]; {
		case len(covering) > 1:
			reported[b] = true
			faults = append(faults, fmt.Errorf("pod %s/%s on %s can never be evicted, since the disruption budgets %s and %s both cover it; narrow or delete one of them",
				pod.Namespace, pod.Name, id, b.Name, covering[1].Name))
		case b.hopeless() != "" && !b.waives(pod):
			reported[b] = true
			faults = append(faults, fmt.Errorf("the disruption budget %s/%s can never allow an eviction (%s), and holds pod %s on %s; add a replica, or loosen the budget",
				b.Namespace, b.Name, b.hopeless(), pod.Name, id))
		}
	}
	return firstOf(faults)
}
