package check

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/plan/migration"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

const podsPerPage = 500

// describe returns what the master knows of a cluster without asking it. Nothing is marked as upgraded or drained.
func describe(env *step.Env) (*Cluster, error) {
	cluster := &Cluster{}
	releases, _ := env.Pillar.At("releases").(*value.Dict)
	for name, holds := range releases.All() {
		if holds, _ := holds.(*value.Dict); holds.At("kubernetes") != nil {
			cluster.Releases = append(cluster.Releases, Release{Name: value.Str(name), Version: value.Str(holds.At("kubernetes"))})
		}
	}
	if written, _ := value.Lookup(env.Pillar, "kubernetes:masters", ":"); written != nil {
		if cluster.Masters, _ = written.(int); cluster.Masters < 1 {
			return nil, fmt.Errorf("the pillar kubernetes:masters is the number of control-plane nodes, and cannot be %.60s", value.Repr(written))
		}
	}
	for _, node := range env.Minions.Nodes() {
		minion := Minion{ID: node.ID, Role: roleOf(node), Release: migration.Release(node.Grains), Silent: !node.Connected}
		if minion.Role == "" {
			continue
		}
		minion.Unfinished = node.Grains.At("kubernetes_upgrade_from") == minion.Release
		if minion.Role != EtcdHost {
			minion.NodeName, minion.Unnamed = client.Of(env).NodeName(node.ID)
		}
		cluster.Minions = append(cluster.Minions, minion)
	}
	return cluster, nil
}

func roleOf(node orchestrate.Node) Role {
	roles, _ := value.Items(node.Grains.At("roles"))
	for _, role := range []Role{ControlPlane, EtcdHost, Worker} {
		if slices.Contains(roles, any(string(role))) {
			return role
		}
	}
	return ""
}

// list fills in what the API knows.
func list(ctx context.Context, env *step.Env, cluster *Cluster) error {
	api := client.Of(env).Typed
	nodes, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	budgets, err := api.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	cluster.Nodes, cluster.Budgets = nodes.Items, budgets.Items
	for options := (metav1.ListOptions{Limit: podsPerPage}); ; {
		page, err := api.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return err
		}
		for i := range page.Items {
			cluster.Pods = append(cluster.Pods, outline(&page.Items[i]))
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}

// outline keeps what the rules read of a pod, since a cluster may have very many.
func outline(pod *corev1.Pod) corev1.Pod {
	kept := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels,
			OwnerReferences: pod.OwnerReferences, DeletionTimestamp: pod.DeletionTimestamp},
		Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, Conditions: pod.Status.Conditions},
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		kept.Annotations, kept.Spec.Containers = pod.Annotations, pod.Spec.Containers
	}
	return kept
}
