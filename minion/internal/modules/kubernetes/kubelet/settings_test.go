package kubelet

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

const kubectl = `#!/bin/sh
case $* in
*nodes/m1) echo '{"metadata": {"annotations": {"orch/taints": "slow:NoSchedule"}}, "spec": {"taints": [{"key": "slow", "effect": "NoSchedule"}]}}' ;;
*configmaps) printf %s '{"items": [
	{"metadata": {"name": "kubeadm-config"}, "data": {"ClusterConfiguration": "apiServer: {certSANs: [own]}"}},
	{"metadata": {"name": "kube-proxy"}, "data": {"config.conf": "conntrack: {min: 5}"}},
	{"metadata": {"name": "orch-settings"}, "data": {"kube_proxy": "{\"pillar\": {\"conntrack\": {\"min\": 5}}}"}}]}' ;;
*) echo refused >&2; exit 1 ;;
esac`

func TestAHighstateNamesWhatOnlyReconfigureChanges(t *testing.T) {
	args := rolledOutArgs{Name: "m1", Kubectl: filepath.Join(t.TempDir(), "kubectl"), ControlPlane: true, OwnLabels: []string{"tier=front"}}
	require.NoError(t, os.WriteFile(args.Kubectl, []byte(kubectl), 0o755))
	look := func(settings string) error {
		pillar, err := saltyaml.Load("kubernetes: " + settings)
		require.NoError(t, err)
		_, err = rolledOut(t.Context(), &function.Env{Pillar: pillar.(*value.Dict)}, args)
		return err
	}

	assert.NoError(t, look("{kube_proxy: {conntrack: {min: 5}}, taints: [{key: slow, effect: NoSchedule}], labels: {tier: front}}"))
	assert.ErrorContains(t, look("{api_names: [new], kubeadm: {scheduler: {extraArgs: [{name: v, value: secret}]}}, labels: {k8s.io/a: b}}"),
		": kube_proxy:conntrack:min, kubeadm:apiServer:certSANs:new, kubeadm:scheduler:extraArgs:v, label k8s.io/a=b, taint slow:NoSchedule removed. "+
			"Roll them out with: orchctl run reconfigure")
	args.Name = "other"
	assert.ErrorContains(t, look("{}"), "cannot be compared with the cluster")
}
