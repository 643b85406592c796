package check

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// addPod adds a ready pod of the app db, with a controller of a kind or with none.
func (c *Cluster) addPod(id, kind string) *corev1.Pod {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprintf("db-%d", len(c.Pods)), Labels: map[string]string{"app": "db"}},
		Spec:       corev1.PodSpec{NodeName: id + ".example"},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	if kind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "db", Controller: new(true)}}
	}
	c.Pods = append(c.Pods, pod)
	return &c.Pods[len(c.Pods)-1]
}

func TestBudgets(t *testing.T) {
	amount := func(text string) *intstr.IntOrString {
		if text == "" {
			return nil
		}
		return new(intstr.Parse(text))
	}
	for name, test := range map[string]struct {
		least, most string
		arrange     func(*Cluster)
		force       bool
		refused     []string
	}{
		"room for one":                 {least: "1"},
		"a percentage that leaves one": {least: "50%"},
		"maxUnavailable rounds up":     {most: "1%"},
		"every replica":                {least: "2", refused: []string{"shop/db can never allow an eviction (minAvailable is 2, of 2), and holds pod db-0 on w1;"}},
		"minAvailable rounds up":       {least: "51%", refused: []string{"minAvailable is 51%, of 2"}},
		"none unavailable":             {most: "0", refused: []string{"maxUnavailable is 0"}},
		"no percent unavailable":       {most: "0%", refused: []string{"maxUnavailable is 0%"}},
		"no amount":                    {refused: []string{"neither minAvailable nor maxUnavailable"}},
		"forced":                       {most: "0", force: true},

		"a replica that waits for a cordoned node": {least: "1", arrange: func(c *Cluster) {
			c.Pods[1].Spec.NodeName, c.Pods[1].Status = "", corev1.PodStatus{Phase: corev1.PodPending}
		}},
		"a replica that is yet to be made": {least: "50%", arrange: func(c *Cluster) { c.Pods, c.Budgets[0].Status.ExpectedPods = c.Pods[:1], 2 }},
		"a replica that has ended":         {least: "1", arrange: func(c *Cluster) { c.Pods[1].Status.Phase = corev1.PodFailed }, refused: []string{"of 1"}},
		"on nodes that are not drained":    {most: "0", arrange: func(c *Cluster) { c.spare("w1", "w2") }},
		"in another namespace":             {most: "0", arrange: func(c *Cluster) { c.Budgets[0].Namespace = "other" }},
		"with no selector":                 {most: "0", arrange: func(c *Cluster) { c.Budgets[0].Spec.Selector = nil }},
		"with an empty selector":           {most: "0", arrange: func(c *Cluster) { c.Budgets[0].Spec.Selector = &metav1.LabelSelector{} }, refused: []string{"shop/db"}},
		"over a DaemonSet":                 {most: "0", arrange: func(c *Cluster) { c.Pods = nil; c.addPod("w1", "DaemonSet") }},
		"over a pod that has not started":  {most: "0", arrange: func(c *Cluster) { c.Pods = nil; c.addPod("w1", "Job").Status.Phase = corev1.PodPending }},
		"that lets unhealthy pods go": {most: "0", arrange: func(c *Cluster) {
			c.Budgets[0].Spec.UnhealthyPodEvictionPolicy, c.Pods[0].Status.Conditions = new(policyv1.AlwaysAllow), nil
		}, refused: []string{"holds pod db-1 on w2"}},
		"that Kubernetes cannot work out": {most: "1", arrange: func(c *Cluster) {
			c.Budgets[0].Status.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason, Message: "no scale"}}
		}, refused: []string{"give it a whole number as minAvailable: no scale"}},
		"two over one pod": {least: "1", arrange: func(c *Cluster) {
			c.Budgets = append(c.Budgets, c.Budgets[0])
			c.Budgets[1].Name = "all"
		}, refused: []string{"pod shop/db-0 on w1 can never be evicted, since the disruption budgets db and all both cover it"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := healthy("w1 w2")
			c.addPod("w1", "StatefulSet")
			c.addPod("w2", "StatefulSet")
			c.Budgets = []policyv1.PodDisruptionBudget{{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
				Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: amount(test.least), MaxUnavailable: amount(test.most),
					Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
			}}
			if test.arrange != nil {
				test.arrange(c)
			}
			assertRefusals(t, c.Allows(Change{Force: test.force}), test.refused...)
		})
	}
}

func TestPreviewNamesPodsThatNothingBringsBack(t *testing.T) {
	c := healthy("m1 w1 w2")
	c.spare("w2")
	c.addPod("w1", "").Name = "bare"
	c.addPod("w1", "ReplicaSet")
	c.addPod("w1", "").Status.Phase = corev1.PodSucceeded
	c.addPod("w2", "")
	var lines []string
	for _, pod := range c.Preview(Change{}).UnmanagedPods {
		lines = append(lines, pod.Pod+" on "+pod.Node)
	}
	assert.Equal(t, []string{"shop/bare on w1"}, lines)
}

func TestANodeMayLeaveAClusterThatIsUnfit(t *testing.T) {
	c, leaving := healthy("m1 m2 m3 w1 w2"), Change{Leaving: true}
	c.Masters, c.Etcd = 2, errors.New("m3 is dead")
	c.dropNode("w2")
	assertRefusals(t, c.Allows(leaving))

	c.minion("m2").Role = Worker
	c.addPod("w1", "ReplicaSet")
	c.Budgets = []policyv1.PodDisruptionBudget{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MaxUnavailable: new(intstr.FromInt32(0))},
	}}
	assertRefusals(t, c.Allows(leaving), "m2 is a control-plane node, and lacks the role master", "can never allow an eviction")
}
