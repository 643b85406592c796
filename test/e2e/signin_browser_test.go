package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func (team *team) checkInBrowser(t *testing.T) {
	browser := harness.NewBrowser(t)
	visit := func(address string) { browser.Eval("location.href = %q", address) }
	browser.Open(team.web.URL + "/ui/#/jobs")
	browser.AwaitText("a", "Sign in with")
	browser.Inspect("sign-in-with-a-provider")
	browser.Click("a", "Sign in with")
	browser.Type("input[name=account]", "2")
	browser.Click("button", "Go on")
	browser.AwaitText("#operator", "bob@example.org")
	assert.Equal(t, team.web.URL+"/ui/#/jobs", browser.Eval("location.href"))
	assert.Empty(t, browser.Eval("document.cookie"))

	// A browser sends the cookie along from another port of the same host, and not from another site.
	master, err := url.Parse(team.web.URL)
	require.NoError(t, err)
	jobs := team.JSON("jobs", "list").Stdout
	for host, refusal := range map[string]string{master.Hostname(): "cross-origin", harness.LoopbackHost(): "there is no token"} {
		visit(serveForm(t, host, team.web.URL))
		browser.Click("button", "Send")
		browser.AwaitText("body", refusal)
	}
	assert.JSONEq(t, jobs, team.JSON("jobs", "list").Stdout)
	visit(serveForm(t, harness.LoopbackHost(), team.web.URL))
	browser.Click("a", "A link")
	browser.AwaitText("#operator", "bob@example.org")

	login, link, keyboard := team.terminal(t).beginLogin(team.loginFlags()...)
	visit(link)
	browser.AwaitText("#code", "-")
	browser.Inspect("login-code")
	fmt.Fprintln(keyboard, browser.Text("#code"))
	assert.Contains(t, login.Wait().Exits(0).Stdout, "bob@example.org")
	browser.Eval("location.reload()")
	browser.AwaitText(".problem", "this sign-in is over")
	browser.Inspect("sign-in-refused")
}

// serveForm returns the address of a page with a form that would start a job, and a link to the master's page.
func serveForm(t *testing.T, host, master string) string {
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	page := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href="%s/ui/#/runs">A link</a><form method="post" enctype="text/plain" action="%[1]s/api/v1/jobs">`+
			`<input name='{"target": "w1", "function": "test.ping", "secrets": ["padding' value='padding"]}'><button>Send</button></form>`, master)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(page)}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
