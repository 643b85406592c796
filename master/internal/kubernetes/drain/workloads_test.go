package drain

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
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

func TestTheNextDrainWaitsForThePodsOfAnyController(t *testing.T) {
	for name, test := range map[string]struct {
		successor corev1.PodStatus
		fault     string
	}{
		"starting": {corev1.PodStatus{Phase: corev1.PodRunning}, "the StatefulSet.example.org shop/db has 0 of 1 pods ready since n1 was drained"},
		"ready":    {corev1.PodStatus{Conditions: readyConditions()}, ""},
		"finished": {corev1.PodStatus{Phase: corev1.PodSucceeded}, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := pod("db", "StatefulSet")
			db.OwnerReferences[0].APIVersion, db.Status.Conditions = "example.org/v1", readyConditions()
			c := newCluster(t, db)
			require.NoError(t, c.drain(Drain{}))
			_, err := new(Uncordon).Do(t.Context(), c.env)
			require.NoError(t, err)
			db.Status = test.successor
			require.NoError(t, c.Tracker().Add(db))

			lack, err := unrecovered(t.Context(), client.Of(c.env), "n2")

			require.NoError(t, err)
			assert.Equal(t, test.fault, lack, name)
		})
	}
}
