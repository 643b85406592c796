package shipped

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARollbackRestartsTheDaemonsAndWritesNoneOfTheirSettings(t *testing.T) {
	pillar := dict(t, clusterPillar, "{release: v1, update: {from: v1, to: v2}, containerd: {cri: {max_concurrent_downloads: 0}}}")
	for _, role := range []string{"pool", "master", "etcd"} {
		mine := runningMaster + "\nn1: {role: " + role + ", address: 10.0.0.9, version: 1.33.4}"

		states, err := compile(t, "{roles: ["+role+"], on_disk: true, release: v1}", pillar, mine, "kubernetes.upgrade.undone-restart")

		require.NoError(t, err)
		assert.Contains(t, states["cmd.run containerd-restart"], "kubernetes-daemon restart containerd")
		assert.Contains(t, states["cmd.run kubelet-restart"], "kubernetes-daemon restart kubelet")
		others := slices.DeleteFunc(slices.Collect(maps.Keys(states)), func(state string) bool { return strings.HasPrefix(state, "cmd.run ") })
		assert.Equal(t, []string{"file.managed kubernetes-daemon-script"}, others)
	}
}
