// Package rename gives a Node the name of its node's host.
//
// A name cannot be changed, so a twin is made, the kubelet moves to it, and the old Node is deleted. The twin
// bears marks until all is done, and the kubelet's certificate says which side of the move a repeated step is on.
package rename

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/step"
)

// Annotations of the twin, which name the old Node.
const (
	oldNameMark = check.RenamedFrom
	oldUIDMark  = check.RenamedFromUID
)

// move is the rename of one Node.
type move struct {
	env      *step.Env
	nodes    typedcorev1.NodeInterface
	from, to string
	// node is the one that the kubelet's certificate named when the step began.
	node *corev1.Node
}

// Renaming says which Nodes are to take their node's hostname, by their present names.
type Renaming struct {
	plan.OnMaster
	plan.Target
	Matching planning.Pattern `arg:"matching" default:".*"`
}

// survey returns the rename that the step's node needs or has begun, or nil.
func survey(ctx context.Context, env *step.Env, args *Renaming) (*move, error) {
	minion, err := client.Of(env).Minion(env.Node)
	if err != nil {
		return nil, err
	}
	node, err := client.Of(env).Node(ctx, env.Node)
	if err != nil {
		return nil, err
	}
	m := &move{env: env, nodes: client.Of(env).Typed.CoreV1().Nodes(), from: node.Name, to: hostname(minion), node: node}
	if from := node.Annotations[oldNameMark]; from != "" {
		m.from, m.to = from, node.Name
	}
	if m.from == m.to || !args.Matching.Matches(m.from) {
		return nil, nil
	}
	// A kubelet can write its own Node's annotations, and must not have another's deleted by that.
	for _, other := range env.Minions.Nodes() {
		if other.ID != env.Node && client.ClaimedName(other) == m.from {
			return nil, fmt.Errorf("the Node %s says that it was %s, which is the Node of %s; remove its annotation %s", m.to, m.from, other.ID, oldNameMark)
		}
	}
	return m, nil
}

func (m *move) switched() bool { return m.node.Name == m.to }

// Node is the step kube.rename_node. It gives a drained node's Node the node's hostname.
type Node struct {
	Renaming
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *Node) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Predicts: true} }

// Do implements step.Operation.
func (args *Node) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	m, err := survey(ctx, env, &args.Renaming)
	if err != nil || m == nil {
		return step.Result{}, err
	} else if env.Test {
		return step.Changed("rename the Node %s to %s", m.from, m.to), nil
	}
	var certificate string
	if !m.switched() {
		if certificate, err = m.prepare(ctx); err != nil {
			return step.Result{}, err
		}
	}
	env.Say("moving the kubelet from %s to %s", m.from, m.to)
	if _, err := env.Minions.Call(ctx, env.Node, "kubelet.rename", value.NewDict("old", m.from, "new", m.to, "certificate", certificate)); err != nil {
		return step.Result{}, err
	}
	for _, stage := range []stage{m.arrive, m.deleteOld, m.reclaimRange, m.deleteOldPods, m.finish} {
		if err := m.until(ctx, stage); err != nil {
			return step.Result{}, err
		}
	}
	return step.Changed("renamed the Node %s to %s", m.from, m.to), nil
}

// stage is tried again for as long as it names an obstacle.
type stage func(context.Context) (obstacle string, err error)

// until outlasts conflicts and the faults of an API server, which on a control-plane node is being restarted.
func (m *move) until(ctx context.Context, try stage) error {
	return m.env.Await(ctx, func() (string, error) {
		obstacle, err := try(ctx)
		if status, is := errors.AsType[*apierrors.StatusError](err); is && (status.ErrStatus.Code == http.StatusConflict || status.ErrStatus.Code >= http.StatusTooManyRequests) {
			return err.Error(), nil
		}
		return obstacle, err
	})
}

// prepare makes the twin, and returns the kubelet's certificate for it.
func (m *move) prepare(ctx context.Context) (string, error) {
	if err := m.checkDrained(ctx); err != nil {
		return "", err
	}
	request, err := m.check(ctx)
	if err != nil {
		return "", err
	}
	certificate, err := m.sign(ctx, request)
	if err != nil {
		return "", err
	}
	return certificate, m.until(ctx, m.makeTwin)
}

