package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func isDNS(pod corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && pod.Labels["k8s-app"] == "kube-dns"
}

func isServing(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// lastDNS returns the place among leaving of a DNS server that must stay until another serves, or -1.
// kubeadm gives CoreDNS no disruption budget, and both its pods often share a node.
func (d *drainer) lastDNS(ctx context.Context, leaving []corev1.Pod) (int, error) {
	last := slices.IndexFunc(leaving, func(pod corev1.Pod) bool { return isDNS(pod) && isServing(pod) })
	if last < 0 || d.overdue {
		return -1, nil
	}
	all, err := d.api.Typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
	if err != nil {
		return -1, err
	}
	// Waiting is of no use where another serves elsewhere, or where none ever will.
	if slices.ContainsFunc(all.Items, func(pod corev1.Pod) bool {
		return isServing(pod) && pod.Spec.NodeName != leaving[last].Spec.NodeName || fitsNowhere(&pod)
	}) {
		return -1, nil
	}
	if owner, err := replicasOf(ctx, d.api, workloadOf(&leaving[last])); err != nil || owner.wanted < 2 {
		return -1, err
	}
	return last, nil
}
