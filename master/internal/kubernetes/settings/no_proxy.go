package settings

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// checkProxy lets kubeadm be told that kube-proxy has gone or come only once it has. Only the operator knows when the pod network can do without it.
func checkProxy(ctx context.Context, env *step.Env, wanted bool) error {
	_, err := client.Of(env).Typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && !wanted:
		return errors.New("the pillar kubernetes:kube_proxy is false, but the cluster has one; once the pod network serves Services, " +
			"run: kubectl -n kube-system delete daemonset,configmap kube-proxy")
	case err != nil && wanted:
		return errors.New("the cluster has no kube-proxy; set the pillar kubernetes:kube_proxy to false, or add one with: kubeadm init phase addon kube-proxy")
	}
	return nil
}
