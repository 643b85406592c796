package drain

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	kubetesting "k8s.io/client-go/testing"

	"orch/master/internal/kubernetes/client"
)

// The driver can make a panic the step's failure only if it comes on the step's own goroutine.
func TestAPanicBesideAStepReachesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, pod("web", "ReplicaSet"))
		c.PrependReactor("create", "pods", func(kubetesting.Action) (bool, runtime.Object, error) { panic("a slip") })
		d := &drainer{api: &client.Client{Typed: c}}
		assert.Panics(t, func() { _, _ = d.evict(t.Context(), []corev1.Pod{*pod("web", "ReplicaSet")}) })

		c.PrependWatchReactor("nodes", func(kubetesting.Action) (bool, watch.Interface, error) { panic("a slip") })
		var nodes nodeWatch
		look := func() {
			_, _ = nodes.obstacle(t.Context(), c.CoreV1().Nodes(), func(map[string]standing) string { return "n1 is out" })
		}
		look()
		synctest.Wait()
		assert.Panics(t, look)
	})
}
