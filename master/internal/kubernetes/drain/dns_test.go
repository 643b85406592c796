package drain

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
)

func readyConditions() []corev1.PodCondition {
	return []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func dns(name string) *corev1.Pod {
	p := pod("dns", "ReplicaSet")
	p.Namespace, p.Name, p.Labels = metav1.NamespaceSystem, name, map[string]string{"k8s-app": "kube-dns"}
	p.Status.Conditions = readyConditions()
	return p
}

func stoppingDNS(name string) *corev1.Pod {
	p := dns(name)
	p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(30 * time.Second)))
	return p
}

func (c *cluster) dnsIsReady(name string) bool {
	found, err := c.CoreV1().Pods(metav1.NamespaceSystem).Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	return client.PodIsReady(found)
}

func TestTheLastDNSServerStaysUntilAnotherServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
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

func TestADNSServerThatStopsIsWithdrawnOnceAnotherServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, stoppingDNS("a"))
		require.ErrorContains(t, c.drain(Drain{}), "pods have not stopped")
		assert.True(t, c.dnsIsReady("a"))

		require.NoError(t, c.Tracker().Add(dns("b")))
		require.ErrorContains(t, c.drain(Drain{}), "pods have not stopped")
		assert.False(t, c.dnsIsReady("a"))
	})
}

func TestOnlyTheRolloutThatAnUpgradePausedIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, dns("new"))
		deployments := c.AppsV1().Deployments(metav1.NamespaceSystem)
		deployment, err := deployments.Create(t.Context(), &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: "coredns", Labels: dns("").Labels},
			Spec:       appsv1.DeploymentSpec{Paused: true, Replicas: new(int32(1))},
			Status:     appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1, AvailableReplicas: 1},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		roll := func() error {
			_, err := deployments.Update(t.Context(), deployment, metav1.UpdateOptions{})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_, failure := new(RollDNS).Do(ctx, c.env)
			deployment, err = deployments.Get(t.Context(), "coredns", metav1.GetOptions{})
			require.NoError(t, err)
			return failure
		}

		require.NoError(t, roll())
		assert.True(t, deployment.Spec.Paused)

		deployment.Annotations = map[string]string{rolloutMark: "pending"}
		require.EqualError(t, roll(), "CoreDNS has 0 of 1 new pods ready")
		assert.False(t, deployment.Spec.Paused)

		deployment.Status.Replicas = 1
		require.NoError(t, c.Tracker().Add(stoppingDNS("old")))
		require.EqualError(t, roll(), "pods have not stopped: kube-system/old")
		assert.False(t, c.dnsIsReady("old"))
		assert.True(t, c.dnsIsReady("new"))

		time.Sleep(time.Minute)
		require.NoError(t, roll(), "its node is dead")
		assert.Empty(t, deployment.Annotations)
	})
}
