//go:build lab && k8s

package lab

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// ownServices makes a pod network one that serves Services itself, as Cilium does. It is given a version of Kubernetes.
const ownServices = `
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: services, namespace: kube-system}
spec:
  selector: {matchLabels: {app: services}}
  template:
    metadata: {labels: {app: services}}
    spec:
      hostNetwork: true
      serviceAccountName: services
      tolerations: [{operator: Exists}]
      containers:
        - name: services
          image: registry.k8s.io/kube-proxy:v%s
          args: [--conntrack-max-per-core=0]
          env: [{name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}, {name: KUBERNETES_SERVICE_PORT, value: '6444'}]
          securityContext: {privileged: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: services, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: services}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:node-proxier'}
subjects: [{kind: ServiceAccount, name: services, namespace: kube-system}]
`

// TestKubernetesRuntime goes from containerd 1 to 2 in a cluster with no kube-proxy.
func TestKubernetesRuntime(t *testing.T) {
	t.Parallel()
	const nodes = "m1 w1"
	c, oldContainerd := startCurrentCluster(t, nodes, 1)
	for _, flannel := range []string{oldFlannel, newFlannel} {
		c.Master.Run(t, "sh", "-c", `echo "$1" >>"$0"`, "/srv/orch/states/flannel-"+flannel+".yaml", fmt.Sprintf(ownServices, c.before))
	}
	c.setPillar(t, "{kubernetes: {kube_proxy: false}, containerd: {mirrors: {registry.invalid: ['http://127.0.0.1:5000']}}}")
	c.orchctl(t, 0, "run install")
	c.runsCompanions(t, nodes, c.before, oldContainerd, oldFlannel)
	c.setPillar(t, "release: v2")

	t.Run("a highstate changes no version", func(t *testing.T) {
		assert.Empty(t, c.highstate(t))
		c.tryPillar(t, "*", "releases: {v1: {containerd: "+newestContainerd+"}}")
		assert.Contains(t, c.orchctl(t, 1, "apply w1"), "a new version needs a new release")
	})

	t.Run("a version that is not on offer drains no node", func(t *testing.T) {
		c.tryPillar(t, "*", "releases: {v2: {containerd: 2.2.1}}")
		said := c.orchctl(t, 1, "run update")
		assert.Contains(t, said, "no repository has containerd 2.2.1")
		assert.NotContains(t, said, "masters: m1")
	})

	t.Run("a containerd that does not come up is taken back", func(t *testing.T) {
		c.tryPillar(t, "*", "containerd: {cri: {containerd: {snapshotter: missing}}}")
		said := c.orchctl(t, 1, "run update")
		assert.Contains(t, said, "containerd did not come up")
		assert.Contains(t, said, "That step was rolled back")
		c.runsCompanions(t, nodes, c.before, oldContainerd, oldFlannel)
	})

	t.Run("a network that rolls out and does not work stops the update before the workers", func(t *testing.T) {
		c.Master.Sh(t, "cd /srv/orch/states; sed 's|- /flannel$|- /bin/false|' flannel-"+newFlannel+".yaml >broken.yaml")
		c.tryPillar(t, "*", "{update: {addons_timeout: 90s}, releases: {v2: {pod_network_manifest: {source: 'salt://broken.yaml'}}}}")
		assert.Regexp(t, "pod-network: failed: .*no pod starts", c.orchctl(t, 1, "run update"))
		assert.Equal(t, []string{"m1"}, c.ids(t, "G@release:v2"))
		assert.Contains(t, c.orchctl(t, 0, "addons plan"), "pod-network: "+oldFlannel+" -> "+newFlannel)
	})

	said := c.orchctl(t, 0, "run update")
	assert.Regexp(t, "pod-network: "+oldFlannel+" -> "+newFlannel+" .* workers: w1", said)
	c.runsCompanions(t, nodes, c.after, newestContainerd, newFlannel)
	c.kubectl(t, "rollout restart deployment/web")
	c.servesAt(t, c.after, nodes)
	assert.Empty(t, c.highstate(t))
	assert.Empty(t, c.kubectl(t, "-n kube-system get daemonset,configmap kube-proxy --ignore-not-found -o name"))

	t.Run("a pull asks the mirror", func(t *testing.T) {
		pull := c.Node("w1").Try(t, "crictl", "pull", "registry.invalid/app:1")
		assert.Contains(t, pull.Stderr+c.Node("w1").Run(t, "journalctl", "--unit", "containerd"), "http://127.0.0.1:5000/v2/app/manifests/1")
	})

	t.Run("containerd 2 is asked about its settings", func(t *testing.T) {
		c.tryPillar(t, "w1", "containerd: {cri: {cni: {conf_dri: /etc/cni}}}")
		assert.Contains(t, c.orchctl(t, 1, "run reconfigure --limit w1"), "containerd does not know the setting cni:conf_dri")
	})

	t.Run("a pillar that wants kube-proxy back is refused", func(t *testing.T) {
		c.tryPillar(t, "*", "kubernetes: {kube_proxy: {mode: iptables}}")
		assert.Contains(t, c.orchctl(t, 1, "run reconfigure"), "the cluster has no kube-proxy")
	})
}
