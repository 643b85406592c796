//go:build lab && k8s

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noNewKubelet fails on w1 while it runs the new kubelet, until there is a file fixed.
const noNewKubelet = `
release: v2
update:
  restart: services
  on_failure: rollback
  health_timeout: 0
  health:
    - function: cmd.run
      arg: ['[ $(hostname) != w1 ] || [ -e /lab/share/fixed ] || kubelet --version | grep ` + oldVersion + `']
`

func TestKubernetesRollback(t *testing.T) {
	t.Parallel()
	c := installCluster(t, "m1 w1")
	c.setPillar(t, noNewKubelet)

	run, workers := failedUpdate(t, c.Fleet)

	require.True(t, workers["w1"].RolledBack, workers["w1"].Comment)
	assert.Equal(t, "health", workers["w1"].Step)
	assert.Equal(t, "m1 Ready v"+newVersion+"\nw1 Ready v"+oldVersion, c.kubectl(t, `get nodes --no-headers | awk '{print $1, $2, $5}'`))
	assert.Equal(t, "v"+oldVersion, c.Node("w1").Run(t, "kubeadm", "version", "-o", "short"))
	assert.Equal(t, []string{"w1"}, c.ids(t, "G@release:v1"))
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	assert.Empty(t, c.highstate(t), "the worker is just as its old release has it")

	c.Master.Run(t, "touch", "/lab/share/fixed")
	assert.Contains(t, c.Master.Run(t, "orchctl", "runs", "resume", "--watch", run), "w1: kubeadm: ok, ")
	c.isAtNewRelease(t, "m1 w1")
}
