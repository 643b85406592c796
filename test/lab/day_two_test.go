//go:build lab && k8s

package lab

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dayTwo is what an operator does to a cluster that is running. Each starts from where the one before it ended.
// The numbers group them: 1 a daemon's settings, 2 pods that do not start, 3 the cluster's settings,
// 4 resuming and going back, 5 unfit nodes, 6 the pod network, 7 lookups.
var dayTwo = []struct {
	name string
	run  func(cluster, *testing.T)
}{
	{"1 bad settings are not written", cluster.badSettings},
	{"1 a highstate restarts no daemon", cluster.highstateRestartsNothing},
	{"1 a daemon gets its old settings back", cluster.daemonsGoBack},
	{"2 the next drain waits for evicted pods", cluster.drainWaitsForWorkloads},
	{"3 what cannot change is refused", cluster.fixedSettings},
	{"3 the cluster is reconfigured", cluster.clusterSettings},
	{"3 the control plane and kube-proxy go back", cluster.clusterSettingsGoBack},
	{"6 routes come back, and a probe finds a broken network", cluster.routesComeBack},
	{"a field that an add-on drops goes", cluster.droppedField},
	{"a kubeconfig works away from the cluster", cluster.operatorsKubeconfig},
	{"snapshots are copied off the node", cluster.snapshotCopies},
	{"images are asked of a mirror", cluster.mirrors},
	{"5 an unfit node fails a test, and stops an update before any drain", cluster.unfitNodes},
	{"5 a control-plane node that kubeadm fails on goes back", cluster.controlPlaneGoesBack},
	{"7 an update over failures loses no call or lookup", cluster.updateOverFailures},
	{"5 cgroup v1 is refused for the next version", cluster.oldCgroups},
}

func startDayTwo(t *testing.T) cluster {
	t.Helper()
	return startCluster(t, "m1 w1 w2", func(c cluster) map[string]string { return map[string]string{"*": c.fromRepository(t)} })
}

func TestKubernetesDayTwo(t *testing.T) {
	t.Parallel()
	c := startDayTwo(t)
	c.orchctl(t, 0, "run install")
	for _, test := range dayTwo {
		require.True(t, t.Run(test.name, func(t *testing.T) { test.run(c, t) }))
	}
}

// orchctl requires an exit status of a command whose arguments a shell reads, and returns what it printed, with single spaces.
func (c cluster) orchctl(t *testing.T, status int, args string) string {
	t.Helper()
	result := c.Master.Try(t, "sh", "-c", "orchctl 2>&1 "+args)
	t.Logf("orchctl %s\n%s", args, result.Stdout)
	require.Equal(t, status, result.Code)
	return regexp.MustCompile(`\s+`).ReplaceAllString(result.Stdout, " ")
}

// tryPillar is setPillarOf until undo is called or the test ends.
func (c cluster) tryPillar(t *testing.T, target, text string) (undo func()) {
	t.Helper()
	c.setPillarOf(t, target, text)
	layer := c.Master.Sh(t, `tail -n 1 /srv/orch/pillar/top.sls | grep -o 'layer[0-9]*' | tail -n 1`)
	undo = func() { c.Master.Sh(t, "echo '{}' >/srv/orch/pillar/"+layer+".sls") }
	t.Cleanup(undo)
	return undo
}

func (c cluster) latestRun(t *testing.T) string {
	t.Helper()
	var runs []struct{ Run string }
	c.JSON(t, &runs, "runs", "list")
	return runs[0].Run
}

// daemons identifies the kubelet and containerd of some nodes, and their settings.
func (c cluster) daemons(t *testing.T, nodes string) (processes, settings string) {
	t.Helper()
	for name := range strings.FieldsSeq(nodes) {
		processes += c.Node(name).Run(t, "systemctl", "show", "--property", "InvocationID,ActiveState", "kubelet", "containerd")
		settings += c.Node(name).Run(t, "cat", "/etc/kubernetes/kubelet.conf.d/50-orch.conf", "/etc/containerd/config.toml")
	}
	return processes, settings
}

// untouched returns what checks that the daemons of some nodes have not been restarted or reconfigured since.
func (c cluster) untouched(t *testing.T, nodes string) (check func()) {
	t.Helper()
	processes, settings := c.daemons(t, nodes)
	return func() {
		t.Helper()
		processesNow, settingsNow := c.daemons(t, nodes)
		assert.Equal(t, processes, processesNow)
		assert.Equal(t, settings, settingsNow)
	}
}

