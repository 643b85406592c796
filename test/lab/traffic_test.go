//go:build lab && k8s

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// callers run cmd/caller, with the host and the rate that are filled in.
// They are drained like any other pod, so there are two, and each finishes its last call.
const callers = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: caller, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: caller}}
  template:
    metadata: {labels: {app: caller}}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: caller}}}
      volumes: [{name: share, hostPath: {path: /lab/share}}]
      containers:
        - name: caller
          image: lab.invalid/busybox:1
          volumeMounts: [{name: share, mountPath: /share}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 10}
          command: [sh, -c, 'exec /share/caller -host %s -rate %d >>/share/calls/$HOSTNAME']
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: caller, namespace: default}
spec: {minAvailable: 1, selector: {matchLabels: {app: caller}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: default}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
`

// Callers that were all gone for longer than this would have proved nothing.
const longestSilence = 10 * time.Second

// call is one line that a caller has printed.
type call struct {
	began         time.Time
	lookup, whole time.Duration
	answer        string
}

// traffic gives web a disruption budget and calls its Service's address a few times a second. stop checks that every call was answered.
func (c cluster) traffic(t *testing.T) (stop func()) {
	t.Helper()
	finish := c.startCallers(t, "$WEB_SERVICE_HOST", 3)
	return func() {
		t.Helper()
		t.Log(summarize(finish()))
	}
}

// heavyTraffic is traffic with over 100 calls a second, each of which looks up the Service's name. It begins with a quiet spell, to compare with.
func (c cluster) heavyTraffic(t *testing.T) (stop func()) {
	t.Helper()
	const quietSpell, perCaller = 20 * time.Second, 60
	finish := c.startCallers(t, "web.default.svc.cluster.local.", perCaller)
	began := time.Now()
	time.Sleep(quietSpell)
	return func() {
		t.Helper()
		calls := finish()
		since := func(moment time.Time) int {
			return slices.IndexFunc(calls, func(made call) bool { return made.began.After(moment) })
		}
		quiet, rest := calls[since(began):since(began.Add(quietSpell))], calls[since(began.Add(quietSpell)):]
		t.Logf("with nothing going on: %s", summarize(quiet))
		t.Logf("from then on: %s", summarize(rest))
		assert.GreaterOrEqual(t, float64(len(rest))/rest[len(rest)-1].began.Sub(rest[0].began).Seconds(), 100.0, "calls a second")
	}
}

// startCallers returns what ends them, checks their calls and returns those in order.
func (c cluster) startCallers(t *testing.T, host string, rate int) (finish func() []call) {
	t.Helper()
	folder := filepath.Join(c.Share(), "calls")
	require.NoError(t, os.MkdirAll(folder, 0o755))
	build := exec.CommandContext(t.Context(), "go", "build", "-tags", "lab", "-buildvcs=false", "-o", filepath.Join(c.Share(), "caller"), "orch/test/lab/cmd/caller")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(build)
	require.NoError(t, err)
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	c.Master.Write(t, "/lab/share/callers.yaml", fmt.Sprintf(callers, host, rate), 0o644)
	c.kubectl(t, "apply -f /lab/share/callers.yaml")
	c.kubectl(t, "rollout status deployment/caller --timeout 30s")
	return func() []call {
		t.Helper()
		ended := time.Now()
		c.kubectl(t, "delete --ignore-not-found --cascade=foreground -f /lab/share/callers.yaml")
		calls := c.readCalls(t)
		require.NotEmpty(t, calls, "nothing was called")
		var failed []string
		for i, made := range calls {
			if !strings.HasPrefix(made.answer, "web-") || strings.Contains(made.answer, " ") {
				failed = append(failed, made.began.Format(time.StampMilli)+" "+made.answer)
			}
			next := ended
			if i+1 < len(calls) {
				next = calls[i+1].began
			}
			assert.LessOrEqual(t, next.Sub(made.began), longestSilence, "no call was made after %s", made.began)
		}
		assert.Empty(t, failed[:min(len(failed), 40)], "%d calls failed", len(failed))
		require.NoError(t, os.RemoveAll(folder))
		return calls
	}
}

func (c cluster) readCalls(t *testing.T) (calls []call) {
	t.Helper()
	for line := range strings.Lines(c.Master.Sh(t, "cat /lab/share/calls/*")) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 4)
		require.Len(t, words, 4, line)
		calls = append(calls, call{
			began: time.UnixMilli(int64(number(t, words[0]))), answer: words[3],
			lookup: time.Duration(number(t, words[1])) * time.Millisecond, whole: time.Duration(number(t, words[2])) * time.Millisecond,
		})
	}
	slices.SortFunc(calls, func(a, b call) int { return a.began.Compare(b.began) })
	return calls
}

func summarize(calls []call) string {
	var lookup, whole time.Duration
	for _, made := range calls {
		lookup, whole = max(lookup, made.lookup), max(whole, made.whole)
	}
	span := calls[len(calls)-1].began.Sub(calls[0].began).Round(time.Second)
	return fmt.Sprintf("%d calls in %s; the slowest took %s, and the slowest lookup %s", len(calls), span, whole, lookup)
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}
