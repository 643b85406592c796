package drain

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	kubetesting "k8s.io/client-go/testing"

	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
	"orch/proto"
)

// cluster has the minions w1 to w3, whose Nodes are n1 to n3. All its pods are on n1, and the step is about w1.
// It is for a synctest bubble, where waits take no time.
type cluster struct {
	*fake.Clientset
	t       *testing.T
	env     *step.Env
	minions minions
}

type minions []orchestrate.Node

func (m minions) Nodes() []orchestrate.Node { return m }

func (minions) Call(context.Context, string, string, *value.Dict) (any, error) {
	return nil, errors.ErrUnsupported
}

func newCluster(t *testing.T, objects ...runtime.Object) *cluster {
	c := &cluster{t: t}
	for _, number := range []string{"1", "2", "3"} {
		c.minions = append(c.minions, orchestrate.Node{ID: "w" + number, Connected: true, Grains: value.NewDict("kubernetes_node", "n"+number, "boot_id", "boot")})
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "n" + number},
			// The controller manager would add it on seeing the cordon.
			Spec:   corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}}},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	c.Clientset = fake.NewSimpleClientset(objects...)
	c.PrependReactor("create", "pods", c.evict)
	c.env = &step.Env{Shared: step.Sharing(&client.Client{Typed: c, Minions: c.minions}), Node: "w1", Run: &proto.RunStarted{Run: "RUN"},
		Lifetime: t.Context(), Window: func() orchestrate.Window { return orchestrate.Window{} }}
	return c
}

// evict refuses a pod with the label "held", and leaves one with the label "slow" stopping for ever.
func (c *cluster) evict(action kubetesting.Action) (bool, runtime.Object, error) {
	eviction := action.(kubetesting.CreateAction).GetObject().(*policyv1.Eviction)
	object, err := c.Tracker().Get(action.GetResource(), eviction.Namespace, eviction.Name)
	if err != nil {
		return true, nil, err
	}
	switch pod := object.(*corev1.Pod); pod.Labels["is"] {
	case "held":
		refusal := apierrors.NewTooManyRequests("it would violate the budget", 0)
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
		return true, nil, refusal
	case "slow":
		pod.DeletionTimestamp = new(metav1.Now())
		return true, nil, c.Tracker().Update(action.GetResource(), pod, pod.Namespace)
	}
	return true, nil, c.Tracker().Delete(action.GetResource(), eviction.Namespace, eviction.Name)
}

// pod returns one with the label is=name, and a controller of that kind or none.
func pod(name, kind string, volumes ...corev1.Volume) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"is": name}},
		Spec:       corev1.PodSpec{NodeName: "n1", Volumes: volumes},
	}
	if kind != "" {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
	}
	return p
}

func inShop(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func (c *cluster) node(name string) *corev1.Node {
	node, err := c.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	return node
}

func (c *cluster) change(name string, changes ...func(*corev1.Node)) {
	node := c.node(name)
	for _, change := range changes {
		change(node)
	}
	_, err := c.CoreV1().Nodes().Update(c.t.Context(), node, metav1.UpdateOptions{})
	require.NoError(c.t, err)
}

func notReady(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown }

func cordoned(node *corev1.Node) { node.Spec.Unschedulable = true }

func drainedEarlier(node *corev1.Node) {
	node.Spec.Unschedulable, node.Annotations = true, map[string]string{CordonMark: "OLD", OutMark: "OLD"}
}

func attached(handles ...string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.VolumesAttached = nil
		for _, handle := range handles {
			node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: corev1.UniqueVolumeName("kubernetes.io/csi/disks^" + handle)})
		}
	}
}

func (c *cluster) pods() []string {
	list, err := c.CoreV1().Pods("").List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return podNames(list.Items)
}

// drain has a deadline of a minute.
func (c *cluster) drain(args Drain) error {
	args.Timeout = time.Minute
	_, err := args.Do(c.t.Context(), c.env)
	return err
}

func (c *cluster) window(size int, busy ...string) {
	c.env.Window = func() orchestrate.Window {
		return orchestrate.Window{Size: size, Nodes: []string{"w1", "w2", "w3"}, Busy: busy}
	}
}
