package drain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

const probeTimeout = 10 * time.Second

// Wait is the step kube.wait. It waits until a node is back in its cluster.
type Wait struct {
	plan.OnMaster
	plan.Target
	Version planning.Version `arg:"version"`
	Timeout time.Duration    `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *Wait) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Looks: true} }

// Do implements step.Operation.
func (args *Wait) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	return step.Result{}, env.Await(ctx, func() (string, error) {
		minion, err := client.Of(env).Minion(env.Node)
		if err != nil {
			return "", err
		} else if !minion.Connected {
			return "its minion is not connected", nil
		}
		node, err := client.Of(env).Node(ctx, env.Node)
		if errors.Is(err, client.ErrNoNode) {
			return err.Error(), nil
		} else if err != nil {
			return faultOrObstacle(err)
		}
		if obstacle := notBack(node, value.Str(minion.Grains.At("boot_id")), string(args.Version)); obstacle != "" || !client.IsControlPlane(minion) {
			return obstacle, nil
		}
		if err := probeAPIServer(ctx, env); err != nil && ctx.Err() == nil {
			return "its API server is not ready: " + err.Error(), nil
		}
		return "", ctx.Err()
	})
}

func notBack(node *corev1.Node, bootID, version string) string {
	running := strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v")
	switch {
	case node.Status.NodeInfo.BootID != bootID:
		return fmt.Sprintf("the kubelet of %s has not reported since the node booted", node.Name)
	case version != "" && running != version && !strings.HasPrefix(running, version+"+") && !strings.HasPrefix(running, version+"-"):
		return fmt.Sprintf("the kubelet of %s is at %s, not %s", node.Name, running, version)
	case client.IsReady(node):
		return ""
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return fmt.Sprintf("the Node %s is NotReady: %s", node.Name, condition.Message)
		}
	}
	return fmt.Sprintf("the Node %s is NotReady", node.Name)
}

func probeAPIServer(ctx context.Context, env *step.Env) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	server, err := client.Of(env).APIServer(ctx, env.Node)
	if err != nil {
		return err
	}
	var status int
	if err = server.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).StatusCode(&status).Error(); err != nil && status != 0 {
		return fmt.Errorf("/readyz answers %d", status)
	}
	return err
}

// faultOrObstacle has a wait go on through the API's own errors, which may pass, and end at any other.
func faultOrObstacle(err error) (string, error) {
	if status, is := errors.AsType[*apierrors.StatusError](err); is && status.ErrStatus.Code >= http.StatusTooManyRequests {
		return "the Kubernetes API answers: " + err.Error(), nil
	}
	return "", err
}
