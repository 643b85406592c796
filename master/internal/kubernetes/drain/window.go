package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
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
		case crowd.recovering && d.args.Force:
			d.Say("going on, though after %s %v", timeout, err)
			d.impatient = true
		case crowd.recovering:
			return fmt.Errorf("not drained, since after %s %w. %s", timeout, err, forgetEvictions)
		case !crowd.busy:
			return fmt.Errorf("not drained, since after %s %w. Fix what is out, or update it first with --limit, or raise the batch", timeout, err)
		}
	}
}

// crowd is the nodes that fill a window. The zero one leaves room.
type crowd struct {
	text string
	// busy is set if the run is at work on one of them.
	busy bool
	// recovering is set where the window has room, but what an earlier drain evicted is not ready again.
	recovering bool
}

func (d *drainer) admit(ctx context.Context) (crowd, error) {
	d.api.Admitting.Lock()
	defer d.api.Admitting.Unlock()
	if found, err := d.crowd(ctx); found.text != "" || err != nil {
		return found, err
	}
	if lack, err := d.unrecovered(ctx); lack != "" || err != nil {
		return crowd{text: lack, recovering: true}, err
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

func (d *drainer) unrecovered(ctx context.Context) (string, error) {
	node, err := d.api.Node(ctx, d.Node)
	// One that is out already takes nothing more from the cluster.
	if err != nil || d.impatient || standingOf(node).out != "" {
		return "", err
	}
	return unrecovered(ctx, d.api, node.Name)
}

func (d *drainer) crowd(ctx context.Context) (crowd, error) {
	own, err := d.api.NodeName(d.Node)
	window := d.Window()
	if err != nil || window.Size == 0 || window.Size >= len(window.Nodes) {
		return crowd{}, err
	}
	var found crowd
	_, err = d.nodes.obstacle(ctx, d.api.Typed.CoreV1().Nodes(), func(nodes map[string]standing) string {
		found = d.crowdAmong(nodes, own, window)
		return found.text
	})
	return found, err
}

func (d *drainer) crowdAmong(nodes map[string]standing, own string, window orchestrate.Window) crowd {
	// One that is out already takes nothing more from the cluster.
	if node, exists := nodes[own]; node.out != "" || !exists {
		return crowd{}
	}
	var out []string
	var busy bool
	for _, peer := range d.api.Minions.Nodes() {
		if reason := nodes[client.ClaimedName(peer)].out; reason != "" && slices.Contains(window.Nodes, peer.ID) {
			out, busy = append(out, peer.ID+" "+reason), busy || slices.Contains(window.Busy, peer.ID)
		}
	}
	if len(out) < window.Size {
		return crowd{}
	}
	return crowd{text: fmt.Sprintf("the window of %d is full: %s", window.Size, some(out)), busy: busy}
}

// standingOf does not count a Node against a window that only the admin has cordoned, since it still serves.
func standingOf(node *corev1.Node) standing {
	s := standing{ready: client.IsReady(node)}
	if isDrained(node) {
		s.out = "is drained by run " + node.Annotations[OutMark]
	} else if !s.ready {
		s.out = "is NotReady"
	}
	return s
}

func isDrained(node *corev1.Node) bool {
	return node.Spec.Unschedulable && metav1.HasAnnotation(node.ObjectMeta, OutMark)
}
