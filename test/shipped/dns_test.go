package shipped

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKubeadmFoundsAClusterWithThePatchOfCoreDNS(t *testing.T) {
	states, err := compile(t, "roles: [master]", dict(t, clusterPillar, "kubernetes_join: {invited: true}"),
		"n1: {roles: [master], cluster: default, address: 10.0.0.9}", "kubernetes.master")

	require.NoError(t, err)
	assert.Contains(t, states["file.serialize kubeadm-coredns-patch"], "/etc/kubernetes/orch/patches/corednsdeployment.json")
	assert.Contains(t, states["file.serialize kubeadm-coredns-patch"], "'paused': False")
	assert.Contains(t, states["cmd.script kubeadm-init"], "patches: {directory: /etc/kubernetes/orch/patches}")
}

func TestAnUpgradeAddsNoDNSOrProxyToAClusterWithout(t *testing.T) {
	states, err := compile(t, "{roles: [master], on_disk: true, release: v2, marker: /etc/kubernetes/orch-addons-pending}", dict(t, clusterPillar),
		"n1: {roles: [master], cluster: default, address: 10.0.0.9, joined: true, version: 1.34.3}", "kubernetes.upgrade.proxy", "kubernetes.upgrade.dns")

	require.NoError(t, err)
	const unlessMissing = ` --ignore-not-found -o name) && [ -z "$found" ]`
	assert.Contains(t, states["cmd.run kubeadm-kube-proxy"], "get daemonset kube-proxy"+unlessMissing)
	assert.Contains(t, states["cmd.run kubeadm-coredns"], "get deployment coredns"+unlessMissing)
	assert.Contains(t, states["cmd.run kubeadm-coredns"], "addon coredns --patches /etc/kubernetes/orch/patches)")
}
