package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
)

func TestDrainsWaitForKubeProxyButNotForNodesThatAreDown(t *testing.T) {
	set := func(updated, available int32) *appsv1.DaemonSet {
		return &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: 4, UpdatedNumberScheduled: updated, NumberAvailable: available}}
	}
	unseen := set(4, 4)
	unseen.Generation = 2

	assert.Contains(t, proxyObstacle(unseen, 0), "has not seen")
	assert.Equal(t, "kube-proxy is new on 2 of 4 nodes", proxyObstacle(set(2, 4), 0))
	assert.Equal(t, "kube-proxy runs on 3 of 4 nodes", proxyObstacle(set(4, 3), 0))
	assert.Equal(t, "kube-proxy runs on 2 of 4 nodes", proxyObstacle(set(2, 2), 1))
	assert.Empty(t, proxyObstacle(set(2, 3), 1))
	assert.Empty(t, proxyObstacle(set(4, 4), 0))
}
