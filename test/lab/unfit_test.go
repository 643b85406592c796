//go:build lab && k8s

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// removedGate is one that 1.33 has, and 1.34 does not.
const removedGate = "DevicePluginCDIDevices"

// hideCgroups makes a node look, to kubeadm, as if its kernel had none.
func (c cluster) hideCgroups(t *testing.T, name string) {
	t.Helper()
	c.Node(name).Sh(t, "zcat /proc/config.gz | grep -v '^CONFIG_CGROUPS=' | gzip >/run/config.gz; mount --bind /run/config.gz /proc/config.gz")
	t.Cleanup(func() { c.Node(name).Run(t, "umount", "/proc/config.gz") })
}

func (c cluster) unfitNodes(t *testing.T) {
	defer c.untouched(t, "m1 w1 w2")()
	c.tryPillar(t, "*", "release: v2")
	c.tryPillar(t, "w1", "kubernetes: {kubelet: {featureGates: {"+removedGate+": true}}}")
	c.hideCgroups(t, "w2")

	said := c.orchctl(t, 1, "run update --yes")

	assert.Regexp(t, "w1: .*v"+newVersion+" refuses these settings: .*unrecognized feature gate: "+removedGate, said)
	assert.Regexp(t, `w2: .*\[ERROR SystemVerification\].*CONFIG_CGROUPS`, said)
	assert.NotContains(t, said, "draining")
	c.assertCordons(t, "", "")
	assert.Contains(t, c.Node("m1").Run(t, "kubeadm", "version"), oldVersion)

	c.State(t, "orch/preflight.sls", `
select: {orch.select: [tgt: 'm1 or w2', due: update]}
preflight: {salt.state: [tgt: 'm1 or w2', sls: kubernetes.upgrade.preflight]}`)
	c.tryPillar(t, "w2", "kubernetes: {ignore_preflight_errors: [SystemVerification]}")
	c.tryPillar(t, "m1", "kubernetes: {kubeadm: {scheduler: {extraArgs: [{name: feature-gates, value: "+removedGate+"=true}]}}}")
	said = c.orchctl(t, 1, "run preflight")
	assert.Regexp(t, "kube-scheduler "+newVersion+" refuses its extraArgs: .*"+removedGate, said)
	assert.Contains(t, said, "w2: ok")
}

func (c cluster) updateOverFailures(t *testing.T) {
	const version = "get node w2 -o jsonpath={.status.nodeInfo.kubeletVersion}"
	c.setPillar(t, "release: v2")
	stopTraffic := c.heavyTraffic(t)
	defer stopTraffic()
	c.orchctl(t, 0, "run update --yes --limit m1")

	t.Log("a node on which no pod starts is not done, and a resume applies the pillar that was fixed")
	undo := c.tryPillar(t, "*", "{update: {ready_timeout: 90s}, "+noCNIPrograms+"}")
	assert.Contains(t, c.orchctl(t, 1, "run update --yes"), "no pod starts on w1")
	c.assertCordons(t, "w1", "w1")
	undo()
	undo = c.tryPillar(t, "w2", "kubernetes: {kubelet: {systemReserved: {memory: 100Ti}}}")
	said := c.orchctl(t, 1, "runs resume --watch "+c.latestRun(t))
	assert.Equal(t, []string{"m1", "w1"}, c.ids(t, "G@release:v2"))

	t.Log("an update to the old release brings back the old kubelet")
	assert.Contains(t, said, "kubelet did not come up")
	c.assertCordons(t, "w2", "w2")
	undo()
	c.orchctl(t, 0, "run update --yes --limit w2 --pillar release=v1")
	assert.Equal(t, "v"+oldVersion, c.kubectl(t, version))
	c.assertCordons(t, "", "")
	assert.Empty(t, c.highstate(t))

	c.orchctl(t, 0, "run update --yes")
	c.isAtNewRelease(t, "m1 w1 w2")
	assert.Contains(t, c.kubectl(t, "-n kube-system get deployment coredns -o jsonpath={..image}"),
		c.Node("m1").Sh(t, "kubeadm config images list --kubernetes-version "+newVersion+" | grep coredns"))
}

// oldCgroups needs no programs of 1.35, since a test fetches none.
func (c cluster) oldCgroups(t *testing.T) {
	c.tryPillar(t, "*", "{release: v3, releases: {v3: {kubernetes: 1.35.4}}}")
	assert.Contains(t, c.orchctl(t, 1, "run update --test"), "this node has cgroup v1, which Kubernetes 1.35 refuses")
}
