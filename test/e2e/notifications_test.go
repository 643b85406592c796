package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const webhookSecret = "whsec_hushhushhushhushhushhushhushhush"

const notifiedTree = `
-- pillar/top.sls --
base:
  '*': [db]
-- pillar/db.sls --
password: hush-in-pillar
-- states/top.sls --
base:
  '*': [app]
-- states/app.sls --
app {{ pillar.password }}:
  file.managed: [name: '@DIR@/app', contents: x]
-- states/orch/gates.sls --
first: {orch.approve: [message: '{{ pillar.password }}']}
second: orch.approve
-- states/orch/broken.sls --
use {{ pillar.password }}:
  salt.function: [tgt: '*', name: cmd.run, arg: ['echo "<!channel> {{ pillar.password }}"; exit 1']]
`

type notification struct {
	ID, Path, Body        string
	Taken                 bool
	Type, Timestamp, Text string
	Data                  map[string]any
}

// receiver serves the webhooks ops, which is signed; chat, which is Slack's; and stuck, which never answers.
type receiver struct {
	t        *testing.T
	settings string
	down     atomic.Bool

	mu   sync.Mutex
	seen []notification
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.settings = strings.ReplaceAll(`stuck: {url: 'URL/hush/stuck', format: slack}
ops: {url: 'URL/hush/ops', secret: `+webhookSecret+`}
chat: {url: 'URL/hush/chat', format: slack, events: [run.failed]}
`, "URL", server.URL)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	got := notification{ID: request.Header.Get("Webhook-Id"), Path: strings.TrimPrefix(request.URL.Path, "/hush/"), Body: string(body), Taken: !r.down.Load()}
	assert.NotContains(r.t, got.Body, "hush")
	switch got.Path {
	case "stuck":
		<-request.Context().Done()
		return
	case "ops":
		verifier, err := standardwebhooks.NewWebhook(webhookSecret)
		assert.NoError(r.t, err)
		assert.NoError(r.t, verifier.Verify(body, request.Header))
	}
	assert.NoError(r.t, json.Unmarshal(body, &got))
	if !got.Taken {
		http.Error(w, request.URL.Path, http.StatusServiceUnavailable)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, got)
}

func (r *receiver) matching(matches func(notification) bool) []notification {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seen), func(got notification) bool { return !matches(got) })
}

// await returns the first attempt that matches.
func (r *receiver) await(what string, matches func(notification) bool) notification {
	r.t.Helper()
	harness.Await(r.t, what, func() bool { return len(r.matching(matches)) > 0 })
	return r.matching(matches)[0]
}

// taken returns the notification of a type that ops has taken, and that has text in its body.
func (r *receiver) taken(kind, text string) notification {
	r.t.Helper()
	return r.await(kind+" "+text, func(got notification) bool { return got.Taken && got.Type == kind && strings.Contains(got.Body, text) })
}

// checkRetryAcross has a notification refused, and then taken after the master has been disrupted.
func (r *receiver) checkRetryAcross(f *harness.Fleet, disrupt func()) {
	r.down.Store(true)
	id := f.JSON("run", "broken").Exits(1).Run().Run
	refused := r.await("an attempt", func(got notification) bool { return got.Data["run"] == id })
	disrupt()
	r.down.Store(false)
	retried := r.taken("run.failed", id)
	assert.Equal(r.t, refused.ID, retried.ID)
	assert.Equal(r.t, refused.Body, retried.Body)
}

