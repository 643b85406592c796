//go:build lab && k8s

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (c cluster) fixedSettings(t *testing.T) {
	undo := c.tryPillar(t, "*", "kubernetes: {api_port: 7444}")
	assert.Contains(t, c.orchctl(t, 1, "apply w1"), "kubernetes:api_port cannot change")
	undo()
	undo = c.tryPillar(t, "*", "kubernetes: {service_subnet: 10.112.0.0/12}")
	assert.Contains(t, c.orchctl(t, 1, "run reconfigure --test"), `cannot change once a cluster is built, so put the pillar back: kubeadm:networking:serviceSubnet`)
	undo()
	c.tryPillar(t, "*", "kubernetes: {kube_proxy: {iptables: {syncPeriode: 20s}}}")
	assert.Contains(t, c.orchctl(t, 1, "run reconfigure --test"), "syncPeriode")
}

const proxySettings = `-n kube-system get configmap kube-proxy -o 'jsonpath={.data.config\.conf}'`

func (c cluster) clusterSettings(t *testing.T) {
	const marks = `get node w1 -o 'jsonpath={.metadata.labels.node-role\.kubernetes\.io/worker} {.spec.taints[*].key}'`
	m1 := c.Node("m1")
	c.kubectl(t, "taint --overwrite node w1 admins=own:PreferNoSchedule")
	c.setPillar(t, `
kubernetes:
  api_names: [api.lab.invalid]
  kube_proxy: {iptables: {syncPeriod: 20s}}
  kubeadm: {apiServer: {extraArgs: [{name: event-ttl, value: 2h}]}}`)
	undo := c.tryPillar(t, "w1", "kubernetes: {labels: {node-role.kubernetes.io/worker: shop}, taints: [{key: slow, effect: PreferNoSchedule}]}")

	refused := c.orchctl(t, 1, "apply '*'")
	assert.Contains(t, refused, "kube_proxy:iptables:syncPeriod, kubeadm:apiServer:certSANs:api.lab.invalid, kubeadm:apiServer:extraArgs:event-ttl. "+
		"Roll them out with: orchctl run reconfigure")
	assert.Contains(t, refused, "label node-role.kubernetes.io/worker=shop, taint slow:PreferNoSchedule. Roll them out")
	assert.Contains(t, refused, "1 ok, 2 failed")

	shown := c.orchctl(t, 0, "run reconfigure --test")
	for _, line := range []string{
		`kubeadm:apiServer:extraArgs:event-ttl: not set -> "2h"`, "certSANs:api.lab.invalid", `kube_proxy:iptables:syncPeriod: "0s" -> "20s"`,
		"label node-role.kubernetes.io/worker=shop", "taint slow:PreferNoSchedule",
	} {
		assert.Contains(t, shown, line)
	}
	assert.NotContains(t, m1.Sh(t, "ps -o args= -ww -C kube-apiserver"), "event-ttl")

	c.orchctl(t, 0, "run reconfigure")
	assert.Contains(t, m1.Sh(t, "ps -o args= -ww -C kube-apiserver"), "--event-ttl=2h")
	m1.Run(t, "curl", "--fail", "--cacert", pki+"ca.crt", "--connect-to", "::"+m1.Address()+":", "https://api.lab.invalid:6443/readyz")
	for _, name := range []string{"m1", "w1", "w2"} {
		assert.Contains(t, c.Node(name).Sh(t, "cat /proc/$(pidof kube-proxy)/root/var/lib/kube-proxy/..data/config.conf"), "syncPeriod: 20s")
	}
	assert.Equal(t, "shop admins slow", c.kubectl(t, marks))
	assert.Empty(t, c.highstate(t))

	t.Log("update takes nodes that are at the release, and what leaves the pillar leaves the Node")
	undo()
	c.setPillarOf(t, "w2", "kubernetes: {kubelet: {maxPods: 55}}")
	assert.NotContains(t, c.orchctl(t, 0, "run update --yes"), "kubeadm:")
	assert.Equal(t, "admins", c.kubectl(t, marks))
	c.kubectl(t, "get node w2 -o 'jsonpath={.status.capacity.pods}' | grep -x 55")
	c.kubectl(t, "taint node w1 admins-")
}

func (c cluster) clusterSettingsGoBack(t *testing.T) {
	const manifests, stored = "cat /etc/kubernetes/manifests/*", "-n kube-system get configmap kubeadm-config -o 'jsonpath={.data}'"
	before := c.Node("m1").Sh(t, manifests) + c.kubectl(t, stored) + c.kubectl(t, proxySettings)

	undo := c.tryPillar(t, "*", "kubernetes: {kubeadm: {apiServer: {extraArgs: [{name: event-tll, value: 2h}]}}}")
	said := c.orchctl(t, 1, "run reconfigure")
	assert.Contains(t, said, "kube-apiserver did not come up; it runs with its old settings again")
	assert.Contains(t, said, "unknown flag: --event-tll")
	undo()

	c.tryPillar(t, "*", "kubernetes: {kube_proxy: {mode: quick}}")
	said = c.orchctl(t, 1, "run reconfigure")
	assert.Regexp(t, "kube-proxy crashed on .* Its log: .*quick", said)
	assert.Contains(t, said, "every node has the old settings again")
	assert.Equal(t, "3", c.kubectl(t, "-n kube-system get daemonset kube-proxy -o jsonpath={.status.numberAvailable}"))

	assert.Equal(t, before, c.Node("m1").Sh(t, manifests)+c.kubectl(t, stored)+c.kubectl(t, proxySettings))
}
