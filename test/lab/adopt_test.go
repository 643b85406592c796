//go:build lab && k8s

package lab

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// plainNode prepares a node as Kubernetes's manual says, with settings that orch would not choose.
// Its arguments are the node's address and its range for pods.
const plainNode = `
apt-get install -qq containerd containernetworking-plugins conntrack iptables ` + assets + oldVersion + `/*.deb
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10"
restrict_oom_score_adj = true
max_concurrent_downloads = 7
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
END
systemctl restart containerd
mkdir -p /etc/cni/net.d /usr/lib/systemd/system/kubelet.service.d
cat >/etc/cni/net.d/10-own.conflist <<END
{"cniVersion": "0.4.0", "name": "own", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipMasq": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "dataDir": "/run/cni/networks", "subnet": "%[2]s"}}]}
END
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/own.conf
sysctl -p /etc/sysctl.d/own.conf
cat >/usr/lib/systemd/system/kubelet.service <<END
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=2
StartLimitInterval=0
[Install]
WantedBy=multi-user.target
END
cat >/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
echo 'KUBELET_EXTRA_ARGS=--node-ip=%[1]s --system-reserved=cpu=123m' >/etc/default/kubelet
systemctl enable kubelet
`

// plainInit founds the cluster. Its argument is the node's address.
const plainInit = `kubeadm init --config /dev/stdin <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %[1]s}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v` + oldVersion + `
controlPlaneEndpoint: api.lab.invalid:6443
networking: {podSubnet: 10.250.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 77
evictionHard: {nodefs.available: 0%%, nodefs.inodesFree: 0%%, imagefs.available: 0%%}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
END`

// buildWithKubeadm makes a cluster of m1 and w1 with no help from orch.
func (c cluster) buildWithKubeadm(t *testing.T) {
	t.Helper()
	m1 := c.Node("m1")
	for i, node := range []*Node{m1, c.Node("w1")} {
		node.Sh(t, "echo "+m1.Address()+" api.lab.invalid >>/etc/hosts")
		node.Sh(t, fmt.Sprintf(plainNode, node.Address(), fmt.Sprintf("10.250.%d.0/24", i)))
	}
	m1.Sh(t, fmt.Sprintf(plainInit, m1.Address()))
	c.Node("w1").Sh(t, m1.Await(t, time.Minute, "kubeadm token create --print-join-command"))
	c.kubectl(t, "wait --for condition=Ready node/m1 node/w1")
}

// The other cluster's nodes sort first, so a step that crossed over would take them.
func TestLifecycleAdoptBesideAnother(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "m1 w1 m0 w0", func(c cluster) map[string]string {
		return map[string]string{
			"*":                 c.fromRepository(t),
			"G@cluster:other":   c.fromFiles(t),
			"G@cluster:default": "{containerd: null, kubernetes: {pod_network: none, kubelet: null, masters: 1}}",
		}
	})
	orchctl := func(args string) string {
		t.Helper()
		return c.Master.Sh(t, "orchctl "+args+" 2>&1")
	}
	orchctl("nodes set m0 --cluster other")
	orchctl("nodes set w0 --cluster other")
	installing := c.Master.Run(t, "orchctl", "run", "install", "--cluster", "other", "--detach")
	c.buildWithKubeadm(t)
	orchctl("runs watch " + installing)
	const onOther = "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl "
	c.Node("m0").Await(t, 3*time.Minute, onOther+"rollout status deployment/web --timeout 30s")

	// sums tells of the files under some paths, on each of some nodes.
	sums := func(nodes, paths string) (text string) {
		for name := range strings.FieldsSeq(nodes) {
			text += c.Node(name).Sh(t, "{ find "+paths+" -type f 2>/dev/null || true; } | sort | xargs sha256sum") + "\n"
		}
		return text
	}
	const everything = "/etc /usr/bin/kube* /usr/local /var/lib/kubelet/config.yaml /var/lib/dpkg/status"
	other := func() string {
		return sums("m0 w0", everything+" /proc/sys/kernel/random/boot_id") +
			c.Node("m0").Sh(t, "pidof kubelet containerd") + c.Node("w0").Sh(t, "pidof kubelet containerd httpd") +
			c.Node("m0").Await(t, time.Minute, onOther+`get nodes,deployments,clusterroles -A -o \
				custom-columns=:.metadata.name,:.metadata.generation,:.spec.unschedulable,:.status.nodeInfo.kubeletVersion`) +
			c.Node("m0").Await(t, time.Minute, onOther+"-n kube-system get configmap orch-addons -o 'jsonpath={.data}'") +
			orchctl("nodes G@cluster:other")
	}
	otherBefore := other()

	before := sums("m1 w1", everything)
	c.refuses(t, "run adopt", "name one of default, other with --cluster")
	c.refuses(t, "run update --cluster default", "no release is recorded for m1, w1", "orchctl run adopt")
	c.refuses(t, "run adopt --cluster default --pillar release=v2", "the release v2 has Kubernetes 1.34.3, but the kubelet of m1 is 1.33.4")
	shown := orchctl("run adopt --cluster default --test")
	t.Log(shown)
	assert.Contains(t, shown, "kubernetes-repository")
	assert.NotRegexp(t, "haproxy|containerd-|kubelet-(unit|settings|restart)", shown)
	assert.NotContains(t, orchctl("exec w1 grains.get release"), "v1")
	assert.Regexp(t, `(?s)Would change on m1, w1:.*kubernetes-repository.*\nChanged on m1, w1:\n  ran grains.setval$`, orchctl("run adopt --cluster default"))
	assert.Contains(t, orchctl("exec w1 grains.get release"), "v1")
	require.Equal(t, before, sums("m1 w1", everything), "adopt changed a file")

	t.Log("a new control-plane node does not found a second cluster")
	c.enrol(t, "m2")
	assert.Contains(t, c.Master.Try(t, "orchctl", "run", "install", "--cluster", "default", "--limit", "m2").Stdout, "orch adds no node to a cluster that it did not build")
	assert.NotZero(t, c.Node("m2").Try(t, "test", "-e", "/etc/kubernetes/admin.conf").Code)
	orchctl("keys delete m2")

	const own = "/etc/containerd /etc/cni /etc/default/kubelet /etc/haproxy {/etc,/usr/lib}/systemd/system/kubelet.service*"
	before = sums("m1 w1", own)
	c.State(t, "rbac/auditors.yaml", auditors)
	c.setPillar(t, "{release: v2, releases: {v2: {rbac: ['salt://rbac/auditors.yaml'], addons: {web: {version: '1.1'}}}}}")
	c.setPillarOf(t, "m1", "kubernetes: {kubelet: {maxPods: 88}}")
	t.Log(orchctl("run update --cluster default"))

	assert.Equal(t, "m1 v1.34.3 88 <none>\nw1 v1.34.3 77 <none>", c.kubectl(t, `get nodes --no-headers -o \
		custom-columns=:.metadata.name,:.status.nodeInfo.kubeletVersion,:.status.capacity.pods,:.spec.unschedulable | tr -s ' '`))
	assert.Contains(t, c.kubectl(t, "version"), "Server Version: v"+newVersion)
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	c.kubectl(t, "auth can-i list nodes --as new")
	assert.Equal(t, before, sums("m1 w1", own))
	assert.Contains(t, c.Node("w1").Run(t, "cat", "/etc/kubernetes/kubelet.conf"), "https://api.lab.invalid:6443")
	assert.Contains(t, c.Node("w1").Sh(t, "ps -o args= -ww -C kubelet"), "--system-reserved=cpu=123m")
	assert.Equal(t, otherBefore, other())
}
