package shipped

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKubeadmUpgradesBeforeTheKubelet(t *testing.T) {
	const going = "{roles: [pool], on_disk: true, release: v2}"
	running := func(version string) string {
		return runningMaster + "\nn1: {role: pool, address: 10.0.0.9, version: " + version + "}"
	}
	updating := dict(t, clusterPillar, "update: {from: v1, to: v2}")

	states, err := compile(t, going, updating, running("1.33.4"), "kubernetes.upgrade")
	require.NoError(t, err)
	assert.Contains(t, states["pkg.installed kubernetes-packages"], "'pkgs': [{'kubeadm': '1.34.3-*'}]")
	assert.Contains(t, states["cmd.script kubeadm-upgrade"], "v1.34.3")
	_, err = compile(t, going, updating, running("1.33.4"))
	require.ErrorContains(t, err, "the kubelet would get ahead")

	states, err = compile(t, going, updating, running("1.34.3"), "kubernetes.upgrade")
	require.NoError(t, err)
	assert.Empty(t, states, "kubeadm has done this node")

	_, err = compile(t, going, dict(t, clusterPillar), running("1.33.4"), "kubernetes.upgrade")
	require.ErrorContains(t, err, "a new version needs a new release", "only update upgrades")
}

func TestNewImagesReachANodeThatIsLeftOut(t *testing.T) {
	archive := "{source: /images.tar, sha256: " + strings.Repeat("a", 64)
	pillar := dict(t, clusterPillar, "kubernetes: {images: {1.34.3: ["+archive+"}, "+archive+", roles: [master]}]}}")

	states, err := compile(t, "{roles: [pool], kubernetes_node: n1, release: v1}", pillar, "{}", "kubernetes.upgrade.images")

	require.NoError(t, err)
	assert.Contains(t, states, "cmd.run kubernetes-images-1")
	assert.Len(t, states, 2, "a worker needs only the first")
}

func TestOnlyANewKubeletBesideStaticPodsGetsAPause(t *testing.T) {
	pauses := func(role, from string) bool {
		mine := runningMaster + "\nn1: {role: " + role + ", address: 10.0.0.9, version: 1.34.3}"
		states, err := compile(t, "{roles: ["+role+"], on_disk: true, release: v2}", dict(t, clusterPillar, from), mine, "kubernetes.restart")
		require.NoError(t, err)
		return states["cmd.run kubelet-settled"] != ""
	}

	assert.True(t, pauses("master", "update: {from: v1, to: v2}"))
	assert.False(t, pauses("pool", "update: {from: v1, to: v2}"))
	assert.False(t, pauses("master", "{}"))
}
