//go:build lab && k8s

package lab

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// etcdctl asks a node's own member, with no help from orch.
func (c cluster) etcdctl(t *testing.T, node, args string) string {
	t.Helper()
	return c.Node(node).Await(t, time.Minute, "cd /etc/kubernetes/pki/etcd; "+assets+"etcdctl --cacert ca.crt --cert peer.crt --key peer.key "+args)
}

func (c cluster) voters(t *testing.T, node string) []string {
	t.Helper()
	return strings.Fields(c.etcdctl(t, node, `member list | awk -F', ' '$2 == "started" && $6 == "false" {print $3; next} {print "?"}' | sort`))
}

// snapshot runs the plan, and returns the newest snapshot on a node.
func (c cluster) snapshot(t *testing.T, node string) string {
	t.Helper()
	said := c.Master.Run(t, "orchctl", "run", "etcd.snapshot", "--pillar", "update:snapshots=2")
	path := c.Node(node).Sh(t, "ls /var/backups/orch-etcd/* | tail -n 1")
	assert.Contains(t, said, "saved "+path+" on "+node)
	return path
}

// restores shows that a snapshot of the first member comes back on all, and that watchers follow.
func (c cluster) restores(t *testing.T, members, worker string) {
	t.Helper()
	first := strings.Fields(members)[0]
	c.kubectl(t, "create configmap before --dry-run=client -o yaml | kubectl apply -f -")
	path := c.snapshot(t, first)
	c.kubectl(t, "delete configmap before --ignore-not-found")
	c.kubectl(t, "run after --image lab.invalid/busybox:1 --dry-run=client -o yaml --command -- sh -c 'trap exit TERM; sleep 86399 & wait' | kubectl apply -f -")
	const afterRuns = `ps -eo args | grep -x 'sleep 86399'`
	c.Node(worker).Await(t, 3*time.Minute, afterRuns)
	const revision = "get --raw /api/v1/configmaps?limit=1 | grep -oP '\"resourceVersion\":\"\\K\\d+' | head -n 1"
	seen := number(t, c.kubectl(t, revision))

	began := time.Now()
	c.Master.Run(t, "orchctl", "run", "etcd.restore", "--yes", "--pillar", "restore:node="+first, "--pillar", "restore:snapshot="+path)
	t.Logf("the restore on %s took %s", members, time.Since(began).Round(time.Second))

	assert.Equal(t, "configmap/before", c.kubectl(t, "get configmap before --ignore-not-found -o name"))
	assert.Empty(t, c.kubectl(t, "get pod after --ignore-not-found -o name"))
	assert.Greater(t, number(t, c.kubectl(t, revision)), seen)
	// The kubelet was not restarted, so only its watch can have told it.
	c.Node(worker).Await(t, 3*time.Minute, "! "+afterRuns)
	for member := range strings.FieldsSeq(members) {
		assert.Equal(t, strings.Fields(members), c.voters(t, member))
		assert.Contains(t, c.etcdctl(t, member, "get --consistency s --keys-only /registry/configmaps/default/before"), "before")
		c.Node(member).Sh(t, "ls /var/lib/etcd/before-restore-*/snap/db")
	}
}

// declines answers no to a plan's question on a terminal, and returns what it was shown.
func (c cluster) declines(t *testing.T, plan string) string {
	t.Helper()
	asked := c.Master.Try(t, "sh", "-c", `echo n | script --quiet --return --command "orchctl run $0" /dev/null`, plan)
	require.Equal(t, 2, asked.Code, asked.Stdout)
	require.Contains(t, asked.Stdout, "Nothing was started")
	return regexp.MustCompile(`\s+`).ReplaceAllString(asked.Stdout, " ")
}

// powerOff ends a node for good, and waits until the master has missed it.
func (c cluster) powerOff(t *testing.T, node string) {
	t.Helper()
	c.Node(node).Try(t, "systemctl", "poweroff", "--force", "--force")
	c.awaitSilence(t, node)
}

func (c cluster) awaitSilence(t *testing.T, node string) {
	t.Helper()
	c.Master.Await(t, time.Minute, `orchctl -o json nodes `+node+` | grep '"connected": *false'`)
}