func TestWebhooksAreToldWhatNeedsAnOperator(t *testing.T) {
	t.Parallel()
	r, settings := newReceiver(t), t.TempDir()+"/webhooks.yaml"
	require.NoError(t, os.WriteFile(settings, []byte(r.settings), 0o600))
	f := harness.New(t, notifiedTree, "--webhooks", settings, "--lost-after", "1s")
	f.Join("pool", "w1", "login.example.org")

	assert.Equal(t, "ops took the message.\n", f.Ctl("webhooks", "test", "ops").Exits(0).Stdout)
	r.taken("webhook.test", "admin")
	assert.Contains(t, f.Ctl("webhooks", "test", "opz").Exits(2).Stderr, `did you mean "ops"?`)
	addOperator(t, f, "viewer", "--read-only").isRefused("for administrators", "webhooks", "test", "ops")

	tested := f.JSON("run", "gates", "--test").Exits(0).Run().Run
	gated := detachRun(f, "gates")
	first := r.taken("run.waiting", gated).Data["gate"].(string)
	f.Ctl("runs", "approve", gated, "--gate", first).Exits(0)
	second := r.await("the second gate", func(got notification) bool { return got.Type == "run.waiting" && got.Data["gate"] != first })
	f.Ctl("runs", "approve", gated, "--gate", second.Data["gate"].(string)).Exits(0)
	r.taken("run.succeeded", gated)
	assert.Empty(t, r.matching(func(got notification) bool { return got.Data["run"] == tested }))
	// A node that took over a second to join was lost meanwhile.
	r.mu.Lock()
	r.seen = nil
	r.mu.Unlock()

	aborted := detachRun(f, "gates")
	f.Ctl("runs", "abort", aborted).Exits(0)
	r.taken("run.aborted", aborted)

	failed := f.JSON("run", "broken").Exits(1).Run().Run
	assert.Equal(t, map[string]any{
		"run": failed, "plan": "orch.broken", "cluster": "default", "status": "failed", "operator": "admin",
		"nodes": map[string]any{"failed": []any{"login.example.org", "w1"}},
	}, r.taken("run.failed", failed).Data)
	chat := r.await("Slack's form", func(got notification) bool { return got.Path == "chat" })
	assert.Equal(t, "Run "+failed+" of broken in the cluster default, started by admin, failed.\n"+
		"failed: login.example.org, w1\nDetails: orchctl runs show "+failed, chat.Text)

	junior := addOperator(t, f, "junior", "--target", "w1", "--state", "highstate", "--needs-review")
	review := junior.ctl("-o", "json", "apply", "w1", "--test").Exits(0).Job().Job
	assert.Equal(t, map[string]any{"review": review, "operator": "junior"}, r.taken("review.waiting", review).Data)
	assert.Equal(t, []any{"w1"}, r.taken("node.drifted", "w1").Data["nodes"])
	f.Ctl("apply", "w1", "--test").Exits(0)
	f.Minions["w1"].Kill()
	r.taken("node.lost", "w1")

	var logs string
	r.checkRetryAcross(f, func() {
		assert.Equal(t, "ops did not take the message: it answered 503 Service Unavailable\n", f.Ctl("webhooks", "test", "ops").Exits(1).Stdout)
		f.Master.AwaitOutput("will be tried again")
		logs = f.JSON("webhooks", "list").Exits(1).Stdout + f.JSON("audit").Stdout + f.Master.Stderr()
		f.Master.Kill()
		f.StartMaster()
	})
	assert.NotContains(t, logs+f.Master.Stderr(), "/hush")
	assert.NotContains(t, logs+f.Master.Stderr(), "hushhush")
	f.Minions["w1"].Start()
	r.taken("node.returned", "w1")
	for _, kind := range []string{"node.drifted", "node.lost"} {
		ids := map[string]bool{}
		for _, got := range r.matching(func(got notification) bool { return got.Type == kind && strings.Contains(got.Text, "w1") }) {
			ids[got.ID] = true
		}
		assert.Len(t, ids, 1, kind)
	}

	// Drift that has been fixed is news again.
	f.Ctl("apply", "w1").Exits(0)
	f.WriteFile("app", "by hand")
	earlier := r.taken("node.drifted", "w1").ID
	f.Ctl("apply", "w1", "--test").Exits(0)
	r.await("new drift", func(got notification) bool { return got.Type == "node.drifted" && got.ID != earlier })
}

func TestAMasterDoesNotStartWithBadWebhooks(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "-- webhooks.yaml --\nops:\n  url: http://127.0.0.1/hush\n")
	master := harness.Start(t, "orch-master", "--data-dir", f.Path("master"), "--listen", f.Address, "--webhooks", f.Path("webhooks.yaml"))
	assert.Contains(t, master.Wait().Exits(1).Stderr, "webhooks.yaml:1: ops: it needs a secret")
	assert.NotContains(t, master.Stderr(), "hush")
}