func (c cluster) badSettings(t *testing.T) {
	defer c.untouched(t, "m1 w1 w2")()
	undo := c.tryPillar(t, "*", "kubernetes: {kubelet: {containerLogMaxSize: 50MB}}")
	assert.Contains(t, c.orchctl(t, 1, "apply '*'"), "kubernetes:kubelet:containerLogMaxSize must be text like 50Mi")
	undo()

	undo = c.tryPillar(t, "*", "{kubernetes: {kubelet: {maxPod: 50}}, containerd: {cri: {max_downloads: 3}}}")
	said := c.orchctl(t, 1, "run reconfigure --limit w1")
	assert.Contains(t, said, "does not know these settings: maxPod")
	assert.Contains(t, said, "containerd does not know the setting max_downloads")
	undo()

	c.tryPillar(t, "*", "kubernetes: {kubelet: {imageGCLowThresholdPercent: 101}}")
	assert.Contains(t, c.orchctl(t, 1, "apply w1"), "imageGCLowThresholdPercent (--image-gc-low-threshold) 101 must be between 0 and 100")
}

func (c cluster) highstateRestartsNothing(t *testing.T) {
	check := c.untouched(t, "m1 w1 w2")
	c.setPillarOf(t, "pool", "{kubernetes: {kubelet: {maxPods: 44}}, containerd: {cri: {max_concurrent_downloads: 7}}}")
	said := c.orchctl(t, 1, "apply '*'")
	for _, unit := range []string{"kubelet", "containerd"} {
		assert.Contains(t, said, "this needs a restart of "+unit)
	}
	assert.Contains(t, c.orchctl(t, 0, "run reconfigure --test"), "kubelet-settings")
	check()

	defer c.untouched(t, "m1")()
	c.orchctl(t, 0, "run reconfigure")
	c.kubectl(t, "get nodes w1 w2 -o 'jsonpath={.items[*].status.capacity.pods}' | grep -x '44 44'")
	assert.Empty(t, c.highstate(t))
}

const noCNIPrograms = "containerd: {cri: {cni: {bin_dir: /nowhere}}}"

func (c cluster) daemonsGoBack(t *testing.T) {
	defer c.untouched(t, "w2")()
	for _, test := range []struct{ limit, first, pillar, outcome, log string }{
		{"*", "m1", "kubernetes: {kubelet: {systemReserved: {memory: 100Ti}}}",
			"kubelet did not come up; it runs with its old settings again", "invalid Node Allocatable configuration"},
		{"pool", "w1", "containerd: {cri: {containerd: {default_runtime_name: other}}}",
			"containerd did not come up; it runs with its old settings again", "default_runtime_name"},
		{"pool", "w1", "{update: {ready_timeout: 45s}, " + noCNIPrograms + "}", "no pod starts on w1", "/nowhere"},
	} {
		_, before := c.daemons(t, test.first)
		undo := c.tryPillar(t, "*", test.pillar)
		said := c.orchctl(t, 1, "run reconfigure --limit '"+test.limit+"'")
		assert.Contains(t, said, test.outcome)
		assert.Contains(t, said, test.log)
		_, after := c.daemons(t, test.first)
		assert.Equal(t, before, after)
		undo()
	}
	c.State(t, "orch/probe.sls", "probe: {kube.probe: [tgt: m1 or w1]}")
	c.orchctl(t, 0, "run probe")
	assert.Empty(t, c.kubectl(t, "-n kube-system get pods --selector orch/probe -o name"))
}

func (c cluster) routesComeBack(t *testing.T) {
	const routes = `ip route | grep -c '^10[.]244[.].* via ' | grep -x 2`
	w1 := c.Node("w1")
	// An ordinary route shows when systemd-networkd has cleared the link. The bridge is stopped meanwhile, so that it repairs nothing.
	w1.Write(t, "/etc/systemd/network/eth0.network", "[Match]\nName=eth0\n[Network]\nKeepConfiguration=static\n[Route]\nDestination=10.96.0.0/12\n", 0o644)
	w1.Sh(t, "ip route add 10.78.0.0/24 dev eth0; systemctl stop kubernetes-bridge; systemctl restart systemd-networkd")
	w1.Await(t, patience, `networkctl reconfigure eth0; sleep 1; test -z "$(ip route show 10.78.0.0/24)"`)
	w1.Sh(t, routes+"; systemctl start kubernetes-bridge")
	w1.Await(t, patience, "ls /run/kubernetes-bridge | wc -l | grep -x 2")
	w1.Sh(t, `ip route | awk '/^10[.]244[.].* via / {print $1}' | xargs -n 1 ip route delete`)
	w1.Await(t, patience, routes)

	c.State(t, "orch/network.sls", "network: {kube.probe_network: [timeout: {{ pillar.get('timeout', '5m') }}]}")
	c.orchctl(t, 0, "run network")
	for rule, wanted := range map[string]string{"-p tcp --dport 9": "a pod on w1 does not reach the pod", "-p udp --dport 53": "a pod on w1 cannot look up"} {
		w1.Sh(t, "iptables -t raw -I PREROUTING "+rule+" -j DROP")
		said := c.orchctl(t, 1, "run network --limit w1 --pillar timeout=30s")
		w1.Sh(t, "iptables -t raw -D PREROUTING "+rule+" -j DROP")
		assert.Contains(t, said, wanted)
	}
}

