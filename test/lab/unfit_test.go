//go:build lab && k8s

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// removedGate is one that 1.33 has, and 1.34 does not.
const removedGate = "DevicePluginCDIDevices"

// hideCgroups returns a command that makes a node look, to kubeadm, as if its kernel had none.
func (c cluster) hideCgroups(t *testing.T, name string) (command string) {
	t.Helper()
	c.Node(name).Sh(t, `zcat /proc/config.gz | grep -v '^CONFIG_CGROUPS=' | gzip >/run/unfit.gz
		cat /proc/config.gz >/run/config.gz; mount --bind /run/config.gz /proc/config.gz`)
	t.Cleanup(func() { c.Node(name).Run(t, "umount", "/proc/config.gz") })
	return "cp /run/unfit.gz /run/config.gz"
}

// editSettings changes a ConfigMap of kube-system as an admin would, until the test ends.
func (c cluster) editSettings(t *testing.T, configMap, script string) {
	t.Helper()
	saved := "/root/" + configMap + ".yaml"
	c.kubectl(t, "-n kube-system get configmap "+configMap+" -o yaml | grep -v resourceVersion: >"+saved)
	c.kubectl(t, "replace -f <(sed '"+script+"' "+saved+")")
	t.Cleanup(func() {
		c.Node("m1").Run(t, "kubectl", "--kubeconfig", "/etc/kubernetes/admin.conf", "replace", "-f", saved)
	})
}

func (c cluster) unfitNodes(t *testing.T) {
	defer c.untouched(t, "m1 w1 w2")()
	c.tryPillar(t, "*", "release: v2")
	undo := c.tryPillar(t, "w1", "kubernetes: {kubelet: {featureGates: {"+removedGate+": true}}}")
	c.Node("w2").Sh(t, c.hideCgroups(t, "w2"))
	c.editSettings(t, "kubeadm-config", `s/^    scheduler: {}/    scheduler: {extraArgs: [{name: feature-gates, value: `+removedGate+`=true}]}/`)
	c.editSettings(t, "kube-proxy", `s/^    kind: KubeProxyConfiguration/&\n    featureGates: {`+removedGate+`: true}/`)
	refusedGate := "w1: .*v" + newVersion + " refuses these settings: .*unrecognized feature gate: " + removedGate
	const refusedKernel = `w2: .*\[ERROR SystemVerification\].*CONFIG_CGROUPS`

	said := c.orchctl(t, 1, "run update --test")
	assert.Regexp(t, refusedGate, said)
	assert.Regexp(t, refusedKernel, said)
	assert.Contains(t, said, "warning: not checked, as a test pulls and runs no image: ImagePull and ControlPlaneFlags")

	said = c.orchctl(t, 1, "run update --yes")
	assert.Regexp(t, refusedGate, said)
	assert.Regexp(t, refusedKernel, said)
	for _, program := range []string{"kube-scheduler", "kube-proxy"} {
		assert.Regexp(t, program+" "+newVersion+" refuses its flags: .{0,200}"+removedGate, said)
	}
	assert.NotContains(t, said, "draining")
	c.assertCordons(t, "", "")
	assert.Contains(t, c.Node("m1").Run(t, "kubeadm", "version"), oldVersion)

	undo()
	c.tryPillar(t, "w2", "kubernetes: {ignore_preflight_errors: [SystemVerification]}")
	assert.Contains(t, c.orchctl(t, 0, "run update --test"), "[WARNING SystemVerification]: unexpected kernel config")
}

func (c cluster) controlPlaneGoesBack(t *testing.T) {
	// The node turns unfit as it gets the new kubeadm, which is after the preflight and the drain.
	const hook = "/etc/apt/apt.conf.d/99-unfit"
	m1 := c.Node("m1")
	m1.Write(t, hook, `DPkg::Post-Invoke {"`+c.hideCgroups(t, "m1")+`";};`, 0o644)
	assert.Contains(t, c.orchctl(t, 1, "run update --yes --limit m1 --pillar release=v2"), "[ERROR SystemVerification]")
	m1.Run(t, "rm", hook)
	c.assertCordons(t, "m1", "m1")

	c.orchctl(t, 0, "run update --yes --limit m1")

	c.assertCordons(t, "", "")
	assert.Contains(t, m1.Run(t, "kubeadm", "version"), oldVersion)
	assert.Empty(t, c.highstate(t))
}

func (c cluster) updateOverFailures(t *testing.T) {
	c.setPillar(t, "release: v2")
	stopTraffic := c.heavyTraffic(t)
	defer stopTraffic()
	c.orchctl(t, 0, "run update --yes --limit m1")
	const dns = "-n kube-system get deployment coredns -o 'jsonpath={..image} {.status.updatedReplicas} {.spec.paused}'"
	assert.Equal(t, c.Node("m1").Sh(t, "kubeadm config images list --kubernetes-version "+newVersion+" | grep coredns")+" 2", c.kubectl(t, dns))

	require.True(t, t.Run("2 a node on which no pod starts is not done", c.noPodStarts))
	require.True(t, t.Run("4 a resume applies the pillar that was fixed", c.resumeWithFixedPillar))
	require.True(t, t.Run("4 an update to the old release brings back the old kubelet", c.workerGoesBack))

	c.orchctl(t, 0, "run update --yes")
	c.isAtNewRelease(t, "m1 w1 w2")
}

func (c cluster) noPodStarts(t *testing.T) {
	c.tryPillar(t, "*", "{update: {ready_timeout: 45s}, "+noCNIPrograms+"}")
	assert.Contains(t, c.orchctl(t, 1, "run update --yes"), "no pod starts on w1")
	c.assertCordons(t, "w1", "w1")
}

// resumeWithFixedPillar finishes w1, and leaves w2 with a kubelet that does not come up.
func (c cluster) resumeWithFixedPillar(t *testing.T) {
	c.tryPillar(t, "w2", "kubernetes: {kubelet: {systemReserved: {memory: 100Ti}}}")
	assert.Contains(t, c.orchctl(t, 1, "runs resume --watch "+c.latestRun(t)), "kubelet did not come up")
	assert.Equal(t, []string{"m1", "w1"}, c.ids(t, "G@release:v2"))
	c.assertCordons(t, "w2", "w2")
}

func (c cluster) workerGoesBack(t *testing.T) {
	c.orchctl(t, 0, "run update --yes --limit w2 --pillar release=v1")
	assert.Equal(t, "v"+oldVersion, c.kubectl(t, "get node w2 -o jsonpath={.status.nodeInfo.kubeletVersion}"))
	c.assertCordons(t, "", "")
	assert.Empty(t, c.highstate(t))
}

// oldCgroups needs no programs of 1.35, since the pillar's check comes before they are fetched.
func (c cluster) oldCgroups(t *testing.T) {
	c.tryPillar(t, "*", "{release: v3, releases: {v3: {kubernetes: 1.35.4}}}")
	assert.Contains(t, c.orchctl(t, 1, "run update --test"), "this node has cgroup v1, which Kubernetes 1.35 refuses")
}
