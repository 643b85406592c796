package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// kube-proxy has no readiness probe, so it counts as available before it has written its rules.
const proxySettling = 5 * time.Second

// WaitProxy is the step kube.wait_proxy. While a node's kube-proxy is being replaced, its rules
// stand still, and send requests to the pods that a drain has evicted.
type WaitProxy struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *WaitProxy) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, Looks: true}
}

// Do implements step.Operation.
func (*WaitProxy) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	var watched nodeWatch
	looks := 0
	err := env.Await(ctx, func() (string, error) {
		looks++
		set, err := client.Of(env).Typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return "", nil
		} else if err != nil {
			return faultOrObstacle(err)
		}
		obstacle, err := watched.obstacle(ctx, client.Of(env).Typed.CoreV1().Nodes(), func(nodes map[string]standing) string {
			down := slices.DeleteFunc(slices.Collect(maps.Values(nodes)), func(node standing) bool { return node.ready })
			return proxyObstacle(set, len(down))
		})
		if err != nil {
			return faultOrObstacle(err)
		}
		return obstacle, nil
	})
	if err == nil && looks > 1 {
		time.Sleep(proxySettling)
	}
	return step.Result{}, err
}

// proxyObstacle says what the rollout lacks. NotReady Nodes halt it for as long as they are, so then only the other pods must be up.
func proxyObstacle(set *appsv1.DaemonSet, notReady int) string {
	status := set.Status
	rolls := notReady == 0 && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	switch {
	case status.ObservedGeneration < set.Generation:
		return "kube-controller-manager has not seen the new kube-proxy"
	case rolls && status.UpdatedNumberScheduled < status.DesiredNumberScheduled:
		return fmt.Sprintf("kube-proxy is new on %d of %d nodes", status.UpdatedNumberScheduled, status.DesiredNumberScheduled)
	case int(status.NumberAvailable)+notReady < int(status.DesiredNumberScheduled):
		return fmt.Sprintf("kube-proxy runs on %d of %d nodes", status.NumberAvailable, status.DesiredNumberScheduled)
	}
	return ""
}
