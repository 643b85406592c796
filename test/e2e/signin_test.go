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

func TestSignInByOpenIDConnect(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	down := team.visitor(t).open(team.web.URL + "/oidc/login")
	assert.Equal(t, http.StatusBadGateway, down.status)
	assert.Contains(t, down.text(), "the provider "+team.issuer+" cannot be used")
	assertFails(t, diagnose(t, team.Path("master/admin.yaml"), 1), "sign-in", "cannot be used.*oidc-issuer")
	provider := team.startProvider()
	assert.Regexp(t, "^ok.*/oidc/callback", diagnose(t, team.Path("master/admin.yaml"), 0)["sign-in"])

	t.Run("who gets in", team.checkWhoGetsIn)
	t.Run("an answer is for one attempt", team.checkAttempts)
	t.Run("a second operator", team.checkSecondOperator)
	t.Run("orchctl login", team.checkLogin)
	t.Run("a session ends and its run goes on", team.checkWithdrawnLogin)
	t.Run("in a browser", team.checkInBrowser)
	t.Run("groups do not widen each other", team.checkSightOfGroups)

	web, bob := team.web.As(""), team.cookie(t, "2")
	team.Master.Kill()
	team.edit("master.yaml", "orch\noidc-client-secret-file:", "public\noidc-session-ttl: 1s\n#")
	team.StartMaster()
	brief := team.cookie(t, "2")
	harness.Await(t, "the session to expire", func() bool { return strings.Contains(web.Get("/api/v1/operator", brief).Body, "expired") })
	provider.Kill()
	web.Get("/api/v1/nodes", bob).Is(200)
	team.startProvider()
	for _, group := range []string{"@dev", "@oncall", "@ops", "@deploy", "@status"} {
		team.Ctl("operators", "revoke", group).Exits(0)
	}
	assert.Contains(t, web.Get("/api/v1/operator", bob).Is(401).Text("error"), "in no group that has rules")
	assertFails(t, diagnose(t, team.Path("master/admin.yaml"), 1), "sign-in", "no group has rules")
	team.Ctl("operators", "add", "@dev", "--read-only").Exits(0)
	web.Get("/api/v1/nodes", bob).Is(401)
}

func (team *team) checkWhoGetsIn(t *testing.T) {
	web := team.web.As("")
	link := web.Get("/api/v1/signin").Is(200).Text("oidc")
	ann := team.visitor(t).signIn(link+"?return="+url.QueryEscape("#/jobs/X?a=b"), "1")
	assert.Equal(t, web.URL+"/ui/#/jobs/X?a=b", ann.next)
	require.NotNil(t, ann.session, ann.text())
	assert.Regexp(t, `; Path=/; Max-Age=43\d{3}; HttpOnly; Secure; SameSite=Strict$`, ann.session.Raw)
	assert.Equal(t, web.URL+"/ui/#/", team.visitor(t).signIn(link+"?return=//elsewhere.invalid", "1").next)
	operator := web.Get("/api/v1/operator", team.cookie(t, "1")).Is(200)
	assert.Equal(t, "ann@example.org", operator.Text("name"))
	assert.Contains(t, operator.Body, `"needs_review":true`)

	namesake := team.cookie(t, "4")
	assert.Regexp(t, `^admin@127\.`, web.Get("/api/v1/operator", namesake).Is(200).Text("name"))
	web.Get("/api/v1/audit", namesake).Is(403)

	for subject, refusal := range map[string]string{
		"3": "eve@example.org is in no group that has rules here (the provider named <b>sales</b>)",
		"5": "another account at the provider has signed in as ann@example.org",
		"":  "the provider refused: <b>cancelled</b>",
	} {
		refused := team.arrive(t, subject)
		assert.Equal(t, http.StatusForbidden, refused.status)
		assert.Contains(t, refused.text(), refusal)
		assert.NotContains(t, refused.html, "<b>")
		assert.Nil(t, refused.session)
	}
	assert.Contains(t, team.JSON("audit", "--refused").Stdout, "eve@example.org is in no group")
	assert.Contains(t, team.JSON("audit", "--operator", "ann@example.org").Stdout, "Ann <i>Example</i>")
	assert.NotContains(t, team.Ctl("operators", "list").Stdout, "eve@")
	assert.NotContains(t, team.Master.Stderr(), ann.session.Value)
}

