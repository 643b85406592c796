package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestPageShowsWhatATargetMatches(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, "")
	browser.Open(web.URL)
	browser.Type("form input", "wrong")
	browser.Click("form button", "Sign in")
	browser.AwaitText(".problem", "not one of this master's")
	browser.Screenshot("sign-in")
	browser.Type("form input", httpOperator(f, "oncall", "--read-only"))
	browser.Click("form button", "Sign in")
	browser.AwaitText("#operator", "oncall")
	browser.AwaitText(".summary", "3 nodes")

	browser.Type(".target", "web")
	browser.AwaitText(".summary", "2 matching nodes")
	browser.Type(".target", " and not dbb")
	browser.AwaitText(".problem", "did you mean")
	browser.Type(".target", "* and not w1")
	browser.AwaitText(".summary", "1 matching node")
	assert.Equal(t, "w2", browser.Text(".row .name"))
	f.Minions["w2"].Stop()
	browser.AwaitText(".row", "down")
	browser.Click(".row", "w2")
	browser.AwaitText("aside dt", "kernel")
	browser.Screenshot("fleet")

	f.Ctl("operators", "revoke", "oncall").Exits(0)
	browser.AwaitText("form .problem", "revoked")
	for _, address := range browser.Requests {
		assert.False(t, strings.HasPrefix(address, "http") && !strings.HasPrefix(address, web.URL), address)
	}
	assert.Contains(t, browser.Requests, web.URL+"/ui/app.js")
}

const pageTree = `
-- states/orch/roll.sls --
ask:
  orch.approve:
    - message: go on?
roll:
  orch.rolling:
    - tgt: web
    - sls: orch.turn
    - batch: 1
-- states/orch/turn.sls --
motd:
  salt.state:
    - sls: motd
hold:
  salt.function:
    - name: cmd.run
    - arg: ['until test -e @DIR@/go; do sleep 0.1; done']
-- motd-w1 --
<img src=x onerror="window.broken=1">
`

func TestPageFollowsAndSteersARun(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, pageTree)
	run := web.Post("/api/v1/runs", `{"plan": "roll"}`).Is(202).Text("run")
	awaitApproval(t, web, run)
	open := func(page string) {
		browser.Open(page)
		browser.Click("nav a", "Runs")
		browser.Click(".row", run)
		browser.AwaitText(".title .badge", "paused")
	}

	open(web.URL + "/ui/#token=" + httpOperator(f, "oncall", "--read-only"))
	assert.Equal(t, "w1\nw2", browser.Text(".row .name"))
	assert.Empty(t, browser.Text(".orders button"))

	open(strings.TrimSpace(f.Ctl("http", "page").Exits(0).Stdout))
	assert.NotContains(t, browser.Eval("location.href"), "token")
	browser.AwaitText(".reason", "go on?")
	browser.Click(".orders button", "Approve")
	browser.AwaitText(".lane.busy", "hold")
	browser.Click(".orders button", "Pause")
	browser.AwaitText(".reason", "pausing")
	f.WriteFile("go", "")
	browser.AwaitText(".reason", "paused by the operator")
	assert.Empty(t, f.Read("motd-w2"))

	// The state's job is not the node's latest.
	browser.Click(".row", "w1")
	browser.AwaitText("aside .added", "+welcome")
	assert.Equal(t, `-<img src=x onerror="window.broken=1">`, browser.Text("aside .removed"))
	browser.Screenshot("run")
	browser.Click(".orders button", "Resume")
	browser.AwaitText(".title .badge", "succeeded")
	assert.Equal(t, "welcome\n", f.Read("motd-w2"))
	assert.Equal(t, 2.0, browser.Eval("document.querySelectorAll('.lane.good .bar').length"))
	assert.Empty(t, browser.Text(".orders button"))
}

func TestPageKeepsWhatNodesReturnAsText(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, "")
	const markup = `<b id=made>x</b><script>window.broken=1</script>`
	f.Ctl("exec", "w1", "grains.setval", "release", markup).Exits(0)
	browser.Open(web.URL + "/ui/#token=" + web.Token)
	browser.AwaitText(".row", markup)

	// A return that looks like that of states, with every field of the wrong kind.
	forged := fmt.Sprintf(`{"a_|-%s_|-c_|-d": {"result": {"toString": 1}, "comment": {"toString": 1}, "duration": "x", "__run_num__": {}, "changes": {"diff": "+%[1]s\u001b[2J\u202e", %[1]q: null}}}`, markup)
	job := web.Post("/api/v1/jobs", `{"target": "w1", "function": "grains.get", "args": ["none", `+forged+`]}`).Is(202).Text("job")
	browser.Click("nav a", "Jobs")
	browser.Click(".row", job)
	browser.AwaitText("h1", "grains.get")
	browser.Click(".row", "w1")
	browser.AwaitText("aside .added", "+"+markup+`\u001b[2J\u202e`)
	assert.Equal(t, markup, browser.Text("aside summary .name"))
	assert.Equal(t, true, browser.Eval("!window.broken && !document.getElementById('made')"))
	assert.Equal(t, "TypeError", browser.Eval("try { document.body.innerHTML = '<b>' } catch (error) { error.name }"), "the browser lets the page parse markup")
	browser.Screenshot("job")
}
