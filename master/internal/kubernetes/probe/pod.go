// Package probe proves with pods of its own that a node can run one, and that pods reach each other.
package probe

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

const (
	label = "orch/probe"
	// noRoom is why a kubelet refuses a pod beyond its maxPods.
	noRoom = "OutOfpods"
)

// Node is the step kube.probe. A Node is Ready also where no pod can start.
type Node struct {
	plan.OnMaster
	plan.Target
	Timeout time.Duration `arg:"timeout" default:"5m"`
	// IfCordoned passes a node that is in service.
	IfCordoned bool `arg:"if_cordoned"`
}

// Conduct implements step.Operation.
func (args *Node) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Looks: true} }

// Do implements step.Operation.
func (args *Node) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	node, err := client.Of(env).Node(ctx, env.Node)
	if err != nil || args.IfCordoned && !node.Spec.Unschedulable {
		return step.Result{}, err
	}
	defer remove(env, node)
	address, err := start(ctx, env, node)
	if err == nil && address == "" {
		return step.Result{Comment: "it runs as many pods as it may, so no other was tried"}, nil
	}
	return step.Result{}, err
}

// podOn returns a pod whose sandbox is all that runs. That is a container with the pod's network, from an image
// which the node has whatever it is called there; so the pod's own image need not exist, and is never pulled.
func podOn(node *corev1.Node) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "orch-probe-", Labels: map[string]string{label: ""},
			// With a controller, one that a crash leaves behind stops no drain.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			NodeName: node.Name, RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65535)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "probe", Image: "registry.k8s.io/pause:3.10", ImagePullPolicy: corev1.PullNever,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// start returns the address of a new pod on a Node, or "" if the Node is in service and full.
func start(ctx context.Context, env *step.Env, node *corev1.Node) (address string, err error) {
	pods := client.Of(env).Typed.CoreV1().Pods(metav1.NamespaceSystem)
	var name string
	err = env.Await(ctx, func() (string, error) {
		if name == "" {
			created, err := pods.Create(ctx, podOn(node), metav1.CreateOptions{FieldManager: client.Manager})
			if err != nil {
				return passing(ctx, err)
			}
			name = created.Name
		}
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil:
			return passing(ctx, err)
		case pod.Status.Reason == noRoom && !node.Spec.Unschedulable:
			return "", nil
		case pod.Status.Phase == corev1.PodFailed:
			return "", fmt.Errorf("no pod starts on %s: %s", node.Name, pod.Status.Message)
		case pod.Status.PodIP == "":
			return "no pod starts on " + node.Name + ": " + complaint(ctx, env, pod), ctx.Err()
		}
		address = pod.Status.PodIP
		return "", nil
	})
	return address, err
}

// passing has a wait go on through an error of the API, which may have just restarted.
func passing(ctx context.Context, err error) (string, error) {
	return "the Kubernetes API answers: " + err.Error(), ctx.Err()
}

// complaint returns the kubelet's latest about a pod.
func complaint(ctx context.Context, env *step.Env, pod *corev1.Pod) string {
	events, err := client.Of(env).Typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID),
	})
	if err != nil || len(events.Items) == 0 {
		return "its kubelet has not said why"
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message
}

// remove does not wait for the kubelet, since one that cannot set up a pod's network cannot take it down either.
func remove(env *step.Env, node *corev1.Node) {
	ctx, cancel := env.Tidying()
	defer cancel()
	err := client.Of(env).Typed.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, *metav1.NewDeleteOptions(0),
		metav1.ListOptions{LabelSelector: label, FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		env.Say("the pod with the label %s is still on %s: %v", label, node.Name, err)
	}
}
