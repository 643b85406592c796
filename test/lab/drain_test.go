//go:build lab && k8s

package lab

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cyclePlan = `
workers:
  orch.rolling:
    - tgt: pool
    - sls: orch.cycle-node
    - max_failures: {{ pillar.get('max_failures', 0) }}
`
	cycleNodePlan = `
drain:
  kube.drain:
    - timeout: {{ pillar.get('timeout', '5m') }}
    - force: {{ pillar.get('force', false) }}
    - allow_attached_volumes: {{ pillar.get('allow', false) }}
work:
  salt.function:
    - name: cmd.run
    - arg: [{{ pillar.get('work', 'exit 0') | json }}]
{% if pillar.get('reboot') %}
reboot:
  orch.reboot: []
{% endif %}
ready:
  kube.wait:
    - version: ` + oldVersion + `
uncordon:
  kube.uncordon: []
`
	// heldPod is on w1, has an emptyDir, and may never be evicted.
	heldPod = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {kubernetes.io/hostname: w1}
      terminationGracePeriodSeconds: 1
      volumes: [{name: scratch, emptyDir: {}}]
      containers: [{name: db, image: 'lab.invalid/busybox:1', command: [sleep, '9999']}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db}
spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
`
	heldByBudget = "pod default/db-0 is held by the disruption budget default/db (0 allowed)"
)

func TestKubernetesDrain(t *testing.T) {
	t.Parallel()
	c := installCluster(t, "m1 w1 w2")
	c.State(t, "orch/cycle.sls", cyclePlan)
	c.State(t, "orch/cycle-node.sls", cycleNodePlan)
	c.Master.Write(t, "/lab/share/db.yaml", heldPod, 0o644)
	for _, test := range []struct {
		name string
		run  func(cluster, *testing.T)
	}{
		{"a budget blocks it", cluster.blockedDrain},
		{"the master is killed in it", cluster.crashInDrain},
		{"a failed node keeps its place", cluster.failureAfterDrain},
		{"the admin's cordon stands", cluster.adminsCordon},
		{"a node is NotReady", cluster.notReadyNode},
	} {
		// Each starts from where the one before it ended.
		require.True(t, t.Run(test.name, func(t *testing.T) { test.run(c, t) }))
	}
}

// cycle runs the plan to its end, with flags that a shell reads, and returns what it printed.
func (c cluster) cycle(t *testing.T, status int, flags string) string {
	t.Helper()
	result := c.Master.Try(t, "sh", "-c", "orchctl run cycle --yes 2>&1 "+flags)
	t.Log(result.Stdout)
	require.Equal(t, status, result.Code)
	return result.Stdout
}

// cordons returns the Nodes that are cordoned, and those that bear a mark of orch's.
func (c cluster) cordons(t *testing.T) (cordoned, marked string) {
	t.Helper()
	return c.kubectl(t, `get nodes -o jsonpath='{.items[?(@.spec.unschedulable)].metadata.name}'`),
		c.kubectl(t, `get nodes -o go-template='{{range .items}}{{if or (index .metadata.annotations "orch/cordon") (index .metadata.annotations "orch/out-of-service")}}{{.metadata.name}}{{end}}{{end}}'`)
}

func (c cluster) assertCordons(t *testing.T, cordoned, marked string) {
	t.Helper()
	haveCordoned, haveMarked := c.cordons(t)
	assert.Equal(t, cordoned, haveCordoned, "cordoned")
	assert.Equal(t, marked, haveMarked, "marked")
}

func (c cluster) holdPod(t *testing.T) {
	t.Helper()
	c.kubectl(t, "apply -f /lab/share/db.yaml")
	c.kubectl(t, "wait pdb/db --for jsonpath='{.status.currentHealthy}'=1 --timeout 30s")
}

// startHeldDrain returns the ID of a run whose drain of w1 waits for the budget.
func (c cluster) startHeldDrain(t *testing.T, flags string) string {
	t.Helper()
	id := c.Master.Sh(t, "orchctl run cycle --yes --detach "+flags)
	c.Master.Await(t, 2*time.Minute, "{ timeout 5 orchctl runs watch "+id+" 2>&1 || true; } | grep -F 'is held by the disruption budget'")
	c.assertCordons(t, "w1", "w1")
	return id
}

func (c cluster) blockedDrain(t *testing.T) {
	c.holdPod(t)
	assert.Contains(t, c.cycle(t, 0, "--test"), "w2")
	c.assertCordons(t, "", "")

	assert.Contains(t, c.cycle(t, 1, "--pillar timeout=15s"), "drain timed out after 15s: "+heldByBudget+"; it is uncordoned")
	c.assertCordons(t, "", "")

	id := c.startHeldDrain(t, "")
	c.Master.Run(t, "orchctl", "runs", "abort", id)
	assert.Equal(t, 1, c.Master.Try(t, "orchctl", "runs", "watch", id).Code)
	c.assertCordons(t, "", "")

	c.kubectl(t, `run bare --image lab.invalid/busybox:1 --overrides '{"spec": {"nodeName": "w1", "terminationGracePeriodSeconds": 1}}' --command -- sleep 9999`)
	assert.Contains(t, c.cycle(t, 1, ""), "no controller would bring back the pods default/bare")
	held := c.kubectl(t, "get pod db-0 -o jsonpath={.metadata.uid}")
	assert.Contains(t, c.cycle(t, 0, "--limit w1 --pillar timeout=20s --pillar force=true"), "deleting the pods that are left")
	assert.NotContains(t, c.kubectl(t, "get pods -o jsonpath='{.items[*].metadata.uid}'"), held)
	c.assertCordons(t, "", "")
}

func (c cluster) crashInDrain(t *testing.T) {
	c.holdPod(t)
	stop := c.traffic(t)
	boot := c.Node("w1").BootID(t)
	id := c.startHeldDrain(t, "--pillar reboot=true")
	c.Master.Sh(t, "systemctl kill --signal KILL orch-master; systemctl restart orch-master")
	c.assertCordons(t, "w1", "w1")
	assert.Equal(t, boot, c.Node("w1").BootID(t))

	c.kubectl(t, "delete --ignore-not-found pdb/db")
	t.Log(c.Master.Sh(t, "orchctl runs watch "+id+" 2>&1"))
	assert.NotEqual(t, boot, c.Node("w1").BootID(t))
	assert.Equal(t, c.Node("w2").BootID(t), c.kubectl(t, "get node w2 -o jsonpath={.status.nodeInfo.bootID}"))
	c.assertCordons(t, "", "")
	stop()
	c.kubectl(t, "delete --ignore-not-found -f /lab/share/db.yaml")
}

func (c cluster) failureAfterDrain(t *testing.T) {
	said := c.cycle(t, 1, "--pillar 'work=exit 1' --pillar max_failures=1 --pillar timeout=20s")
	assert.Contains(t, said, "the window of 1 is full: w1 is drained by run")
	c.assertCordons(t, "w1", "w1")

	// A resume does not take it on trust that the node is still drained.
	c.kubectl(t, "uncordon w1")
	id := c.Master.Sh(t, "orchctl runs list | awk 'NR == 2 {print $1}'")
	c.Master.Run(t, "orchctl", "runs", "resume", id, "--skip", "w2")
	assert.Equal(t, 1, c.Master.Try(t, "orchctl", "runs", "watch", id).Code)
	c.assertCordons(t, "w1", "w1")

	// With no pod to wait for, this is orch's own share.
	began := time.Now()
	c.cycle(t, 0, "--limit w1")
	t.Logf("a turn of an empty node took %s", time.Since(began))
	c.assertCordons(t, "", "")
}

func (c cluster) adminsCordon(t *testing.T) {
	// The admin lifts orch's cordon and sets one of their own, which leaves our mark behind.
	c.cycle(t, 1, "--limit w1 --pillar 'work=exit 1'")
	c.kubectl(t, "uncordon w1")
	c.kubectl(t, "cordon w1")
	c.cycle(t, 0, "")
	c.assertCordons(t, "w1", "")
	c.kubectl(t, "uncordon w1")
}

func (c cluster) notReadyNode(t *testing.T) {
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	require.Contains(t, c.kubectl(t, "get pods --field-selector spec.nodeName=w2 -o name"), "web-")
	c.Node("w2").Run(t, "systemctl", "stop", "kubelet")
	c.kubectl(t, "wait node/w2 --for condition=Ready=Unknown --timeout 30s")
	assert.Contains(t, c.cycle(t, 1, "--pillar timeout=5s"), "the window of 1 is full: w2 is NotReady")
	c.assertCordons(t, "", "")

	// The lab has no CSI driver, so the volume is only in the Node's status.
	c.kubectl(t, `patch node w2 --subresource status -p '{"status": {"volumesAttached": [{"name": "kubernetes.io/csi/lab^disk", "devicePath": ""}]}}'`)
	assert.Contains(t, c.cycle(t, 1, "--limit w2"), "it is NotReady, so its volumes cannot detach: kubernetes.io/csi/lab^disk")
	c.assertCordons(t, "", "")
	c.cycle(t, 0, "--limit w2 --pillar allow=true --pillar 'work=systemctl start kubelet'")
	assert.Equal(t, "Ready", strings.Fields(c.kubectl(t, "get node w2 --no-headers"))[1])

	c.Node("w2").Run(t, "systemctl", "stop", "kubelet", "orch-minion")
	c.State(t, "orch/forget.sls", "forget:\n  kube.delete_node: [tgt: w2]\n")
	for range 2 {
		c.Master.Run(t, "orchctl", "run", "forget", "--yes")
		assert.Equal(t, "node/m1\nnode/w1", c.kubectl(t, "get nodes -o name"))
	}
}
