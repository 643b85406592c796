//go:build lab && k8s

package lab

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type stateResult struct {
	ID       string `json:"__id__"`
	Changes  map[string]any
	Start    string `json:"start_time"`
	Duration float64
}

// stateJob is a job's results by node, and then by state.
type stateJob struct {
	Nodes map[string]struct{ Return map[string]stateResult }
}

// changed lists the states of jobs that changed something, as "node ID".
func changed(jobs ...stateJob) []string {
	found := map[string]bool{}
	for _, job := range jobs {
		for node, outcome := range job.Nodes {
			for _, result := range outcome.Return {
				if len(result.Changes) > 0 {
					found[node+" "+result.ID] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

type span = [2]time.Time

// waits are the times of day at which a job was in a program such as kubeadm or kubectl, in a package manager,
// starting a service, or fetching Kubernetes. A command that only sleeps is orch's own choice, and is none of them.
func waits(t *testing.T, job stateJob) (spans []span) {
	t.Helper()
	for _, outcome := range job.Nodes {
		for key, result := range outcome.Return {
			module, _, _ := strings.Cut(key, "_|-")
			installs := slices.Contains([]string{"pkg", "pkgrepo", "service"}, module) ||
				strings.HasPrefix(result.ID, "kubernetes-images") || strings.HasPrefix(result.ID, "kubernetes-kube") || result.ID == "helm-download"
			runs := module == "cmd" && !strings.Contains(key, "_|-sleep ")
			if runs || module == "http" || installs && len(result.Changes) > 0 {
				start := clock(t, result.Start)
				spans = append(spans, span{start, start.Add(time.Duration(result.Duration * float64(time.Millisecond)))})
			}
		}
	}
	return spans
}

func clock(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.TimeOnly, text)
	require.NoError(t, err)
	return parsed
}

// covered is the time that lies in at least one span.
func covered(spans []span) (total time.Duration) {
	slices.SortFunc(spans, func(a, b span) int { return a[0].Compare(b[0]) })
	var reached time.Time
	for i, s := range spans {
		if i == 0 || s[0].After(reached) {
			reached = s[0]
		}
		if s[1].After(reached) {
			total, reached = total+s[1].Sub(reached), s[1]
		}
	}
	return total
}

type jobSummary struct {
	Job, Function string
	Started       time.Time
}

func (c cluster) jobs(t *testing.T) (jobs []jobSummary) {
	t.Helper()
	c.JSON(t, &jobs, "jobs", "list", "--last", "1000")
	return jobs
}

func (c cluster) install(t *testing.T, flags ...string) []string {
	t.Helper()
	return c.installPart(t, "install", flags...)
}

// installPart runs one of the install plans, logs where the time went, and returns what changed.
func (c cluster) installPart(t *testing.T, plan string, flags ...string) []string {
	t.Helper()
	var run struct{ Started, Ended time.Time }
	id := c.Master.Run(t, append([]string{"orchctl", "run", plan, "--yes", "--detach"}, flags...)...)
	c.Master.Run(t, "orchctl", "runs", "watch", id)
	c.JSON(t, &run, "runs", "show", id)
	var jobs []stateJob
	var spans []span
	const layout = time.TimeOnly + ".000"
	next := run.Ended
	for _, summary := range c.jobs(t) { // Newest first.
		if !strings.HasPrefix(summary.Job, id) {
			continue
		}
		if strings.HasPrefix(summary.Function, "state.") {
			var job stateJob
			c.JSON(t, &job, "jobs", "show", summary.Job)
			jobs, spans = append(jobs, job), append(spans, waits(t, job)...)
		} else if strings.HasPrefix(summary.Function, "cmd.") { // kubeadm makes or deletes a join secret, which lasts until the next job.
			spans = append(spans, span{clock(t, summary.Started.Format(layout)), clock(t, next.Format(layout))})
		}
		next = summary.Started
	}
	require.NotEmpty(t, jobs)
	whole := run.Ended.Sub(run.Started)
	t.Logf("%s took %.1f s, of which orch's own share is %.1f s", plan, whole.Seconds(), (whole - covered(spans)).Seconds())
	return changed(jobs...)
}

func (c cluster) highstate(t *testing.T) []string {
	t.Helper()
	var job stateJob
	c.JSON(t, &job, "apply", "master or pool")
	require.NotEmpty(t, job.Nodes["m1"].Return)
	return changed(job)
}

func (c cluster) ids(t *testing.T, target string) (ids []string) {
	t.Helper()
	var nodes []struct{ ID string }
	c.JSON(t, &nodes, "nodes", target)
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

// keepsNoSecret looks for join secrets by their form: a bootstrap token, and base64 of a certificate or of a gzipped archive.
// One that has no form of its own must be given.
func (c cluster) keepsNoSecret(t *testing.T, nodes string, known ...string) {
	t.Helper()
	secret := strings.Join(append(known, `\b[a-z0-9]{6}\.[a-z0-9]{16}\b|LS0tLS1CRUdJTi|H4sIAAAA`), "|")
	for _, summary := range c.jobs(t) {
		assert.NotRegexp(t, secret, c.Master.Try(t, "orchctl", "-o", "json", "jobs", "show", summary.Job).Stdout)
	}
	for name := range strings.FieldsSeq("orch " + nodes) {
		node := c.Node(name)
		assert.NotRegexp(t, secret, node.Run(t, "journalctl", "--unit", "orch-*"), name)
		assert.Equal(t, Result{Code: 1}, node.Try(t, "grep", "-rlE", secret, "/var/lib/orch"), name)
	}
	assert.Empty(t, c.Node("m1").Await(t, time.Minute, "kubeadm token list"))
	c.Node("m1").Await(t, time.Minute, "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get secrets -o name | (! grep kubeadm-certs)")
}
