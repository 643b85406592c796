package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const httpTree = `
-- states/motd.sls --
motd:
  file.managed:
    - name: @DIR@/motd-{{ grains.id }}
    - contents: {{ pillar.get('motd', 'welcome') | json }}
-- states/orch/ask.sls --
ask:
  orch.approve:
    - message: go on?
motd:
  salt.state:
    - tgt: web
    - sls: motd
    - pillar: {motd: {{ pillar.get('motd', 'hello') | json }}}
-- states/orch/ping.sls --
ping:
  salt.function:
    - name: test.ping
    - tgt: {{ pillar.get('tgt', '*') | json }}
`

// httpFleet has the nodes w1 and w2 with the role web, and db1.
func httpFleet(t *testing.T, tree string) (*harness.Fleet, harness.Web) {
	t.Helper()
	f := harness.New(t, httpTree+strings.TrimLeft(tree, "\n"), "--http-listen", "127.0.0.1:0")
	f.Join("web", "w1", "w2")
	f.Join("db", "db1")
	return f, f.Web()
}

// httpOperator adds an operator, and returns its token.
func httpOperator(f *harness.Fleet, name string, rule ...string) string {
	f.Ctl(append([]string{"operators", "add", name, "--file", f.Path(name + ".yaml")}, rule...)...).Exits(0)
	return f.HTTPToken(name + ".yaml")
}

func awaitApproval(t *testing.T, web harness.Web, run string) {
	t.Helper()
	harness.Await(t, "the approval", func() bool {
		return strings.Contains(web.Get("/api/v1/runs/"+run).Is(200).Body, "orchctl runs approve")
	})
}

func TestHTTPGivesTheDocumentsOfOrchctl(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "")
	same := func(path string, command ...string) {
		t.Helper()
		assert.JSONEq(t, f.JSON(command...).Exits(0).Stdout, web.Get("/api/v1/"+path).Is(200).Body)
	}
	same("nodes", "nodes")
	same("nodes?target="+url.QueryEscape("web and not w2"), "nodes", "w1")
	assert.Contains(t, web.Get("/api/v1/nodes").Body, `"kernel"`)
	assert.NotContains(t, web.Get("/api/v1/nodes?brief=true").Is(200).Body, `"kernel"`)

	const echo = "\ufeff" + `{"target": "web", "function": "test.arg", "args": ["é", 1, "a=hunter2"], "kwargs": {"b": [1.5]}, "secrets": ["hunter2"], "batch": 1}` + "\r\n"
	id := web.Post("/api/v1/jobs", echo, "Idempotency-Key: 1").Is(202).Text("job")
	var job harness.Job
	answer := web.Get("/api/v1/jobs/" + id + "?wait=true").Is(200)
	answer.Decode(&job)
	assert.True(t, job.OK)
	assert.Contains(t, answer.Body, `"args":["é",1,"a=`)
	assert.Contains(t, answer.Body, `"b":[1.5]`)
	assert.NotContains(t, answer.Body, "hunter2")
	same("jobs/"+id, "jobs", "show", id)
	same("jobs", "jobs", "list")
	assert.NotContains(t, web.Get("/api/v1/jobs/"+id+"?brief=true").Is(200).Body, `"return"`)
	var one harness.Job
	web.Get("/api/v1/jobs/" + id + "?node=w2").Is(200).Decode(&one)
	assert.Equal(t, harness.Outcomes{"w2": job.Nodes["w2"]}, one.Nodes)
	assert.JSONEq(t, "[]", web.Get("/api/v1/jobs?node=db1").Is(200).Body)

	assert.Equal(t, id, web.Post("/api/v1/jobs", echo, "Idempotency-Key: 1").Is(202).Text("job"))
	sleep := web.Post("/api/v1/jobs", `{"target": "w1", "function": "test.sleep", "args": [3600]}`, "Idempotency-Key: 1").Is(202).Text("job")
	assert.NotEqual(t, id, sleep, "the key of another request")
	web.Post("/api/v1/jobs/"+sleep+"/kill", "").Is(200)
	assert.Contains(t, web.Get("/api/v1/jobs/"+sleep+"?wait=true").Is(200).Body, `"ok":false`)

	run := web.Post("/api/v1/runs", `{"plan": "ask", "limit": "w1", "pillar": {"motd": "from HTTP"}}`).Is(202).Text("run")
	lines := web.Follow("/api/v1/runs/" + run + "/events")
	awaitApproval(t, web, run)
	web.Post("/api/v1/runs/"+run+"/pause", "").Is(200)
	web.Post("/api/v1/runs/"+run+"/resume", "").Is(200)
	web.Post("/api/v1/runs/"+run+"/approve", "").Is(200)
	assert.Equal(t, "succeeded", web.Get("/api/v1/runs/"+run+"?wait=true").Is(200).Text("status"))
	assert.Equal(t, "from HTTP\n", f.Read("motd-w1"))
	assert.Empty(t, f.Read("motd-w2"))
	same("runs/"+run, "runs", "show", run)
	same("runs", "runs", "list")
	assert.Contains(t, web.Post("/api/v1/runs/"+run+"/abort", "").Is(409).Text("error"), "is over")
	var jobs []harness.Job
	web.Get("/api/v1/jobs?run=" + run).Is(200).Decode(&jobs)
	require.Len(t, jobs, 1)
	assert.Contains(t, jobs[0].Function, "state.")

	all := linesOf(lines)
	assert.Contains(t, strings.Join(all, "\n"), `"text":"motd: w1: ok, 1 changed","step":"motd","node":"w1"`)
	assert.Equal(t, all[2:], linesOf(web.Follow("/api/v1/runs/"+run+"/events", "Last-Event-ID: 2")))
}

