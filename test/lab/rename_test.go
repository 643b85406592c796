//go:build lab && k8s

package lab

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	machineIDNames = "kubernetes: {node_name: '{{ grains.machine_id }}.lab.invalid'}"
	askForRename   = `
release: v2
kubernetes: {node_name: null}
migrations:
  v1-v2: {rename_nodes: true, haproxy: true, ca_bundle: [/etc/kubernetes/pki, "/srv/it's here"]}
`
	pinnedVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pinned}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NAME]}]}]}}
`
)

// nodeIdentity is what a rename must carry over.
type nodeIdentity struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     map[string]any
}

func (c cluster) identity(t *testing.T, name string) (node nodeIdentity) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(c.kubectl(t, "get node -o json "+name)), &node))
	// The upgrade to 1.34 takes it away.
	delete(node.Metadata.Annotations, "kubeadm.alpha.kubernetes.io/cri-socket")
	return node
}

func (c cluster) machineIDName(t *testing.T, node string) string {
	t.Helper()
	return c.Node(node).Run(t, "cat", "/etc/machine-id") + ".lab.invalid"
}

// updateRenames has update take the cluster to v2 under traffic, and checks that only the Nodes' names are new.
func (c cluster) updateRenames(t *testing.T, masters, workers string, update func()) {
	t.Helper()
	nodes := masters + " " + workers
	want := map[string]nodeIdentity{}
	for node := range strings.FieldsSeq(nodes) {
		old := c.machineIDName(t, node)
		c.kubectl(t, "label --overwrite node "+old+" example.org/rack=of-"+node+" node-role.kubernetes.io/special=")
		c.kubectl(t, "annotate --overwrite node "+old+" example.org/note='café "+node+"'")
		c.kubectl(t, "taint --overwrite node "+old+" example.org/slow="+node+":PreferNoSchedule")
		want[node] = c.identity(t, old)
		want[node].Metadata.Labels["kubernetes.io/hostname"] = node
	}
	const memberIDs = "member list | cut -d, -f1"
	members := c.etcdctl(t, "m1", memberIDs)
	stopTraffic, stopObserving := c.traffic(t), c.observe(t, strings.Fields(masters)...)
	update()
	stopTraffic()
	for _, seen := range stopObserving() {
		assert.True(t, seen.ready || seen.cordoned, "a Node in service was not Ready: %+v", seen)
	}

	c.servesAt(t, newVersion, nodes)
	for node := range strings.FieldsSeq(nodes) {
		assert.Equal(t, want[node], c.identity(t, node), node)
		assert.Equal(t, "system:node:"+node, c.kubectlAsKubelet(t, node))
		assert.Empty(t, c.Node(node).Try(t, "grep", "-rl", c.machineIDName(t, node), "/etc/kubernetes/kubelet.conf", "/etc/systemd/system", "/var/lib/kubelet/kubeadm-flags.env").Stdout)
		assert.Len(t, strings.Fields(c.Node(node).Sh(t, `ip route | awk '/^10[.]244[.].* via / {print $1}'`)), len(want)-1, "%s has a route to each other node", node)
	}
	assert.NotContains(t, c.kubectl(t, "get pods,leases,csinodes -A -o name"), ".lab.invalid")
	assert.Equal(t, strings.Fields(masters), c.voters(t, "m1"))
	assert.Equal(t, members, c.etcdctl(t, "m1", memberIDs))
	for node := range strings.FieldsSeq(masters) {
		c.Node(node).Await(t, time.Minute, `cd /etc/kubernetes/pki
			ask() { curl -sS --http1.1 --connect-to ::`+c.Node(node).Address()+`: "${@:2}" https://`+node+`:$1/version; }
			ask 6443 --cacert ca.crt
			for port in 2379 2380; do ask $port --cacert etcd/ca.crt --cert etcd/peer.crt --key etcd/peer.key; done`)
	}

	c.kubectl(t, `apply -f - <<<'{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "newcomer"}}'`)
	next := c.kubectl(t, "get node newcomer -o 'jsonpath={.spec.podCIDR}' | grep .")
	for node, identity := range want {
		assert.NotEqual(t, identity.Spec["podCIDR"], next, node)
	}
	c.kubectl(t, "delete --ignore-not-found node newcomer")
	assert.Empty(t, c.highstate(t))
}

func (c cluster) kubectlAsKubelet(t *testing.T, node string) string {
	t.Helper()
	return c.Node(node).Await(t, time.Minute, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf auth whoami -o 'jsonpath={.status.userInfo.username}'")
}

func TestLifecycleRenameOneMaster(t *testing.T) {
	t.Parallel()
	c := installCluster(t, "m1 w1 w2", machineIDNames)
	c.setPillar(t, askForRename)
	m1, w1, w2 := c.Node("m1"), c.Node("w1"), c.Node("w2")

	t.Run("refusals come before the first drain", func(t *testing.T) {
		refused := func(want string, flags ...string) {
			result := c.Master.Try(t, append([]string{"orchctl", "run", "update"}, flags...)...)
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stdout, want)
		}
		c.Master.Run(t, "orchctl", "exec", "w2", "cmd.run", "hostname W1")
		refused("w1 and w2 both have the hostname w1", "--test")
		c.Master.Run(t, "orchctl", "exec", "w2", "cmd.run", "hostname w2")

		old := c.machineIDName(t, "w2")
		m1.Write(t, "/root/volume.yaml", strings.Replace(pinnedVolume, "NAME", old, 1), 0o644)
		c.kubectl(t, "apply -f /root/volume.yaml")
		refused("volumes are pinned to the name "+old, "--yes")
		c.kubectl(t, "delete --ignore-not-found -f /root/volume.yaml")
		assert.Equal(t, "3", c.kubectl(t, `get nodes --no-headers | grep -c 'lab.invalid  *Ready .* v`+oldVersion+`'`))
	})

	// m1 has a bundle already, w1's hook was cut off halfway, and w2 has no such folder.
	const folder = `mkdir -p "/srv/it's here"; cd "/srv/it's here"; `
	m1.Sh(t, folder+"echo one >ca.crt; echo both >ca-bundle.crt")
	w1.Sh(t, folder+"echo one >ca.crt; ln ca.crt ca-bundle.crt")
	for _, worker := range []*Node{w1, w2} {
		worker.Sh(t, "sed -i 's|/readyz|/healthz|' /etc/haproxy/kubernetes.cfg; systemctl reload kubernetes-haproxy")
	}

	c.updateRenames(t, "m1", "w1 w2", func() { t.Log(c.Master.Run(t, "orchctl", "run", "update", "--yes")) })

	t.Run("waiting workers get haproxy between the control plane and the first worker", func(t *testing.T) {
		renamed := func(node string) int {
			return number(t, c.kubectl(t, "get node "+node+" -o 'jsonpath={.metadata.creationTimestamp}' | date -f - +%s"))
		}
		written := number(t, w2.Sh(t, "grep -q /readyz /etc/haproxy/kubernetes.cfg; stat -c %Y /etc/haproxy/kubernetes.cfg"))
		assert.Greater(t, written, renamed("m1"))
		assert.LessOrEqual(t, written, renamed("w1"))
	})

	t.Run("ca.crt becomes the bundle only where that is missing", func(t *testing.T) {
		for _, node := range []*Node{m1, w1, w2} {
			assert.Equal(t, "ca-bundle.crt", node.Sh(t, "cd /etc/kubernetes/pki; grep -q CERTIFICATE ca.crt; readlink ca.crt"))
		}
		assert.Equal(t, "one\nboth", m1.Sh(t, folder+"cat ca.crt ca-bundle.crt"))
		assert.Equal(t, "ca-bundle.crt\none", w1.Sh(t, folder+"readlink ca.crt; cat ca.crt"))
		assert.Empty(t, w2.Sh(t, folder+"ls"))
	})
}

func TestLifecycleRenameThreeMasters(t *testing.T) {
	t.Parallel()
	c := installCluster(t, "m1 m2 m3 w1 w2", machineIDNames)
	c.setPillar(t, askForRename)

	c.updateRenames(t, "m1 m2 m3", "w1 w2", func() {
		c.kubectl(t, "cordon "+c.machineIDName(t, "m3"))
		id := c.Master.Run(t, "orchctl", "run", "update", "--yes", "--detach")
		// orch-master dies while m1 has two Nodes.
		const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf "
		before := invocation(t, c.Master, "orch-master")
		c.Node("m2").Await(t, 10*time.Minute, kubectl+"wait --for create node/m1")
		c.Master.Run(t, "systemctl", "kill", "--signal", "STOP", "orch-master")
		c.Node("m2").Await(t, time.Minute, kubectl+"get node m1 "+c.machineIDName(t, "m1"))
		c.Master.Run(t, "systemctl", "kill", "--signal", "KILL", "orch-master")
		c.Master.Await(t, patience, "orchctl runs list")
		require.NotEqual(t, before, invocation(t, c.Master, "orch-master"))
		t.Log(c.Master.Run(t, "orchctl", "runs", "watch", id))

		// The admin's cordon has moved over, and is still the admin's to lift.
		assert.Equal(t, "true", c.kubectl(t, "get node m3 -o 'jsonpath={.spec.unschedulable}'"))
		c.kubectl(t, "uncordon m3")
	})
}

func TestLifecycleUpdateWithoutTheMigration(t *testing.T) {
	c := installCluster(t, "m1 w1")
	c.setPillar(t, askForRename)
	require.Contains(t, c.Master.Run(t, "orchctl", "run", "update", "--test"), "v1-v2")

	// The master is built again, and to Go the migration's files are gone.
	deleted := map[string]string{}
	require.NoError(t, filepath.WalkDir(filepath.Join(checkout(t), "states/migrations/v1-v2"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			deleted[path] = ""
		}
		return err
	}))
	overlay, err := json.Marshal(map[string]any{"Replace": deleted})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o644))
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -overlay="+path)
	const version = "0.1.1"
	c.Offer(t, version)
	c.Master.Install(t, c.Package("orch-master", version))
	c.Master.Await(t, patience, "orchctl exec 'master or pool' test.ping")

	assert.NotContains(t, c.Master.Run(t, "orchctl", "run", "update", "--yes"), "v1-v2")
	c.isAtNewRelease(t, "m1 w1")
}