func (team *team) checkAttempts(t *testing.T) {
	site, err := url.Parse(team.web.URL)
	require.NoError(t, err)
	begin := func() (v *visitor, callback string) {
		v = team.visitor(t)
		v.stopAt = "/oidc/callback"
		callback = v.signIn(team.web.URL+"/oidc/login", "2").next
		v.stopAt = "/ui/"
		return v, callback
	}
	own, callback := begin()
	other, _ := begin()
	assert.Contains(t, other.open(callback).text(), "did not begin in this browser")
	assert.NotNil(t, own.open(callback).session)
	assert.Contains(t, own.open(callback).text(), "this sign-in is over")

	for field, refusal := range map[string]string{"nonce=": "is for another sign-in", "verifier=": "did not take its own code"} {
		v, callback := begin()
		kept := v.Jar.Cookies(site)[0]
		kept.Value, kept.Path = strings.Replace(kept.Value, field, field+"X", 1), "/"
		v.Jar.SetCookies(site, []*http.Cookie{kept})
		refused := v.open(callback)
		assert.Contains(t, refused.text(), refusal)
		assert.Nil(t, refused.session)
	}
}

func (team *team) checkSecondOperator(t *testing.T) {
	web, ann, bob := team.web.As(""), team.cookie(t, "1"), team.cookie(t, "2")
	id := web.Post("/api/v1/jobs", `{"target": "web", "function": "state.apply", "args": ["motd"], "kwargs": {"test": true}}`, ann).Is(202).Text("job")
	web.Get("/api/v1/jobs/"+id+"?wait=true", ann).Is(200)
	review := "/api/v1/reviews/" + id

	team.edit("accounts.json", `"Ann@example.org", "name": "Ann <i>Example</i>"`, `"ann.other@example.org", "name": "Ann Other"`)
	renamed := team.cookie(t, "1")
	assert.Equal(t, "Ann Other", web.Get("/api/v1/operator", ann).Is(200).Text("full_name"))
	assert.Contains(t, web.Post(review+"/approve", "", renamed).Is(403).Text("error"), "its own review")
	assert.Contains(t, web.Post(review+"/apply", "", renamed).Is(403).Text("error"), "until another operator")

	web.Post(review+"/approve", "", bob).Is(200)
	web.Post("/api/v1/signout", "", bob).Is(200)
	applied := web.Post(review+"/apply", "", renamed).Is(202).Text("job")
	assert.Contains(t, web.Get("/api/v1/jobs/"+applied+"?wait=true", ann).Is(200).Body, `"ok":true`)
	assert.Equal(t, "welcome\n", team.Read("motd-w1"))
	assert.Contains(t, team.JSON("audit", "--operator", "ann@example.org").Stdout, "approved by bob@example.org")
}

func (team *team) checkLogin(t *testing.T) {
	bob, sender := team.terminal(t), team.terminal(t)
	assert.Contains(t, bob.run("login", team.web.URL).Exits(2).Stderr, "--cacert")
	assert.Contains(t, bob.run("login", team.Address).Exits(2).Stderr, "port for minions")
	assert.Contains(t, team.Ctl(append([]string{"login"}, team.loginFlags()...)...).Exits(2).Stderr, "holds an operator's key")

	// Someone sends an administrator a link, and has a look at another login's code.
	before := team.JSON("sessions", "list").Exits(0).Stdout
	sent, sentLink, sendersKeyboard := sender.beginLogin(team.loginFlags()...)
	opened := team.visitor(t).signIn(sentLink, "6")
	assert.Contains(t, opened.text(), "Give this code to nobody")
	assert.Nil(t, opened.session)
	login, link, keyboard := bob.beginLogin(team.loginFlags()...)
	code := team.visitor(t).signIn(link, "2").code()
	fmt.Fprintln(sendersKeyboard, code)
	require.NoError(t, sendersKeyboard.Close())
	assert.Contains(t, sent.Wait().Exits(2).Stderr, "not the code for this login")
	assert.JSONEq(t, before, team.JSON("sessions", "list").Stdout)

	fmt.Fprintf(keyboard, "wrong\n\n %s\r\n", strings.ToLower(code))
	assert.Contains(t, login.Wait().Exits(0).Stdout, "Signed in as bob@example.org")
	bob.run("exec", "w1", "test.ping").Exits(0)
	assert.Contains(t, bob.run("exec", "w1", "cmd.run", "true").Exits(2).Stderr, "bob@example.org is not allowed")
	issue := func() harness.Web {
		return team.web.As(strings.TrimSpace(bob.run("http", "token", "--ttl", "8000h").Exits(0).Stdout))
	}
	first := issue()
	own := sessionsOf(bob.run("-o", "json", "sessions", "list"))
	assert.Equal(t, []any{"token", own[1].ID, own[1].Expires, "orchctl", true}, []any{own[0].Kind, own[0].Parent, own[0].Expires, own[1].Kind, own[1].Current})

	bob.logIn("2")
	first.Get("/api/v1/nodes").Is(401)
	second := issue()
	second.Get("/api/v1/nodes").Is(200)
	assert.Empty(t, bob.run("logout").Exits(0).Stderr)
	second.Get("/api/v1/nodes").Is(401)
	assert.NoFileExists(t, bob.home+"/orch/login.yaml")
}