func TestKubernetesRestoreAndRemove(t *testing.T) {
	t.Parallel()
	c := installCluster(t, "m1 m2 m3 w1 w2")
	remove := func(nodes string) Result {
		return c.Master.Try(t, "orchctl", "run", "remove", "--yes", "--pillar", "remove:nodes="+nodes)
	}
	removes := func(t *testing.T, nodes, left string) {
		began := time.Now()
		result := remove(nodes)
		require.Zero(t, result.Code, result)
		t.Logf("removing %s took %s", nodes, time.Since(began).Round(time.Second))
		assert.Equal(t, strings.Fields(left), c.ids(t, "*"))
		assert.Equal(t, left, c.kubectl(t, "get nodes -o 'jsonpath={.items[*].metadata.name}'"))
	}
	const backends = `awk '$1 == "server" {print $2}' /etc/haproxy/kubernetes.cfg | xargs`
	step := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("a live worker is removed", func(t *testing.T) {
		removes(t, "w2", "m1 m2 m3 w1")
		assert.Equal(t, "inactive disabled", c.Node("w2").Sh(t, "echo $(systemctl is-active kubelet) $(systemctl is-enabled kubelet)"))
		assert.NotZero(t, c.Node("w2").Try(t, "ps", "-C", "httpd").Code, "its pods were evicted")
	})

	step("old snapshots are pruned, and a damaged one stops nothing", func(t *testing.T) {
		c.snapshot(t, "m1")
		kept := c.snapshot(t, "m1") + "\n" + c.snapshot(t, "m1")
		assert.Equal(t, kept, c.Node("m1").Sh(t, "find /var/backups/orch-etcd -type f -perm 600 | sort"))
		path := strings.Fields(kept)[0]
		c.Node("m1").Run(t, assets+"etcdutl", "snapshot", "status", path)

		plan := "etcd.restore --pillar restore:node=m1 --pillar restore:snapshot=" + path
		assert.Contains(t, c.declines(t, plan), "since the snapshot, on: m1 m2 m3")
		c.Node("m1").Run(t, "truncate", "--size=-4096", path)
		failed := c.Master.Try(t, "sh", "-c", "orchctl run --yes "+plan)
		assert.Equal(t, 1, failed.Code)
		assert.Contains(t, failed.Stdout, "does not end with its own checksum")
		c.Node("m1").Run(t, "test", "-e", "/etc/kubernetes/manifests/etcd.yaml")
	})

	step("three stacked members are restored", func(t *testing.T) { c.restores(t, "m1 m2 m3", "w1") })

	step("a dead control-plane node is removed, and a live one refused meanwhile", func(t *testing.T) {
		c.powerOff(t, "m3")
		refused := remove("m2")
		assert.Equal(t, 1, refused.Code)
		assert.Contains(t, refused.Stdout, "without m2 etcd would have no quorum")
		assert.Empty(t, c.kubectl(t, "get node m2 -o 'jsonpath={.spec.unschedulable}'"))
		assert.Contains(t, c.declines(t, "remove --pillar remove:nodes=m3"), "Will delete the key of: m3")

		removes(t, "m3", "m1 m2 w1")
		assert.Equal(t, []string{"m1", "m2"}, c.voters(t, "m1"))
		for _, node := range []string{"m1", "m2", "w1"} {
			assert.Equal(t, "m1 m2", c.Node(node).Sh(t, backends))
		}
	})

	step("a live control-plane node is removed, but not the last", func(t *testing.T) {
		removes(t, "m2", "m1 w1")
		assert.Equal(t, []string{"m1"}, c.voters(t, "m1"))
		assert.Equal(t, "m1", c.Node("w1").Sh(t, backends))
		assert.NotZero(t, c.Node("m2").Try(t, "ps", "-C", "etcd,kube-apiserver,kubelet").Code)
		assert.Equal(t, 2, remove("m1").Code)
	})

	step("a single member is restored", func(t *testing.T) {
		c.restores(t, "m1", "w1")
		c.serves(t, "m1 w1")
	})
}

