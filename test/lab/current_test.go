//go:build lab && k8s

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	companions       = "/lab/assets/companions/"
	latestVersion    = "1.35.4"
	oldFlannel       = "0.28.4"
	newFlannel       = "0.28.10"
	newestContainerd = "2.2.10"
)

// currentPillar is given the containerd of v1. Nodes have the host's cgroups, which Kubernetes 1.35 takes only if it is told to.
const currentPillar = `
releases:
  v1:
    kubernetes: ` + newVersion + `
    containerd: %s
    pod_network_manifest: {source: 'salt://flannel-` + oldFlannel + `.yaml', version: ` + oldFlannel + `}
  v2:
    kubernetes: ` + latestVersion + `
    containerd: ` + newestContainerd + `
    pod_network_manifest: {source: 'salt://flannel-` + newFlannel + `.yaml', version: ` + newFlannel + `}
kubernetes:
  pod_network: manifest
  ignore_preflight_errors: [SystemVerification]
  kubelet: {failCgroupV1: false}
`

// startCurrentCluster is startCluster with Debian 13, flannel and crictl, on the way from Kubernetes 1.34 to 1.35.
// It begins with Debian's package of that major version of containerd, whose whole version it returns.
func startCurrentCluster(t *testing.T, nodes string, major int) (_ cluster, oldContainerd string) {
	t.Helper()
	c := cluster{StartFleetOn(t, Debian13), newVersion, latestVersion}
	c.build(t, "companions.sh", newestContainerd, newFlannel, oldFlannel)
	c.prepareNodes(t, nodes, func(c cluster) map[string]string { return map[string]string{"*": c.fromFiles(t)} })
	c.preload(t, strings.Fields(nodes)...)
	for name := range strings.FieldsSeq(nodes) {
		c.Node(name).Write(t, "/etc/apt/sources.list.d/containerd.list", "deb [trusted=yes] file:"+companions+"containerd-"+newestContainerd+" ./\n", 0o644)
	}
	oldContainerd = c.Master.Sh(t, fmt.Sprintf(`ls /lab/repo | grep -oP '^containerd_\K%d[.0-9]+' | sort -V | tail -n 1`, major))
	c.setPillar(t, fmt.Sprintf(currentPillar, oldContainerd))
	for _, release := range [][2]string{{c.before, oldFlannel}, {c.after, newFlannel}} {
		version, flannel := release[0], "flannel-"+release[1]
		c.Master.Run(t, "cp", companions+flannel+"/manifest.yaml", "/srv/orch/states/"+flannel+".yaml")
		c.setPillar(t, fmt.Sprintf("kubernetes: {files: {%s: {crictl: {%s}}}, images: {%[1]s: [{%[3]s}, {%[4]s, roles: [master]}, {%[5]s}]}}",
			version, c.download(t, companions+"crictl"),
			c.download(t, assets+version+"/node.tar"), c.download(t, assets+version+"/master.tar"), c.download(t, companions+flannel+"/node.tar")))
	}
	return c, oldContainerd
}

// runsCompanions checks the containerd, pause image and flannel that nodes run, with their own crictl.
func (c cluster) runsCompanions(t *testing.T, nodes, kubernetes, containerd, flannel string) {
	t.Helper()
	pause := c.Master.Sh(t, assets+kubernetes+"/kubeadm config images list --kubernetes-version "+kubernetes+" | grep /pause:")
	for name := range strings.FieldsSeq(nodes) {
		node := c.Node(name)
		assert.Regexp(t, `RuntimeVersion: +v?`+containerd+`\b`, node.Run(t, "crictl", "version"), name)
		assert.Equal(t, "containerd", node.Run(t, "apt-mark", "showhold"), name)
		settings := node.Run(t, "cat", "/etc/containerd/config.toml")
		assert.Contains(t, settings, map[byte]string{'1': "version = 2", '2': "version = 3"}[containerd[0]], name)
		assert.Contains(t, settings, `"`+pause+`"`, name)
	}
	images := c.kubectl(t, "-n kube-flannel get pods -o 'jsonpath={.items[*].spec.containers[*].image}'")
	assert.Equal(t, len(strings.Fields(nodes)), strings.Count(images+" ", "/flannel:v"+flannel+" "), images)
}
