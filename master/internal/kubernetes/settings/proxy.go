package settings

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/drain"
)

const (
	settingsMark = "orch/settings"
	// kube-proxy has no readiness probe, so without this a rollout would go on past one that is about to crash.
	steadySeconds = 10
	proxyLogLines = 3
)

// configureProxy has the DaemonSet replace its pods, which it does one node at a time. It fails as soon as a new one keeps crashing.
func (r *rollout) configureProxy(ctx context.Context, configuration document) error {
	if err := proxySource().write(ctx, r.env, configuration); err != nil {
		return err
	}
	mark := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, configuration)))
	patch := fmt.Appendf(nil, `{"spec": {"minReadySeconds": %d, "template": {"metadata": {"annotations": {%q: %q}}}}}`, steadySeconds, settingsMark, mark)
	_, err := client.Of(r.env).Typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, "kube-proxy", types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: client.Manager})
	if err != nil {
		return err
	}
	watched, stop := context.WithCancelCause(ctx)
	var watcher conc.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() { stop(r.awaitCrash(watched, mark)) })
	if _, err = (&drain.WaitProxy{}).Do(watched, r.env); ctx.Err() == nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return err
}

// awaitCrash returns the failure of a kube-proxy that has the marked settings.
func (r *rollout) awaitCrash(ctx context.Context, mark string) error {
	pods := client.Of(r.env).Typed.CoreV1().Pods(metav1.NamespaceSystem)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Second):
		}
		list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-proxy", ResourceVersion: "0"})
		if err != nil {
			continue
		}
		for _, pod := range list.Items {
			if pod.Annotations[settingsMark] == mark && slices.ContainsFunc(pod.Status.ContainerStatuses, keepsCrashing) {
				log, _ := pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(proxyLogLines))}).DoRaw(ctx) // The crash counts without it too.
				return fmt.Errorf("kube-proxy crashed on %s. Its log:\n%.900s", pod.Spec.NodeName, strings.TrimSpace(string(log)))
			}
		}
	}
}

// keepsCrashing holds while the kubelet backs off, which is also when the last run's log stays in place.
func keepsCrashing(status corev1.ContainerStatus) bool {
	return status.RestartCount > 0 && status.State.Running == nil
}
