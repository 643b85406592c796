package shipped

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEtcdHostNamesNoFolderOfPatchesSinceItHasNone(t *testing.T) {
	states, err := compile(t, "roles: [etcd]", dict(t, clusterPillar, "kubernetes_join: {invited: true}"),
		"n1: {roles: [etcd], cluster: default, address: 10.0.0.9}", "etcd.server")

	require.NoError(t, err)
	assert.Contains(t, states["cmd.script etcd-member"], `advertiseAddress: 10.0.0.9}\nbootstrapTokens:`)
	assert.NotContains(t, states["cmd.script etcd-member"], "patches")
}