// makeTwin also brings up to date one that an earlier attempt left. A kubelet that registered by itself would be given another pod range.
func (m *move) makeTwin(ctx context.Context) (string, error) {
	old, err := m.nodes.Get(ctx, m.from, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	twin := &corev1.Node{Spec: old.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: m.to, Labels: maps.Clone(old.Labels), Annotations: maps.Clone(old.Annotations), OwnerReferences: old.OwnerReferences,
	}}
	// The kubelet admits pods by what its Node says that it can hold. With nothing there it would refuse the control plane's, for good.
	twin.Status = corev1.NodeStatus{
		Capacity: old.Status.Capacity, Allocatable: old.Status.Allocatable, NodeInfo: old.Status.NodeInfo,
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "Renaming",
			Message: "the kubelet has not moved here from " + m.from, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}},
	}
	metav1.SetMetaDataLabel(&twin.ObjectMeta, corev1.LabelHostname, m.to)
	metav1.SetMetaDataAnnotation(&twin.ObjectMeta, oldNameMark, m.from)
	metav1.SetMetaDataAnnotation(&twin.ObjectMeta, oldUIDMark, string(old.UID))
	if !drain.IsOurCordon(old) {
		delete(twin.Annotations, drain.CordonMark)
	}
	earlier, err := m.nodes.Get(ctx, m.to, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = m.nodes.Create(ctx, twin, metav1.CreateOptions{FieldManager: client.Manager})
	case err == nil && earlier.Annotations[oldUIDMark] != string(old.UID):
		err = m.taken()
	case err == nil:
		twin.ResourceVersion = earlier.ResourceVersion
		_, err = m.nodes.Update(ctx, twin, metav1.UpdateOptions{FieldManager: client.Manager})
	}
	return "", err
}

func (m *move) pods(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := client.Of(m.env).Typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// arrive waits for the kubelet, and for the control plane's pods, which start afresh because their names hold the Node's.
func (m *move) arrive(ctx context.Context) (string, error) {
	twin, err := m.nodes.Get(ctx, m.to, metav1.GetOptions{})
	if err != nil {
		return "", err
	} else if !client.IsReady(twin) {
		return fmt.Sprintf("the Node %s is not Ready; see the kubelet's log", m.to), nil
	}
	before, err := m.pods(ctx, m.from)
	if err != nil {
		return "", err
	}
	after, err := m.pods(ctx, m.to)
	for _, old := range before {
		name := strings.TrimSuffix(old.Name, m.from) + m.to
		isControlPlane := metav1.HasAnnotation(old.ObjectMeta, corev1.MirrorPodAnnotationKey) && old.Labels["tier"] == "control-plane"
		if isControlPlane && !slices.ContainsFunc(after, func(pod corev1.Pod) bool { return pod.Name == name && client.PodIsReady(&pod) }) {
			return fmt.Sprintf("the pod %s/%s is not Ready", old.Namespace, name), err
		}
	}
	return "", err
}

func (m *move) deleteOld(ctx context.Context) (string, error) {
	twin, err := m.nodes.Get(ctx, m.to, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	old, err := m.nodes.Get(ctx, m.from, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	uid := twin.Annotations[oldUIDMark]
	if string(old.UID) != uid {
		return "", fmt.Errorf("something else has registered a Node %s since the kubelet left it; find out what, and delete that Node", m.from)
	}
	if err := m.nodes.Delete(ctx, m.from, *metav1.NewPreconditionDeleteOptions(uid)); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	return fmt.Sprintf("the old Node %s is not gone yet; its finalizers are %v", m.from, old.Finalizers), nil
}

// reclaimRange changes the twin. The controller manager frees a deleted Node's pod range without asking who else
// has it, and marks it as used again at any change to a Node that has it. The bridge's routes do likewise.
func (m *move) reclaimRange(ctx context.Context) (string, error) {
	twin, err := m.unmark(ctx, oldUIDMark)
	if err != nil {
		return "", err
	}
	all, err := m.nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, other := range all.Items {
		if other.Name != m.to && other.Spec.PodCIDR != "" && other.Spec.PodCIDR == twin.Spec.PodCIDR {
			return "", fmt.Errorf("the Node %s was given %s, the pod range of %s, while that was being renamed; delete it and have it register again",
				other.Name, other.Spec.PodCIDR, m.to)
		}
	}
	return "", nil
}

func (m *move) unmark(ctx context.Context, mark string) (*corev1.Node, error) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, mark)
	return m.nodes.Patch(ctx, m.to, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: client.Manager})
}

// deleteOldPods does at once what Kubernetes would in a minute. Until then kubeadm would count an API server too many.
func (m *move) deleteOldPods(ctx context.Context) (string, error) {
	pods, err := m.pods(ctx, m.from)
	for _, pod := range pods {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := client.Of(m.env).Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options); err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
	}
	return "", err
}

func (m *move) finish(ctx context.Context) (string, error) {
	if _, err := m.env.Minions.Call(ctx, m.env.Node, "kubelet.finish_rename", nil); err != nil {
		return "", err
	}
	_, err := m.unmark(ctx, oldNameMark)
	return "", err
}
