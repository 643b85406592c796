package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// takeOut cordons the Node once its window has room. A node that the run is at work
// on will make room or fail by its own deadlines, so only the wait for others is bounded.
func (d *drainer) takeOut(ctx context.Context) error {
	timeout := d.args.Conduct().Deadline()
	for {
		var crowd crowd
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := d.Await(bounded, func() (string, error) {
			found, err := d.admit(bounded)
			if err != nil {
				return faultOrObstacle(err)
			}
			crowd = found
			return crowd.text, nil
		})
		expired := bounded.Err() != nil && ctx.Err() == nil
		cancel()
		switch {
		case err == nil || !expired:
			return err
		case crowd.text == "":
			return fmt.Errorf("drain timed out after %s: %w", timeout, err)
		case !crowd.busy:
			return fmt.Errorf("not drained, since after %s %w. Mend what is out, or take it first with --limit, or raise the batch", timeout, err)
		}
	}
}

// crowd is the nodes that fill a window. The zero one leaves room.
type crowd struct {
	text string
	// busy is set if the run is at work on one of them.
	busy bool
}

func (d *drainer) admit(ctx context.Context) (crowd, error) {
	d.api.Admitting.Lock()
	defer d.api.Admitting.Unlock()
	if found, err := d.crowd(ctx); found.text != "" || err != nil {
		return found, err
	}
	result, err := amend(ctx, d.Env, func(env *step.Env, node *corev1.Node) edit {
		e := cordoning(env, node)
		if !isDrained(node) {
			e.annotations[OutMark] = env.Run.GetRun()
		}
		return e
	})
	if d.result = result; err == nil {
		d.Say("draining")
	}
	return crowd{}, err
}

func (d *drainer) crowd(ctx context.Context) (crowd, error) {
	own, err := d.api.NodeName(d.Node)
	window := d.Window()
	if err != nil || window.Size == 0 || window.Size >= len(window.Nodes) {
		return crowd{}, err
	}
	nodes, err := d.api.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return crowd{}, err
	}
	reasons := map[string]string{}
	for i := range nodes.Items {
		reasons[nodes.Items[i].Name] = whyOut(&nodes.Items[i])
	}
	// One that is out already takes nothing more from the cluster.
	if reason, exists := reasons[own]; reason != "" || !exists {
		return crowd{}, nil
	}
	var out []string
	var busy bool
	for _, peer := range d.api.Minions.Nodes() {
		if reason := reasons[client.ClaimedName(peer)]; reason != "" && slices.Contains(window.Nodes, peer.ID) {
			out, busy = append(out, peer.ID+" "+reason), busy || slices.Contains(window.Busy, peer.ID)
		}
	}
	if len(out) < window.Size {
		return crowd{}, nil
	}
	return crowd{fmt.Sprintf("the window of %d is full: %s", window.Size, some(out)), busy}, nil
}

// whyOut says why a Node counts against a window, or returns "". One that only the admin has cordoned still serves.
func whyOut(node *corev1.Node) string {
	if isDrained(node) {
		return "is drained by run " + node.Annotations[OutMark]
	} else if !client.IsReady(node) {
		return "is NotReady"
	}
	return ""
}

func isDrained(node *corev1.Node) bool {
	return node.Spec.Unschedulable && metav1.HasAnnotation(node.ObjectMeta, OutMark)
}