// slowStarter has no disruption budget, and its new pods are not ready until there is a file.
const slowStarter = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow}
spec:
  replicas: 2
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: slow}}}]
      terminationGracePeriodSeconds: 1
      volumes: [{name: share, hostPath: {path: /lab/share}}]
      containers:
        - name: slow
          image: lab.invalid/busybox:1
          volumeMounts: [{name: share, mountPath: /share}]
          command: [sh, -c, 'until test -e /share/start; do sleep 1; done; httpd -f -p 8080']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 10}
`

func (c cluster) drainWaitsForWorkloads(t *testing.T) {
	c.State(t, "orch/cycle.sls", cyclePlan)
	c.State(t, "orch/cycle-node.sls", cycleNodePlan)
	c.Master.Write(t, "/lab/share/slow.yaml", slowStarter, 0o644)
	c.Master.Run(t, "touch", "/lab/share/start")
	c.kubectl(t, "apply -f /lab/share/slow.yaml")
	c.kubectl(t, "rollout status deployment/slow --timeout 30s")
	c.Master.Run(t, "rm", "/lab/share/start")

	id := c.Master.Sh(t, "orchctl run cycle --yes --detach")
	c.Master.Await(t, patience, "{ timeout 5 orchctl runs watch "+id+" 2>&1 || true; } | grep 'default/slow-.* has 1 of 2 pods ready since w1 was drained'")
	c.assertCordons(t, "", "")
	c.Master.Run(t, "touch", "/lab/share/start")
	c.orchctl(t, 0, "runs watch "+id)
	c.kubectl(t, "delete --ignore-not-found -f /lab/share/slow.yaml")
}

func (c cluster) droppedField(t *testing.T) {
	c.kubectl(t, "create configmap taken --from-literal text=a --from-literal dropped=b --dry-run=client -o yaml | kubectl apply -f -")
	c.kubectl(t, `patch configmap taken -p '{"data": {"admins": "c"}}'`)
	c.State(t, "addons/taken.yaml", noteAddon("taken", "a"))
	c.tryPillar(t, "*", "releases: {v1: {addons: {taken: {source: 'salt://addons/taken.yaml'}}}}")
	c.orchctl(t, 0, "addons apply")
	assert.JSONEq(t, `{"text": "a", "admins": "c"}`, c.kubectl(t, "get configmap taken -o jsonpath={.data}"))
}

func (c cluster) operatorsKubeconfig(t *testing.T) {
	c.orchctl(t, 0, "kubeconfig /root/admin.conf")
	assert.Equal(t, "node/m1\nnode/w1\nnode/w2", c.Master.Run(t, assets+oldVersion+"/kubectl", "--kubeconfig", "/root/admin.conf", "get", "nodes", "-o", "name"))
	assert.Equal(t, "600", c.Master.Run(t, "stat", "-c", "%a", "/root/admin.conf"))
	assert.Contains(t, c.orchctl(t, 2, "kubeconfig /root/admin.conf --cluster other"), "no control-plane node")
}

func (c cluster) snapshotCopies(t *testing.T) {
	c.tryPillar(t, "*", "update: {snapshot_copies: [w2]}")
	c.snapshot(t, "m1")
	older, newer := c.snapshot(t, "m1"), c.snapshot(t, "m1")
	assert.Equal(t, c.Node("m1").Sh(t, "cat "+older+" "+newer+" | sha256sum"), c.Node("w2").Sh(t, "cat /var/backups/orch-etcd-copies/* | sha256sum"))
	assert.Equal(t, "700", c.Node("w2").Run(t, "stat", "-c", "%a", "/var/backups/orch-etcd-copies"))
}

func (c cluster) mirrors(t *testing.T) {
	c.Master.Install(t, "busybox-static")
	c.Master.Run(t, "systemd-run", "--unit", "mirror", "busybox", "httpd", "-f", "-vv", "-p", "5000", "-h", "/mnt")
	c.setPillarOf(t, "w1", "containerd: {mirrors: {lab.invalid: ['http://"+c.Master.Address()+":5000']}}")
	c.orchctl(t, 0, "run reconfigure --limit w1")
	c.kubectl(t, `run pulled --image lab.invalid/pulled:1 --overrides '{"spec": {"nodeName": "w1"}}'`)
	c.Master.Await(t, patience, "journalctl --unit mirror | grep /v2/pulled/manifests/1")
	c.kubectl(t, "delete --ignore-not-found --force pod/pulled")
}

// TestKubernetesManifestNetwork has a network that, like flannel, brings none of the standard CNI programs.
func TestKubernetesManifestNetwork(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "m1 w1", func(c cluster) map[string]string { return map[string]string{"*": c.fromFiles(t)} })
	c.State(t, "network.yaml", podNetwork)
	c.setPillar(t, "kubernetes: {pod_network: manifest, pod_network_manifest: {source: 'salt://network.yaml'}}")

	assert.Contains(t, c.orchctl(t, 0, "run install"), "network: ok")

	c.serves(t, "m1 w1")
	assert.Empty(t, c.highstate(t))
}
