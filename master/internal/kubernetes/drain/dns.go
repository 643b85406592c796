package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

const (
	dnsSelector = "k8s-app=kube-dns"
	// rolloutMark is on CoreDNS's Deployment from when kubeadm leaves it paused for orch, until it has rolled out.
	rolloutMark = "orch/rollout"
)

func isDNS(pod corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && pod.Labels["k8s-app"] == "kube-dns"
}

func isServing(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && client.PodIsReady(&pod) }

// lastDNS returns the place among leaving of a DNS server that must stay until another serves, or -1.
// kubeadm gives CoreDNS no disruption budget, and both its pods often share a node.
func (d *drainer) lastDNS(ctx context.Context, leaving []corev1.Pod) (int, error) {
	last := slices.IndexFunc(leaving, func(pod corev1.Pod) bool { return isDNS(pod) && isServing(pod) })
	if last < 0 || d.overdue {
		return -1, nil
	}
	all, err := d.api.Typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: dnsSelector})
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

// withdrawDNS marks the DNS servers that are stopping as not ready, while they still answer, and returns them.
//
// A query that happens on the source port of an earlier one goes where conntrack sent that, and kube-proxy clears such
// entries only for a pod that is not ready. CoreDNS exits 5 s after it is told to, long before its probe has failed three times.
func withdrawDNS(ctx context.Context, api *client.Client) (stopping []corev1.Pod, _ error) {
	pods := api.Typed.CoreV1().Pods(metav1.NamespaceSystem)
	all, err := pods.List(ctx, metav1.ListOptions{LabelSelector: dnsSelector})
	if err != nil {
		return nil, err
	}
	anotherServes := slices.ContainsFunc(all.Items, isServing)
	stopping = slices.DeleteFunc(all.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	const patch = `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Stopping"}]}}`
	for _, pod := range stopping {
		if !anotherServes || !client.PodIsReady(&pod) {
			continue
		}
		_, err := pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: client.Manager}, "status")
		if unlessNotFound(err) != nil {
			return nil, err
		}
	}
	return stopping, nil
}

// RollDNS is the step kube.roll_dns. It resumes the rollout of CoreDNS that an upgrade has left paused, and withdraws each old pod as it stops.
type RollDNS struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *RollDNS) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout} }

// Do implements step.Operation.
func (*RollDNS) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	return step.Result{}, env.Await(ctx, func() (string, error) {
		obstacle, err := rollDNS(ctx, client.Of(env))
		if err != nil {
			return faultOrObstacle(err)
		}
		return obstacle, nil
	})
}

func rollDNS(ctx context.Context, api *client.Client) (obstacle string, _ error) {
	deployments := api.Typed.AppsV1().Deployments(metav1.NamespaceSystem)
	all, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: dnsSelector})
	if err != nil {
		return "", err
	}
	marked := slices.IndexFunc(all.Items, func(d appsv1.Deployment) bool { return metav1.HasAnnotation(d.ObjectMeta, rolloutMark) })
	if marked < 0 {
		return "", nil
	}
	dns := &all.Items[marked]
	patch := func(text string) error {
		_, err := deployments.Patch(ctx, dns.Name, types.MergePatchType, []byte(text), metav1.PatchOptions{FieldManager: client.Manager})
		return err
	}
	if dns.Spec.Paused {
		return "CoreDNS has not begun to roll out", patch(`{"spec": {"paused": null}}`)
	}
	stopping, err := withdrawDNS(ctx, api)
	if err != nil {
		return "", err
	}
	// One that is past its grace period is on a node that does not answer.
	stopping = slices.DeleteFunc(stopping, func(pod corev1.Pod) bool { return time.Now().After(pod.DeletionTimestamp.Time) })
	switch status, wanted := dns.Status, *dns.Spec.Replicas; {
	case status.ObservedGeneration < dns.Generation:
		return "kube-controller-manager has not seen the new CoreDNS", nil
	case status.UpdatedReplicas < wanted || status.Replicas > wanted || status.AvailableReplicas < wanted:
		old := status.Replicas - status.UpdatedReplicas
		return fmt.Sprintf("CoreDNS has %d of %d new pods ready", max(0, status.AvailableReplicas-old), wanted), nil
	case len(stopping) > 0:
		return "pods have not stopped: " + some(podNames(stopping)), nil
	}
	return "", patch(`{"metadata": {"annotations": {"` + rolloutMark + `": null}}}`)
}
