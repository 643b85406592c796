package shipped

import (
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
)

const namedContainerd = "releases: {v1: {containerd: 1.7.2}, v2: {containerd: 2.1.9}}"

func TestOnlyADrainedNodeGetsAnotherContainerd(t *testing.T) {
	for _, c := range []struct {
		installed, pillar string
		allowed           bool
	}{
		{"2.1.9+ds1-5", "{}", true},
		{"1:2.1.9-1.el9", "{}", true},
		{"2.1.90-1", "{}", false},
		{"1.7.2-1", "{}", false},
		{"1.7.2-1", "kubernetes_turn: true", false},
		{"1.7.2-1", "update: {from: v2}", false},
		{"1.7.2-1", "update: {from: v1}", true},
		{"1.7.2-1", "kubernetes_turn: drained", true},
	} {
		grains := "{roles: [pool], on_disk: true, release: v2, containerd: '" + c.installed + "'}"
		states, err := compile(t, grains, dict(t, clusterPillar, namedContainerd, c.pillar), runningMaster, "containerd")
		if c.allowed {
			require.NoError(t, err, c)
			assert.Contains(t, states["pkg.installed containerd-package"], "'version': '2.1.9[-+~]*', 'hold': True", c)
		} else {
			assert.ErrorContains(t, err, "a new version needs a new release", c)
		}
	}
}

func TestAnAdoptedNodeNamesThePackageOfItsContainerd(t *testing.T) {
	_, err := compile(t, adoptedNode, dict(t, clusterPillar, namedContainerd), "{}", "kubernetes.check")
	assert.ErrorContains(t, err, "name its own in the pillar containerd:package")
}

func TestAReleasesNetworkAndContainerdAreChecked(t *testing.T) {
	const network = "pod_network_manifest: {source: /flannel.yaml}"
	for bad, want := range map[string]string{
		"releases: {v2: {containerd: 2.1}}":   "the pillar releases:v2:containerd must be text like 2.1.9",
		"releases: {v1: {containerd: 2.1.9}}": "the pillar releases:v2:containerd is missing; since v1 names one",
		"releases: {v2: {" + network + "}}":   "needs kubernetes:pod_network to be manifest",
		"kubernetes: {kube_proxy: true}":      "must be a dict, or false",
		"kubernetes: {kube_proxy: false}":     "no Service would answer",

		"containerd: {mirrors: {docker.io: []}, cri: {registry: {mirrors: {quay.io: {}}}}}": "move them all to the first",
	} {
		_, err := compile(t, "roles: [pool]", dict(t, clusterPillar, bad), runningMaster, "kubernetes.check")
		assert.ErrorContains(t, err, want, bad)
	}
}

func TestKubeProxyCanBeLeftOut(t *testing.T) {
	pillar := dict(t, clusterPillar, "{kubernetes: {pod_network: none, kube_proxy: false}, kubernetes_join: {invited: true}}")
	states, err := compile(t, "roles: [master]", pillar, "n1: {roles: [master], cluster: default, address: 10.0.0.9}", "kubernetes.master")
	require.NoError(t, err)
	assert.Contains(t, states["cmd.script kubeadm-init"], `"proxy": {"disabled": true}`)
	assert.NotContains(t, states["cmd.script kubeadm-init"], "KubeProxyConfiguration")
}

// configuration renders config.toml on a node that has a version of containerd, and a file of version 2.
func configuration(t *testing.T, installed string, variables ...string) string {
	t.Helper()
	env := &function.Env{
		Grains: dict(t), Pillar: dict(t), Files: os.DirFS("../../states"), Memo: &sync.Map{}, Secrets: &secret.Set{},
		Functions: function.NewTable(builtin.Functions(), []function.Func{
			answer("pkg.version", installed), answer("file.file_exists", true), answer("file.search", true),
			answer("cmd.run_stdout", "registry.k8s.io/pause:3.10.1\nregistry.k8s.io/etcd:3.6.6-0"),
		}),
	}
	text, err := os.ReadFile("../../states/containerd/config.toml")
	require.NoError(t, err)
	const given = "{package: containerd, kubeadm: /usr/bin/kubeadm, image_repository: example.org, may_restart: true}"
	rendered, err := sls.Template(t.Context(), env, "containerd/config.toml", string(text), dict(t, append([]string{given}, variables...)...))
	require.NoError(t, err)
	return rendered
}

func TestEachContainerdGetsItsOwnFormOfTheSameSettings(t *testing.T) {
	const settings = `cri: {cni: {bin_dir: /cni}, max_concurrent_downloads: 6, stream_server_port: '1', enable_selinux: true,
  containerd: {snapshotter: zfs, runtimes: {runc: {sandbox_mode: shim}}}}`
	const second = `# Managed by orch.
version = 2

["plugins"."io.containerd.grpc.v1.cri"]
"enable_selinux" = true
"max_concurrent_downloads" = 6
"sandbox_image" = "example.org/pause:3.10.1"
"stream_server_port" = "1"

["plugins"."io.containerd.grpc.v1.cri"."cni"]
"bin_dir" = "/cni"

["plugins"."io.containerd.grpc.v1.cri"."containerd"]
"snapshotter" = "zfs"

["plugins"."io.containerd.grpc.v1.cri"."containerd"."runtimes"]

["plugins"."io.containerd.grpc.v1.cri"."containerd"."runtimes"."runc"]
"sandbox_mode" = "shim"
`
	assert.Equal(t, second, configuration(t, "1.7.24~ds1-6", settings))
	assert.Equal(t, second, configuration(t, "2.1.9-1", settings, "may_restart: false"), "a highstate has nothing to change")
	assert.Equal(t, `# Managed by orch.
version = 3

["plugins"."io.containerd.cri.v1.images"]
"max_concurrent_downloads" = 6
"snapshotter" = "zfs"

["plugins"."io.containerd.cri.v1.images"."pinned_images"]
"sandbox" = "example.org/pause:3.10.1"

["plugins"."io.containerd.cri.v1.runtime"]
"enable_selinux" = true

["plugins"."io.containerd.cri.v1.runtime"."cni"]
"bin_dirs" = ["/cni"]

["plugins"."io.containerd.cri.v1.runtime"."containerd"]

["plugins"."io.containerd.cri.v1.runtime"."containerd"."runtimes"]

["plugins"."io.containerd.cri.v1.runtime"."containerd"."runtimes"."runc"]
"sandboxer" = "shim"

["plugins"."io.containerd.grpc.v1.cri"]
"stream_server_port" = "1"
`, configuration(t, "2.1.9-1", settings))
	assert.Contains(t, configuration(t, "1:2.0.5-1", settings), "runtime\".\"cni\"]\n\"bin_dir\" = ")
}
