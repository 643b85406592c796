package rename

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// Check is the step kube.check_rename. It fails if a node's Node could not be renamed.
type Check struct{ Renaming }

// Conduct implements step.Operation.
func (*Check) Conduct() plan.Conduct { return plan.Conduct{Looks: true, Predicts: true} }

// Do implements step.Operation.
func (args *Check) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	m, err := survey(ctx, env, &args.Renaming)
	if err != nil || m == nil {
		return step.Result{}, err
	}
	if !m.switched() {
		_, err = m.check(ctx)
	}
	return step.Result{Comment: fmt.Sprintf("%s is to become %s", m.from, m.to)}, err
}

func hostname(minion orchestrate.Node) string {
	name, _ := minion.Grains.At("nodename").(string)
	return strings.ToLower(name)
}

// check refuses a rename that could not be finished. It returns the node's request for a certificate.
func (m *move) check(ctx context.Context) (string, error) {
	if len(validation.IsDNS1123Subdomain(m.to)) > 0 || len(validation.IsValidLabelValue(m.to)) > 0 {
		return "", fmt.Errorf("its hostname %.80q cannot name a Node; give it one of at most 63 letters, digits, dashes and dots", m.to)
	}
	for _, other := range m.env.Minions.Nodes() {
		if other.ID != m.env.Node && client.ClaimedName(other) != "" && hostname(other) == m.to {
			return "", fmt.Errorf("%s and %s both have the hostname %s, so their Nodes cannot be named after it; change one", m.env.Node, other.ID, m.to)
		}
	}
	if twin, err := m.nodes.Get(ctx, m.to, metav1.GetOptions{}); err == nil && twin.Annotations[oldUIDMark] != string(m.node.UID) {
		return "", m.taken()
	} else if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if err := m.checkVolumes(ctx); err != nil {
		return "", err
	}
	request, err := m.env.Minions.Call(ctx, m.env.Node, "kubelet.request_name", value.NewDict("old", m.from, "new", m.to))
	return value.Str(request), err
}

func (m *move) taken() error {
	return fmt.Errorf("%s cannot become %s, since another Node has that name; delete that one if it is left over, or change the hostname", m.from, m.to)
}

func (m *move) checkVolumes(ctx context.Context) error {
	volumes, err := client.Of(m.env).Typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var pinned []string
	for _, volume := range volumes.Items {
		if m.pins(volume.Spec.NodeAffinity) {
			pinned = append(pinned, volume.Name)
		}
	}
	if len(pinned) == 0 {
		return nil
	}
	return fmt.Errorf("volumes are pinned to the name %s, and could not be used after a rename: %s; move their data and delete them, or leave the node out with --limit",
		m.from, strings.Join(pinned[:min(len(pinned), 20)], ", "))
}

// pins looks at every key, since storage drivers put the Node's name in labels of their own.
func (m *move) pins(affinity *corev1.VolumeNodeAffinity) bool {
	if affinity == nil || affinity.Required == nil {
		return false
	}
	for _, term := range affinity.Required.NodeSelectorTerms {
		for _, need := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			name := m.from
			if need.Key == corev1.LabelHostname {
				name = m.node.Labels[corev1.LabelHostname]
			}
			survives := need.Key == corev1.LabelHostname && slices.Contains(need.Values, m.to)
			if need.Operator == corev1.NodeSelectorOpIn && slices.Contains(need.Values, name) && !survives {
				return true
			}
		}
	}
	return false
}

// checkDrained protects workloads: under its new name the kubelet ends every pod of the old Node, whatever their budgets say.
func (m *move) checkDrained(ctx context.Context) error {
	if !m.node.Spec.Unschedulable {
		return fmt.Errorf("the Node %s is not cordoned; put kube.drain before this step", m.from)
	}
	pods, err := m.pods(ctx, m.from)
	for _, pod := range pods {
		owner := metav1.GetControllerOf(&pod)
		comesBack := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || owner != nil && owner.Kind == "DaemonSet"
		over := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if !comesBack && !over {
			return fmt.Errorf("the Node %s still runs the pod %s/%s; drain it first", m.from, pod.Namespace, pod.Name)
		}
	}
	return err
}
