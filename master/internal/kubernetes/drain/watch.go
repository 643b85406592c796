package drain

import (
	"context"
	"time"

	"github.com/sourcegraph/conc/panics"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A watch on an API server that has fallen behind stays silent, so none is trusted for longer.
const watchTrust = 30 * time.Second

// standing is what waits read of a Node.
type standing struct {
	ready bool
	// out says why it counts against a window, or is empty.
	out string
}

// nodeWatch spares a wait from listing every Node at each look.
type nodeWatch struct {
	listed map[string]standing
	// current ends once listed may be out of date.
	current context.Context
	// crash hands a panic of the watch to the step.
	crash panics.Catcher
}

// obstacle returns what judge says of the Nodes, by name. Only a new list can end a wait, since a watch may lag.
func (w *nodeWatch) obstacle(ctx context.Context, api typedcorev1.NodeInterface, judge func(map[string]standing) string) (string, error) {
	w.crash.Repanic()
	if w.current != nil && w.current.Err() == nil {
		if found := judge(w.listed); found != "" {
			return found, nil
		}
	}
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	listed := map[string]standing{}
	for i := range list.Items {
		listed[list.Items[i].Name] = standingOf(&list.Items[i])
	}
	found := judge(listed)
	if w.current = nil; found != "" {
		current, outdate := context.WithTimeout(ctx, watchTrust)
		w.listed, w.current = listed, current
		go func() {
			defer outdate()
			w.crash.Try(func() { awaitChange(current, api, list.ResourceVersion, listed) })
		}()
	}
	return found, nil
}

// awaitChange returns when a Node is no longer as it was listed, or when that cannot be told.
func awaitChange(ctx context.Context, api typedcorev1.NodeInterface, version string, listed map[string]standing) {
	changes, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return
	}
	defer changes.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-changes.ResultChan():
			if node, isNode := event.Object.(*corev1.Node); !isNode || event.Type != watch.Modified || standingOf(node) != listed[node.Name] {
				return
			}
		}
	}
}