func TestTheDeepestReturnFitsInADocument(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "-- states/orch/deep.sls --\ndeep: {salt.function: [name: grains.get, tgt: w1, arg: [release]]}\n")
	deep := strings.Repeat("[", 197) + "1" + strings.Repeat("]", 197)
	f.Ctl("exec", "w1", "grains.setval", "release", deep).Exits(0)
	run := f.JSON("run", "deep").Exits(0).Run().Run
	assert.Contains(t, web.Get("/api/v1/runs/"+run).Is(200).Body, deep)
}

// linesOf reads a run's stream to its end.
func linesOf(stream *harness.Stream) (lines []string) {
	for name, data := stream.Next(); data != ""; name, data = stream.Next() {
		if name == "" {
			lines = append(lines, data)
		}
	}
	return lines
}

func TestHTTPNamesTheCauseOfABadRequest(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "")
	for _, bad := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{"GET /api/v2/nodes", "", 404, "openapi.yaml lists"},
		{"DELETE /api/v1/jobs", "", 405, "takes GET, POST"},
		{"GET /api/v1/nodes?targte=w1", "", 400, `did you mean "target"`},
		{"GET /api/v1/nodes?target=", "", 400, "want a target"},
		{"GET /api/v1/nodes?target=w1&target=w2", "", 400, "want a target"},
		{"GET /api/v1/nodes?target=not+mastr", "", 400, `"master"`},
		{"GET /api/v1/nodes?target=x*", "", 400, "no node matches"},
		{"GET /api/v1/nodes?target=%zz", "", 400, "malformed"},
		{"GET /api/v1/nodes?target=%ff", "", 400, "UTF-8"},
		{"GET /api/v1/jobs?last=-1", "", 400, "above zero"},
		{"GET /api/v1/jobs/NONE", "", 404, `no job "NONE"`},
		{"GET /api/v1/runs/NONE/events", "", 404, `no run "NONE"`},
		{"GET /api/v1/events?since=yesterday", "", 400, "since is a time"},
		{"POST /api/v1/runs/NONE/pause", "", 404, `no run "NONE"`},
		{"POST /api/v1/jobs", `{"target": "*"`, 400, "not JSON"},
		{"POST /api/v1/jobs", `[]`, 400, "JSON object"},
		{"POST /api/v1/jobs", "{\"target\": \"\xe9\"}", 400, "not UTF-8"},
		{"POST /api/v1/jobs", strings.Repeat("[", 10_000), 400, "nests"},
		{"POST /api/v1/jobs", `{"target": "*"}`, 400, `"function" is required`},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.ping", "kwargs": []}`, 400, `"kwargs": want a dict`},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.ping", "timeout": 0}`, 400, "more than zero"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.ping", "batch": "half"}`, 400, "batch"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.echo", "args": ["` + strings.Repeat("x", 1<<20) + `"]}`, 413, "1 MiB"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.ping", "batch": ""}`, 400, `"batch" is empty`},
		{"POST /api/v1/jobs", `{"target": "*", "function": "test.ping", "max_failures": 1}`, 400, "needs --batch"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "state.apply", "args": [""]}`, 400, "list of states is empty"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "state.apply", "kwargs": {"mods": []}}`, 400, "list of states is empty"},
		{"POST /api/v1/jobs", `{"target": "*", "function": "state.apply", "kwargs": {"test": ""}}`, 400, `"test" is empty`},
		{"POST /api/v1/runs", `{"plan": "ping", "Test": true}`, 400, `no parameter "Test"`},
		{"POST /api/v1/runs", `{"plan": "ping", "limt": "w1"}`, 400, `did you mean "limit"`},
		{"POST /api/v1/runs", `{"plan": "ping", "limit": ""}`, 400, "want a target"},
		{"POST /api/v1/runs", `{"plan": "ping", "limit": null}`, 400, `"limit" is empty`},
		{"POST /api/v1/runs", `{"plan": "ping", "test": ""}`, 400, `"test" is empty`},
		{"POST /api/v1/runs?test=true", `{"plan": "ping"}`, 400, "none in the query"},
		{"POST /api/v1/runs", `{"plan": "nothing"}`, 400, "nothing"},
		{"POST /", `[]`, 400, "from 1 to 100 commands"},
		{"POST /", `["local"]`, 400, "JSON object"},
		{"POST /", `{"client": "wheel", "fun": "key.list_all"}`, 400, "local, local_async, local_batch, local_subset, runner"},
		{"POST /", `{"client": "runner", "fun": "cache.grains"}`, 400, "manage.up"},
		{"POST /", `{"client": "local", "tgt": "", "fun": "test.ping"}`, 400, "target"},
		{"POST /", `{"client": "local", "tgt": "web", "fun": "test.ping"}`, 400, "no node matches"},
		{"POST /", `{"client": "local", "tgt": "*", "fun": "state.apply", "test": true}`, 400, `no parameter "test"`},
		{"POST /", `{"client": "local", "tgt": "*", "fun": "state.apply", "arg": ["motd", "test="]}`, 400, `"test" is empty`},
		{"POST /", `{"client": "local", "tgt": "*", "fun": "state.apply", "arg": [" , "]}`, 400, "list of states is empty"},
		{"POST /", `{"client": "runner", "fun": "state.orch", "arg": ["ping", "test="]}`, 400, `"test" is empty`},
		{"POST /", `{"client": "runner", "fun": "state.orch", "arg": ["ping", "Test=True"]}`, 400, `no parameter "Test"`},
		{"POST /", `{"client": "runner", "fun": "state.orch", "arg": ["remove", "pillar={remove: {nodes: w1}}"]}`, 400, "confirm: true"},
		{"POST /", `{"client": "local", "tgt": "*", "fun": "test.ping", "batch_wait": 5}`, 400, "needs --batch"},
		{"POST /", `{"client": "local", "tgt": "*", "fun": "test.ping", "ret": "redis"}`, 400, `no parameter "ret"`},
		{"POST /", `{"client": "local_subset", "tgt": "*", "fun": "test.ping", "sub": 0}`, 400, "needs a subset"},
		{"POST /minions", `{"client": "runner", "fun": "manage.up"}`, 400, "as local_async does"},
		{"POST /minions?test=true", `{"tgt": "*", "fun": "state.apply"}`, 400, "none in the query"},
		{"POST /hook/a%0Ab", `{}`, 400, "one line"},
		{"POST /hook/large", `["` + strings.Repeat("x", 33<<10) + `"]`, 400, "64 KiB"},
		{"GET /jobs/NOSUCHJOB", ``, 404, "no job"},
		{"POST /", `[{"client": "local", "tgt": "*", "fun": "test.ping"}, {"client": "local", "tgt": "*"}]`, 400, "command 2 of 2, with 0 done"},
		{"POST /run", `{"client": "local", "tgt": "*", "fun": "test.ping"}`, 401, "no password or token"},
	} {
		method, path, _ := strings.Cut(bad.request, " ")
		answer := web.Do(method, path, bad.body)
		assert.Equal(t, bad.status, answer.Status, "%s %.100s", bad.request, bad.body)
		assert.Contains(t, answer.Text("error"), bad.cause, "%s %.100s", bad.request, bad.body)
	}
	assert.Contains(t, web.Post("/login", "<a/>", "Content-Type: text/xml").Is(415).Text("error"), "text/xml")
	assert.Contains(t, web.Get("/api/v1/events", "Last-Event-ID: x").Is(400).Text("error"), "Last-Event-ID")
	assert.Contains(t, f.Ctl("exec", "*", "state.apply", "").Exits(2).Stderr, "list of states is empty")
	assert.Contains(t, f.Ctl("apply", "*", "--batch", "").Exits(2).Stderr, "--batch is empty")
	assert.JSONEq(t, "[]", f.JSON("jobs", "list").Stdout)
	assert.JSONEq(t, "[]", f.JSON("runs", "list").Stdout)

	plain, err := http.Get(strings.Replace(web.URL, "https", "http", 1) + "/healthz")
	// The master answers and hangs up without reading on, so the answer may be lost.
	if err == nil {
		defer plain.Body.Close()
		assert.Equal(t, 400, plain.StatusCode)
	}
}

func TestHTTPHasTheRulesAndAuditOfTheBus(t *testing.T) {
	t.Parallel()
	f, admin := httpFleet(t, "")
	for _, path := range []string{"/api/v1/nodes", "/api/v1/events", "/api/v1/operator", "/metrics"} {
		assert.Contains(t, admin.As("").Get(path).Is(401).Text("error"), "orchctl http token")
		assert.Contains(t, admin.As(admin.Token+"0").Get(path).Is(401).Text("error"), "not one of this master's")
	}
	brief := admin.As(f.HTTPToken("master/admin.yaml", "--ttl", "1ms"))
	harness.Await(t, "the token to expire", func() bool { return strings.Contains(brief.Get("/api/v1/nodes").Body, "expired") })
	assert.Contains(t, f.Ctl("http", "token", "--ttl", "9000h").Exits(2).Stderr, "a year")

	shop := admin.As(httpOperator(f, "shop", "--target", "web", "--function", "test.echo"))
	assert.Equal(t, "shop", shop.Get("/api/v1/operator").Is(200).Text("name"))
	assert.NotContains(t, shop.Get("/api/v1/nodes").Is(200).Body, "db1")
	assert.Contains(t, shop.Get("/metrics").Is(200).Body, `orch_nodes{cluster="default"} 2`)
	shop.Get("/api/v1/nodes?target=I@a:b").Is(403)
	const echo = `{"target": %q, "function": "test.echo", "args": ["private"]}`
	assert.Contains(t, shop.Post("/api/v1/jobs", fmt.Sprintf(echo, "*")).Is(403).Text("error"), "on db1")
	shop.Post("/api/v1/runs", `{"plan": "ask"}`).Is(403)
	shop.Post("/", `{"client": "local", "tgt": "w1", "fun": "cmd.run", "arg": "true"}`).Is(403)
	theirs := admin.Post("/api/v1/jobs", fmt.Sprintf(echo, "web"), "Idempotency-Key: 1").Is(202).Text("job")
	own := shop.Post("/api/v1/jobs", fmt.Sprintf(echo, "web"), "Idempotency-Key: 1").Is(202).Text("job")
	assert.Contains(t, shop.Get("/api/v1/jobs/"+own+"?wait=true").Is(200).Body, `"return":"private"`)
	for _, query := range []string{"?wait=true", "?node=w1"} {
		assert.NotContains(t, shop.Get("/api/v1/jobs/"+theirs+query).Is(200).Body, "private")
	}
	run := admin.Post("/api/v1/runs", `{"plan": "ask"}`).Is(202).Text("run")
	shop.Post("/api/v1/runs/"+run+"/approve", "").Is(403)

	audit := f.JSON("audit", "--operator", "shop").Exits(0).Stdout
	for _, text := range []string{"http.token", own, "not allowed to run test.echo on db1", "not allowed to run cmd.run", "not allowed to direct run " + run} {
		assert.Contains(t, audit, text)
	}
	assert.Contains(t, f.JSON("audit", "--refused").Stdout, "stranger 127.0.0.1")
	assert.NotContains(t, f.Master.Stderr()+audit, shop.Token)
}

func TestHTTPStreamsEndWithTheOperatorsRights(t *testing.T) {
	t.Parallel()
	f, admin := httpFleet(t, "")
	ann := admin.As(httpOperator(f, "ann", "--admin"))
	send := func(tag string) { f.Ctl("exec", "w1", "event.send", tag).Exits(0) }
	events := ann.Follow("/api/v1/events?tag=shop/*")
	send("shop/one")
	_, data := events.Next()
	assert.Contains(t, data, `"tag":"shop/one"`)
	send("shop/two")
	_, data = ann.Follow("/api/v1/events?tag=shop/*", "Last-Event-ID: "+events.LastID).Next()
	assert.Contains(t, data, `"tag":"shop/two"`)
	_, data = events.Next()
	assert.Contains(t, data, `"tag":"shop/two"`)

	// A node's events are for administrators.
	f.Ctl("operators", "set", "ann", "--read-only").Exits(0)
	send("shop/three")
	run := admin.Post("/api/v1/runs", `{"plan": "ask"}`).Is(202).Text("run")
	awaitApproval(t, admin, run)
	lines := ann.Follow("/api/v1/runs/" + run + "/events")
	f.Ctl("operators", "revoke", "ann").Exits(0)
	send("shop/four")
	for _, stream := range []*harness.Stream{events, lines} {
		name, data := stream.Next()
		for name == "run" {
			name, data = stream.Next()
		}
		assert.Equal(t, "error", name)
		assert.Contains(t, data, "revoked")
		_, data = stream.Next()
		assert.Empty(t, data)
	}
	assert.Contains(t, ann.Get("/api/v1/nodes").Is(401).Text("error"), "the key of ann is revoked")

	greedy := admin.As(httpOperator(f, "greedy", "--read-only"))
	for range 256 {
		events = greedy.Follow("/api/v1/events?tag=none")
	}
	assert.Contains(t, greedy.Get("/api/v1/nodes").Is(429).Text("error"), "256 requests")
	admin.Get("/api/v1/nodes").Is(200)
	require.NoError(t, events.Close())
	harness.Await(t, "a place to be free", func() bool { return greedy.Get("/api/v1/nodes").Status == 200 })
}
