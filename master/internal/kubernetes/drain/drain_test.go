package drain

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kubetesting "k8s.io/client-go/testing"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/client"
)

func TestADrainLeavesDaemonSetsWithTheirVolumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		static := pod("static", "")
		static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		c := newCluster(t, static, &appsv1.DaemonSet{ObjectMeta: inShop("agent")},
			pod("agent", "DaemonSet", corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "logs"}}}),
			pod("web", "ReplicaSet", corev1.Volume{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}),
			&corev1.PersistentVolumeClaim{ObjectMeta: inShop("logs"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}},
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks", VolumeHandle: "logs"}},
			}})
		c.change("n1", attached("logs", "data"))
		require.EqualError(t, c.drain(Drain{}), "drain timed out after 1m0s: volumes are still attached: kubernetes.io/csi/disks^data; it is uncordoned")
		require.NoError(t, c.drain(Drain{AllowAttachedVolumes: true}))
		c.change("n1", attached("logs"))
		require.NoError(t, c.drain(Drain{}))
		assert.ElementsMatch(t, []string{"shop/agent", "shop/static"}, c.pods())
		assert.True(t, IsOurCordon(c.node("n1")))
	})
}

func TestOnlyForceGetsPastABudgetOrABarePod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, pod("held", "StatefulSet"), &policyv1.PodDisruptionBudget{
			ObjectMeta: inShop("db"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"is": "held"}}},
		})
		require.EqualError(t, c.drain(Drain{}),
			"drain timed out after 1m0s: pod shop/held is held by the disruption budget shop/db (0 allowed); it is uncordoned")
		assert.False(t, c.node("n1").Spec.Unschedulable)
		assert.Empty(t, c.node("n1").Annotations)

		require.NoError(t, c.Tracker().Add(pod("bare", "")))
		require.NoError(t, c.Tracker().Add(pod("web", "ReplicaSet")))
		require.ErrorContains(t, c.drain(Drain{}), "no controller would bring back the pods shop/bare")
		assert.Len(t, c.pods(), 3)

		began := time.Now()
		require.NoError(t, c.drain(Drain{Force: true}))
		assert.GreaterOrEqual(t, time.Since(began), time.Minute, "the budget is honoured until the deadline")
		assert.Empty(t, c.pods())
	})
}

func TestADrainWaitsForTheControllersAndTheEndpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meta := inShop("web-1")
		meta.Labels = map[string]string{discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io", discoveryv1.LabelServiceName: "web"}
		c := newCluster(t, pod("web", "ReplicaSet"), &discoveryv1.EndpointSlice{ObjectMeta: meta, Endpoints: []discoveryv1.Endpoint{
			{NodeName: new("n1"), TargetRef: &corev1.ObjectReference{Namespace: "shop", Name: "web", UID: "web"}},
		}})
		taints := c.node("n1").Spec.Taints
		c.change("n1", func(node *corev1.Node) { node.Spec.Taints = nil })
		require.ErrorContains(t, c.drain(Drain{Force: true}), "kube-controller-manager has not acted on the cordon")
		assert.Len(t, c.pods(), 1)

		c.change("n1", func(node *corev1.Node) { node.Spec.Taints = taints })
		require.ErrorContains(t, c.drain(Drain{}), "pod shop/web is still an endpoint of the Service web")
	})
}

func TestANotReadyNodeIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, pod("slow", "ReplicaSet"))
		require.ErrorContains(t, c.drain(Drain{}), "pods have not stopped: shop/slow")

		began := time.Now()
		c.window(1)
		c.change("n2", notReady)
		c.change("n1", notReady, attached("data"))
		taints := c.node("n1").Spec.Taints
		c.change("n1", func(node *corev1.Node) { node.Spec.Taints = nil })
		time.AfterFunc(time.Second, func() { c.change("n1", func(node *corev1.Node) { node.Spec.Taints = taints }) })
		require.ErrorContains(t, c.drain(Drain{}), "its volumes cannot detach")
		require.NoError(t, c.drain(Drain{AllowAttachedVolumes: true}))
		assert.Less(t, time.Since(began), time.Minute)
	})
}

func TestNodesThatAreOutFillTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.window(2)
		c.change("n2", notReady)
		c.change("n3", drainedEarlier)
		require.ErrorContains(t, c.drain(Drain{}), "the window of 2 is full: w2 is NotReady, w3 is drained by run OLD")
		assert.False(t, c.node("n1").Spec.Unschedulable)

		// A node whose turn it is may take longer than the deadline. Then only the admin's cordon is left on it.
		c.window(2, "w3")
		time.AfterFunc(5*time.Minute, func() { c.change("n3", func(node *corev1.Node) { node.Annotations = nil }) })
		began := time.Now()
		require.NoError(t, c.drain(Drain{}))
		assert.GreaterOrEqual(t, time.Since(began), 5*time.Minute)
	})
}

func TestADrainThatWaitsWatchesTheNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.window(1, "w3")
		c.change("n3", drainedEarlier)
		time.AfterFunc(10*time.Second, func() { c.change("n2", attached("data")) })
		time.AfterFunc(20*time.Second, func() { c.change("n3", func(node *corev1.Node) { node.Annotations = nil }) })
		began := time.Now()
		require.NoError(t, c.drain(Drain{}))
		assert.InDelta(t, 20.5, time.Since(began).Seconds(), 0.5, "the watch tells of the room, in simulated time")
		lists := 0
		for _, action := range c.Actions() {
			if action.Matches("list", "nodes") {
				lists++
			}
		}
		assert.Equal(t, 2, lists, "one shows the window full, and one the room")
	})
}

func TestOnlyOurCordonIsLifted(t *testing.T) {
	setAgain := func(node *corev1.Node) {
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
	}
	for name, test := range map[string]struct {
		before []func(*corev1.Node)
		stays  bool
	}{
		"none":                      {},
		"an earlier run's":          {before: []func(*corev1.Node){drainedEarlier}},
		"the admin's":               {[]func(*corev1.Node){cordoned}, true},
		"the admin's, after orch's": {[]func(*corev1.Node){drainedEarlier, setAgain}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t)
			c.change("n1", test.before...)
			require.NoError(t, c.drain(Drain{}))
			assert.Contains(t, standingOf(c.node("n1")).out, "is drained", name)
			_, err := new(Uncordon).Do(t.Context(), c.env)
			require.NoError(t, err)
			assert.Equal(t, test.stays, c.node("n1").Spec.Unschedulable, name)
			assert.Empty(t, c.node("n1").Annotations, name)
		})
	}
}

func TestAnAbortLiftsOnlyThisRunsCordon(t *testing.T) {
	for _, earlier := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, pod("slow", "ReplicaSet"))
			if earlier {
				c.change("n1", drainedEarlier)
			}
			ctx, abort := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, abort)
			_, err := (&Drain{}).Do(ctx, c.env)
			require.Error(t, err)
			assert.Equal(t, earlier, c.node("n1").Spec.Unschedulable)
		})
	}
}

func TestAFailedDrainLeavesWhatAnEarlierRunLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, pod("slow", "ReplicaSet"))
		c.change("n1", drainedEarlier)
		require.ErrorContains(t, c.drain(Drain{}), "it stays cordoned, as run OLD left it")
		assert.Equal(t, "is drained by run OLD", standingOf(c.node("n1")).out)
	})
}

func TestAResumeDrainsAgainOnlyANodeThatIsBackInService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, pod("web", "ReplicaSet"))
		c.env.Confirms = true
		c.change("n1", drainedEarlier)
		require.NoError(t, c.drain(Drain{}))
		assert.Len(t, c.pods(), 1)

		c.change("n1", func(node *corev1.Node) { node.Spec.Unschedulable = false })
		require.NoError(t, c.drain(Drain{}))
		assert.Empty(t, c.pods())

		c.PrependReactor("get", "nodes", func(kubetesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("no answer") })
		require.ErrorContains(t, c.drain(Drain{}), "no answer")
		c.minions[0].Grains.Set("roles", value.NewList("master"))
		require.NoError(t, c.drain(Drain{}))
	})
}

func TestAReadyNodeMustAlsoHaveTheBootAndTheVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		wait := func(bootID, version string) error {
			c.change("n1", func(node *corev1.Node) {
				node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: bootID, KubeletVersion: version}
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := (&Wait{Version: "1.34.3"}).Do(ctx, c.env)
			return err
		}
		assert.ErrorContains(t, wait("earlier", "v1.34.3"), "has not reported since the node booted")
		assert.ErrorContains(t, wait("boot", "v1.34.30"), "is at 1.34.30, not 1.34.3")
		assert.NoError(t, wait("boot", "v1.34.3+vendor"))
		c.change("n1", notReady)
		assert.ErrorContains(t, wait("boot", "v1.34.3"), "is NotReady")
	})
}

func TestAMinionActsOnlyOnANodeOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.minions[0].Grains.Set("kubernetes_node", "n2")
		_, err := new(DeleteNode).Do(t.Context(), c.env)
		require.ErrorContains(t, err, "both w1 and w2 claim the Node n2")

		c.minions[0].Grains.Set("kubernetes_node", "gone")
		require.ErrorIs(t, c.drain(Drain{}), client.ErrNoNode)
		require.NoError(t, c.drain(Drain{Target: plan.Target{Optional: true}}))
	})
}

func TestANodeThatDiedInMidRenameLosesBothItsNodes(t *testing.T) {
	node := func(name, from, uid string) *corev1.Node {
		marks := map[string]string{check.RenamedFrom: from, check.RenamedFromUID: uid}
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: marks}}
	}
	for _, test := range []struct{ claimed, deleted string }{
		{"old", "new old"},
		{"new", "old new"},
		{"liar", "liar"},
	} {
		c := newCluster(t, node("old", "", ""), node("new", "old", "old"), node("stale", "old", "earlier"), node("liar", "n2", ""))
		c.minions[0].Grains.Set("kubernetes_node", test.claimed)
		_, err := new(DeleteNode).Do(t.Context(), c.env)
		require.NoError(t, err)
		var deleted []string
		for _, action := range c.Actions() {
			if action.GetVerb() == "delete" {
				deleted = append(deleted, action.(kubetesting.DeleteAction).GetName())
			}
		}
		assert.Equal(t, strings.Fields(test.deleted), deleted)
	}
}