// updatesEtcdHosts takes the cluster to v2 with reboots.
func (c cluster) updatesEtcdHosts(t *testing.T, hosts string) {
	t.Helper()
	const server, client = "md5sum /etc/kubernetes/pki/etcd/server.crt", "md5sum /etc/kubernetes/pki/apiserver-etcd-client.*"
	oldClient := c.Node("m1").Sh(t, client)
	boots, certificates := map[string]string{}, map[string]string{}
	for host := range strings.FieldsSeq(hosts) {
		boots[host], certificates[host] = c.Node(host).BootID(t), c.Node(host).Sh(t, server)
	}
	c.setPillar(t, "{release: v2, update: {restart: system}, containerd: {cri: {max_concurrent_downloads: 7}}}")
	// The hook runs in each host's turn, just before its reboot.
	c.State(t, "turn.sls", `
turn:
  cmd.run:
    - name: cd /etc/kubernetes/pki/etcd && `+assets+`etcdctl --cacert ca.crt --cert peer.crt --key peer.key endpoint health --cluster --command-timeout 30s && echo {{ grains.id }} >>/lab/share/turns
    - onlyif: test -e /etc/kubernetes/manifests/etcd.yaml
`)
	c.Master.Run(t, "orchctl", "run", "update", "--yes", "--pillar", "update:hook=turn")

	assert.Equal(t, hosts, c.Master.Sh(t, "xargs </lab/share/turns"), "each found all three healthy")
	for host := range strings.FieldsSeq(hosts) {
		node := c.Node(host)
		assert.NotEqual(t, boots[host], node.BootID(t))
		assert.NotEqual(t, certificates[host], node.Sh(t, server))
		assert.Equal(t, "Kubernetes v"+newVersion, node.Sh(t, "/proc/$(systemctl show --value -p MainPID kubelet)/exe --version"))
		node.Sh(t, "grep 'max_concurrent_downloads.*7' /etc/containerd/config.toml")
		node.Sh(t, "ps -o args= -C etcd | grep InitialCorruptCheck=true; grep 'image: .*/etcd:3.6' /etc/kubernetes/manifests/etcd.yaml")
		assert.Regexp(t, `^etcd-\S+Z\.before-update-to-v2\.db\netcd-\S+Z\.db$`, node.Sh(t, "LC_ALL=C ls /var/backups/orch-etcd"))
	}
	assert.NotEqual(t, oldClient, c.Node("m1").Sh(t, client))
	assert.Equal(t, c.Node("e1").Sh(t, client), c.Node("m1").Sh(t, client))
	assert.Equal(t, strings.Fields(hosts+" m1 w1"), c.ids(t, "G@release:v2"))
	c.servesAt(t, newVersion, "m1 w1")
}

func TestKubernetesEtcdHostsUpdate(t *testing.T) {
	t.Parallel()
	const hosts = "e1 e2 e3"
	c := installCluster(t, hosts+" m1 w1")

	t.Run("the hosts are updated one at a time", func(t *testing.T) { c.updatesEtcdHosts(t, hosts) })

	t.Run("three dedicated members are restored", func(t *testing.T) { c.restores(t, hosts, "w1") })

	t.Run("with the quorum lost for good, the last host is restored and the others removed", func(t *testing.T) {
		path := c.snapshot(t, "e3")
		c.powerOff(t, "e1")
		c.Node("e2").Run(t, "systemctl", "stop", "orch-minion")
		c.awaitSilence(t, "e2")
		run := c.Master.Run(t, "orchctl", "run", "etcd.restore", "--yes", "--detach", "--skip-unreachable", "--pillar", "restore:node=e3", "--pillar", "restore:snapshot="+path)
		assert.Contains(t, c.Master.Try(t, "orchctl", "runs", "watch", run).Stdout, "an etcd member still runs at "+c.Node("e2").Address())
		c.powerOff(t, "e2")
		c.Master.Run(t, "orchctl", "runs", "resume", run, "--watch")
		c.Master.Run(t, "orchctl", "run", "remove", "--yes", "--pillar", "remove:nodes=e1,e2")

		assert.Equal(t, []string{"e3"}, c.voters(t, "e3"))
		assert.Equal(t, []string{"e3"}, c.ids(t, "etcd"))
		c.servesAt(t, newVersion, "m1 w1")
	})
}