func (team *team) checkWithdrawnLogin(t *testing.T) {
	olga := team.terminal(t)
	olga.logIn("6", team.loginFlags()...)
	olga.run("operators", "set", "@ops", "--admin").Exits(0)
	watching := olga.start("run", "ask")
	watching.AwaitOutput("go on?")
	id := sessionsOf(team.JSON("sessions", "list", "--operator", "olga@example.org"))[0].ID
	team.Ctl("sessions", "withdraw", id).Exits(0)
	assert.Contains(t, watching.Wait().Exits(3).Stderr, "The run goes on")
	assert.Contains(t, olga.run("nodes").Exits(2).Stderr, "run `orchctl login`")

	olga.logIn("6")
	var runs []harness.Run
	olga.run("-o", "json", "runs", "list").Exits(0).Decode(&runs)
	olga.run("runs", "approve", runs[0].Run).Exits(0)
	olga.run("runs", "watch", runs[0].Run).Exits(0)
	team.Ctl("operators", "revoke", "olga@example.org").Exits(0)
	olga.run("nodes").Exits(2)
	assert.Contains(t, team.arrive(t, "6").text(), "olga@example.org is revoked")
	olga.run("logout").Exits(0)
}

const planPastItsLimit = `
-- states/top.sls --
base: {'*': [conf]}
-- states/conf.sls --
@DIR@/{{ grains.id }}.conf:
  file.managed:
    - contents: {{ 'zebra' if grains.id == 'db1' else 'giraffe' }}
-- states/orch/wide.sls --
conf: {salt.state: [{tgt: '*'}, {highstate: true}, {limit: false}]}
-- w1.conf --
old
-- db1.conf --
old
`

func (team *team) checkSightOfGroups(t *testing.T) {
	team.Write(planPastItsLimit)
	team.Join("db", "db1")
	team.Ctl("operators", "add", "@deploy", "--target", "web", "--plan", "wide").Exits(0)
	team.Ctl("operators", "add", "@status", "--target", "*", "--plan", "ping").Exits(0)
	dan := team.terminal(t)
	dan.logIn("7", team.loginFlags()...)
	var run harness.Run
	dan.run("-o", "json", "run", "wide", "--limit", "web", "--test").Exits(0).Decode(&run)
	var jobs []struct{ Job string }
	team.web.Get("/api/v1/jobs?function=state.*&run=" + run.Run).Is(200).Decode(&jobs)
	require.Len(t, jobs, 1)
	web, cookie := team.web.As(""), team.cookie(t, "7")
	for _, path := range []string{"/api/v1/jobs/" + jobs[0].Job, "/api/v1/reviews/" + run.Run, "/api/v1/drift"} {
		assert.Contains(t, team.web.Get(path).Is(200).Body, "zebra", path)
		shown := web.Get(path, cookie).Is(200).Body
		assert.Contains(t, shown, "giraffe", path)
		assert.NotContains(t, shown, "zebra", path)
	}
}
