//go:build lab && k8s

package lab

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is for what takes seconds unless the machine is busy.
const patience = 3 * time.Minute

const threeAndThree = "m1 m2 m3 w1 w2 w3"

// upgrade takes three control-plane nodes and three workers to v2, with reboots and under traffic. The admin has
// cordoned one worker. during is called once the run has begun.
func (c cluster) upgrade(t *testing.T, traffic func(*testing.T) func(), during func(run string)) (progress string, jobs map[string][]stateJob) {
	t.Helper()
	const nodes, admins = threeAndThree, "w3"
	c.setPillar(t, "update: {restart: system, hook: note}")
	c.State(t, "note.sls", "kubeadm version -o short >>/root/hooks: cmd.run")
	c.kubectl(t, "cordon "+admins)
	stopTraffic, stopObserving := traffic(t), c.observe(t, "m1", "m2", "m3")
	c.setPillar(t, "release: v2")

	run := c.Master.Run(t, "orchctl", "run", "update", "--yes", "--detach")
	during(run)
	progress = c.Master.Run(t, "bash", "-o", "pipefail", "-c",
		`orchctl runs watch "$0" | while IFS= read -r line; do now=$EPOCHREALTIME; printf '%(%T)T.%.3s %s\n' "${now%.*}" "${now#*.}" "$line"; done`, run)
	t.Log(progress)

	stopTraffic()
	seen := stopObserving()
	seen.oneAtATime(t, admins)
	assert.Equal(t, strings.Fields(nodes), seen.reboots())
	assert.Equal(t, admins, c.kubectl(t, "get nodes --field-selector spec.unschedulable=true -o 'jsonpath={.items[*].metadata.name}'"))
	c.kubectl(t, "uncordon "+admins)
	c.isAtNewRelease(t, nodes)
	jobs = c.stateJobs(t, run)
	assert.Equal(t, []string{"m1"}, applied(jobs), "where kubeadm upgrade apply ran")
	for name := range strings.FieldsSeq(nodes) {
		assert.Equal(t, "v"+c.after, c.Node(name).Run(t, "cat", "/root/hooks"), name)
	}
	return progress, jobs
}

// isAtNewRelease checks the Nodes, their grains, and the pods of Kubernetes itself.
func (c cluster) isAtNewRelease(t *testing.T, nodes string) {
	t.Helper()
	c.servesAt(t, c.after, nodes)
	assert.Equal(t, strings.Fields(nodes), c.ids(t, "G@release:v2"))
	c.kubectl(t, "-n kube-system rollout status daemonset/kube-proxy --timeout 30s")
	images := c.kubectl(t, "-n kube-system get pods -o 'jsonpath={.items[*].spec.containers[*].image}'")
	assert.Contains(t, images, "kube-apiserver:v"+c.after)
	assert.NotContains(t, images, c.before)
}

// stateJobs returns a run's jobs that applied states to one node, by that node.
func (c cluster) stateJobs(t *testing.T, run string) map[string][]stateJob {
	t.Helper()
	jobs := map[string][]stateJob{}
	for _, summary := range c.jobs(t) {
		if !strings.HasPrefix(summary.Job, run) || summary.Function != "state.apply" {
			continue
		}
		var job stateJob
		if c.JSON(t, &job, "jobs", "show", summary.Job); len(job.Nodes) == 1 {
			for node := range job.Nodes {
				jobs[node] = append(jobs[node], job)
			}
		}
	}
	return jobs
}

// applied returns the nodes that ran kubeadm upgrade apply.
func applied(jobs map[string][]stateJob) (nodes []string) {
	for node := range jobs {
		for _, job := range jobs[node] {
			for _, result := range job.Nodes[node].Return {
				if printed, _ := result.Changes["stdout"].(string); strings.Contains(printed, "kubeadm upgrade apply v") {
					nodes = append(nodes, node)
				}
			}
		}
	}
	return nodes
}

