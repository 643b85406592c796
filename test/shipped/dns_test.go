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
