package shipped

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	adoptedNode = "{roles: [pool], on_disk: true, own_kubelet: /usr/bin/kubelet, release: v1}"
	noNetwork   = "kubernetes: {pod_network: none}"
)

func TestAdoptedNodeKeepsItsOwnSetup(t *testing.T) {
	for _, role := range []string{"master", "pool", "etcd"} {
		states, err := compile(t, "{roles: ["+role+"], on_disk: true, own_kubelet: /usr/bin/kubelet, release: v1}", dict(t, clusterPillar, noNetwork), "{}")
		require.NoError(t, err)
		assert.Contains(t, states["pkg.installed kubernetes-packages"], "{'kubelet': '1.33.4-*'}")
		for state := range states {
			assert.NotRegexp(t, `haproxy|kubelet-(settings|unit|command)|etcd-kubelet|containerd-|service.running containerd`, state)
		}
	}
}

func TestPillarOverridesAnAdoptedNodesSetup(t *testing.T) {
	plain, err := compile(t, adoptedNode, dict(t, clusterPillar, noNetwork), "{}")
	require.NoError(t, err)
	runtime := []string{"service.running containerd", "file.absent containerd-proxy-environment", "file.absent containerd-proxy", "cmd.run containerd-proxy",
		"cmd.run containerd-restart"}
	for pillar, want := range map[string][]string{
		"kubernetes: {kubelet: {maxPods: 50}}":      {"file.serialize kubelet-settings"},
		"containerd: {package: containerd.io}":      append([]string{"pkg.installed containerd-package"}, runtime...),
		"containerd: {cri: {enable_selinux: true}}": append([]string{"file.managed containerd-configuration"}, runtime...),
	} {
		states, err := compile(t, adoptedNode, dict(t, clusterPillar, noNetwork, pillar), "{}")
		require.NoError(t, err)
		assert.ElementsMatch(t, want, slices.DeleteFunc(slices.Collect(maps.Keys(states)), func(state string) bool { return plain[state] != "" }), pillar)
	}
}

func TestAdoptedKubeletIsReplacedWhereItIs(t *testing.T) {
	const grains = "{roles: [pool], on_disk: true, own_kubelet: /opt/bin/kubelet, release: v1}"
	_, err := compile(t, grains, dict(t, clusterPillar), "{}")
	require.ErrorContains(t, err, "the kubelet is in /opt/bin, where no package would replace it")

	const file = "{source: /files/program, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}"
	states, err := compile(t, grains, dict(t, clusterPillar, "kubernetes: {files: {1.33.4: {kubeadm: "+file+", kubelet: "+file+", kubectl: "+file+"}}}"), "{}")
	require.NoError(t, err)
	assert.Contains(t, states["file.managed kubernetes-kubelet"], "'/opt/bin/kubelet'")
}

func TestOnlyAdoptTakesAForeignNode(t *testing.T) {
	const foreign = "{roles: [pool], on_disk: true, own_kubelet: /usr/bin/kubelet}"
	_, err := compile(t, foreign, dict(t, clusterPillar), "{}")
	require.ErrorContains(t, err, "orchctl run adopt")

	adopting := dict(t, clusterPillar, "{release: v1, kubernetes_adopting: true}")
	states, err := compile(t, foreign, adopting, "{}")
	require.NoError(t, err)
	assert.Contains(t, states["pkg.installed kubernetes-packages"], "1.33.4")

	_, err = compile(t, "roles: [etcd]", adopting, "{}")
	require.ErrorContains(t, err, "kubeadm did not set it up")
}

func TestNoNodeIsAddedToAnAdoptedCluster(t *testing.T) {
	_, err := compile(t, "roles: [pool]", dict(t, clusterPillar), "m1: {roles: [master], cluster: default, address: 10.0.0.1, joined: true, release: v1, adopted: true}")
	require.ErrorContains(t, err, "join this one with kubeadm, and then run: orchctl run adopt --limit n1")
}