// logShares logs how much of each node's turn was orch's own: all but the programs that its states waited for,
// and the steps that wait for Kubernetes or a reboot. Each line of progress begins with the time at which it came.
func logShares(t *testing.T, progress string, jobs map[string][]stateJob) {
	t.Helper()
	waiting := []string{"etcd-before", "drain", "reboot", "api", "ready", "etcd-after"}
	var began, lastStep time.Time
	var spans []span
	for _, line := range regexp.MustCompile(`(?m)^(\S+) \S+ (?:masters|workers): (\w+): (?:([\w-]+): )?(started|ok)\b`).FindAllStringSubmatch(progress, -1) {
		at, node, step := clock(t, line[1]), line[2], line[3]
		switch {
		case step == "" && line[4] == "started":
			began, spans = at, nil
		case step == "":
			for _, job := range jobs[node] {
				spans = append(spans, slices.DeleteFunc(waits(t, job), func(s span) bool { return s[1].Before(began) || s[0].After(at) })...)
			}
			t.Logf("the turn of %s took %.1f s, of which orch's own share is %.2f s", node, at.Sub(began).Seconds(), (at.Sub(began) - covered(spans)).Seconds())
		case slices.Contains(waiting, step):
			spans = append(spans, span{lastStep, at})
		}
		lastStep = at
	}
}

// TestKubernetesUpdate has the machine to itself, since its times are the documented ones.
func TestKubernetesUpdate(t *testing.T) {
	c, oldContainerd := startCurrentCluster(t, threeAndThree, 2)
	c.Master.Run(t, "orchctl", "run", "install", "--yes")
	c.runsCompanions(t, threeAndThree, c.before, oldContainerd, oldFlannel)

	progress, jobs := c.upgrade(t, c.heavyTraffic, func(string) {})

	logShares(t, progress, jobs)
	c.runsCompanions(t, threeAndThree, c.after, newestContainerd, newFlannel)
}

func TestKubernetesUpdateOutlivesItsMaster(t *testing.T) {
	t.Parallel()
	c := installCluster(t, threeAndThree)
	c.upgrade(t, c.traffic, func(run string) { c.killsMaster(t, run) })
}

// killsMaster kills orch-master while kubeadm upgrades m2, and again while w1 is drained.
func (c cluster) killsMaster(t *testing.T, run string) {
	t.Helper()
	kill := func() {
		before := invocation(t, c.Master, "orch-master")
		c.Master.Run(t, "systemctl", "kill", "--signal", "KILL", "orch-master")
		c.Master.Await(t, patience, "orchctl runs list")
		require.NotEqual(t, before, invocation(t, c.Master, "orch-master"))
	}
	awaitFile := func(node, path string) {
		for c.Node(node).Try(t, "timeout", "20", "sh", "-c", `until test -e "$0"; do sleep 1; done`, path).Code != 0 {
			var shown struct{ Status, Reason string }
			c.JSON(t, &shown, "runs", "show", run)
			require.Equal(t, "running", shown.Status, "before %s appeared: %s", path, shown.Reason)
		}
	}
	// This pod does not end until it is let go, and so keeps w1 in its drain.
	c.Master.Write(t, "/lab/share/slow.yaml", slowPod, 0o644)
	c.Master.Run(t, "touch", "/lab/share/hold")
	c.kubectl(t, "apply -f /lab/share/slow.yaml")

	awaitFile("m2", "/etc/kubernetes/orch-upgrading")
	kill()

	awaitFile("orch", "/lab/share/evicted")
	kill()
	assert.Equal(t, []string{"m1", "m2", "m3"}, c.ids(t, "G@release:v2"))
	assert.Contains(t, c.Node("w1").Run(t, "kubeadm", "version"), oldVersion, "w1 is still being drained")
	c.Master.Run(t, "rm", "/lab/share/hold")
}

const slowPod = `
apiVersion: batch/v1
kind: Job
metadata: {name: slow, namespace: default}
spec:
  backoffLimit: 0
  template:
    spec:
      nodeName: w1
      restartPolicy: Never
      terminationGracePeriodSeconds: 300
      volumes: [{name: share, hostPath: {path: /lab/share}}]
      containers:
        - name: slow
          image: lab.invalid/busybox:1
          volumeMounts: [{name: share, mountPath: /share}]
          command: [sh, -c, 'trap "touch /share/evicted" TERM; while test -e /share/hold; do sleep 1; done']
`
