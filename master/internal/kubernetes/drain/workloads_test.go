package drain

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func replicaSet(place metav1.ObjectMeta, wanted, ready int32) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: place, Spec: appsv1.ReplicaSetSpec{Replicas: &wanted}, Status: appsv1.ReplicaSetStatus{ReadyReplicas: ready}}
}

func TestTheNextDrainWaitsUntilAsManyPodsAreReadyAsWere(t *testing.T) {
	for name, test := range map[string]struct {
		wanted, ready int32
		force         bool
		fault         string
	}{
		"one is missing":             {3, 1, false, "the ReplicaSet shop/web has 1 of 2 pods ready since n1 was drained"},
		"the third was never ready":  {3, 2, false, ""},
		"it has been scaled down":    {1, 1, false, ""},
		"force goes on at the limit": {3, 1, true, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, pod("web", "ReplicaSet"), replicaSet(inShop("web"), 3, 2))
			require.NoError(t, c.drain(Drain{}))
			_, err := c.AppsV1().ReplicaSets("shop").Update(t.Context(), replicaSet(inShop("web"), test.wanted, test.ready), metav1.UpdateOptions{})
			require.NoError(t, err)
			_, err = new(Uncordon).Do(t.Context(), c.env)
			require.NoError(t, err)

			c.env.Node = "w2"
			if err = c.drain(Drain{Force: test.force}); test.fault == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, test.fault)
			}
			assert.Equal(t, test.fault == "", c.node("n2").Spec.Unschedulable, name)
		})
	}
}

func TestTheLastDNSServerStaysUntilAnotherServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dns := func(name string) *corev1.Pod {
			p := pod("dns", "ReplicaSet")
			p.Namespace, p.Name, p.Labels = metav1.NamespaceSystem, name, map[string]string{"k8s-app": "kube-dns"}
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			return p
		}
		c := newCluster(t, dns("a"), dns("b"), replicaSet(metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "dns"}, 2, 2))
		require.ErrorContains(t, c.drain(Drain{}), "pod kube-system/a is the last that serves DNS")
		assert.Equal(t, []string{"kube-system/a"}, c.pods())

		homeless := dns("c")
		homeless.Spec.NodeName = ""
		homeless.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		require.NoError(t, c.Tracker().Add(homeless))
		assert.NoError(t, c.drain(Drain{}), "no other will ever serve")
	})
}
