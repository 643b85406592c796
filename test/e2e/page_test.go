package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// signedIn opens the page with a token.
func signedIn(tab *harness.Browser, web harness.Web) *harness.Browser {
	tab.Open(web.URL + "/ui/#token=" + web.Token)
	tab.AwaitText("h1", "Fleet")
	return tab
}

// finishedJob runs a job to its end.
func finishedJob(web harness.Web, format string, args ...any) string {
	job := web.Post("/api/v1/jobs", fmt.Sprintf(format, args...)).Is(202).Text("job")
	web.Get("/api/v1/jobs/" + job + "?wait=true").Is(200)
	return job
}

// tabStops presses Tab until the focus leaves the page, and names each stop.
func tabStops(tab *harness.Browser, most int) (stops []string) {
	for range most {
		tab.Press("Tab")
		if tab.Focused() == "" || tab.Eval("Boolean(document.activeElement.closest('header'))") == true {
			break
		}
		stops = append(stops, tab.Focused())
	}
	return stops
}

func TestPageKeepsThePlaceAndTakesTheKeyboard(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, "")
	signedIn(browser, web)
	oldest := finishedJob(web, `{"target": "web", "function": "test.echo", "args": ["the Needle"]}`)
	failed := finishedJob(web, `{"target": "db1", "function": "test.retcode", "args": [3]}`)
	jobs := make([]string, 510) // newest first
	for i := range jobs {
		jobs[len(jobs)-1-i] = web.Post("/api/v1/jobs", `{"target": "w1", "function": "test.ping"}`).Is(202).Text("job")
	}

	t.Run("a link outlasts the sign-in, and needs none in a second tab", func(t *testing.T) {
		tab := browser.NewProfile(t)
		link := web.URL + "/ui/#/jobs/" + oldest + "?node=w2"
		tab.Open(link)
		tab.AwaitText("h1", "Sign in")
		tab.AwaitLines(".problem")
		tab.Type("form input", "wrong")
		tab.Press("Enter")
		tab.AwaitText(".sign-in > .problem", "not one of this master's")
		tab.Inspect("sign-in")
		tab.Type("form input", web.Token)
		tab.Press("Enter")
		tab.AwaitText("aside pre", "the Needle")
		tab.AwaitTrue("document.title === 'w2 · test.echo the Needle · Job %s · orch'", oldest)

		second := tab.NewTab(t)
		second.Open(link)
		second.AwaitText("aside pre", "the Needle")
		second.Click("nav a", "Jobs")
		second.AwaitTrue("document.title === 'Jobs · orch'")
		tab.Click("header button", "Sign out")
		second.AwaitText("h1", "Sign in")
		for _, address := range tab.Requests {
			assert.False(t, strings.HasPrefix(address, "http") && !strings.HasPrefix(address, web.URL), address)
		}
		assert.Contains(t, tab.Requests, web.URL+"/ui/app.js")
	})

	t.Run("a session ends when it is withdrawn, or its operator revoked", func(t *testing.T) {
		oncall := web.As(httpOperator(f, "oncall", "--read-only"))
		theirs := signedIn(browser.NewProfile(t), oncall)
		assert.NotContains(t, theirs.Eval("location.href"), "token")
		assert.Equal(t, "Fleet\nDrift\nReviews\nRuns\nJobs", theirs.Text("header nav a"))
		admin := browser.Visit(t, "#/sessions?search=oncall+page")
		admin.Click(".row", "oncall")
		admin.Click("aside button", "Withdraw")
		admin.Click("dialog button", "Withdraw")
		theirs.AwaitText("h1", "Sign in")

		signedIn(theirs, oncall)
		f.Ctl("operators", "revoke", "oncall").Exits(0)
		theirs.AwaitText("h1", "Sign in")
		assert.NotEmpty(t, theirs.Text(".problem"))
	})

	t.Run("every job can be reached", func(t *testing.T) {
		tab := browser.Visit(t, "#/jobs")
		tab.AwaitText(".footer", "200 shown. There are older jobs.")
		tab.Inspect("jobs")
		tab.Click(".footer a", "Older")
		tab.AwaitText(".row", jobs[200])
		tab.Click(".footer a", "Older")
		tab.AwaitText(".footer", "112 shown. The master keeps no older jobs.")
		tab.Type("[name=search]", "needle ECHO")
		tab.AwaitLines(".row .name", oldest)
		tab.Reload()
		tab.AwaitLines(".row .name", oldest)
		tab.Click("nav a", "Jobs")
		tab.AwaitText(".row", jobs[0])
		tab.Choose("[name=show]", "Went wrong")
		tab.Type("[name=node]", "db1")
		tab.AwaitLines(".row .name", failed)
	})

	t.Run("Back and reload keep the filter, the scroll and the row", func(t *testing.T) {
		tab := browser.Visit(t, "#/jobs?search=ping")
		tab.AwaitText(".row", jobs[0])
		tab.Press("Tab", "Tab", "Tab", "Tab", "End", "ArrowUp")
		assert.Equal(t, jobs[198], tab.Focused())
		scrolled := tab.Eval("document.querySelector('.table').scrollTop")
		tab.Press("Enter")
		tab.AwaitText(".about", jobs[198])
		for _, comeBack := range []func(){tab.Back, tab.Reload} {
			comeBack()
			tab.AwaitFocus(jobs[198])
			assert.Equal(t, scrolled, tab.Eval("document.querySelector('.table').scrollTop"))
			assert.Equal(t, "ping", tab.Eval("document.querySelector('[name=search]').value"))
		}
		// Rows that were drawn on the way up come after the others in time, but not in the document.
		tab.Press("PageUp", "PageUp")
		assert.Equal(t, true, tab.Eval("[...document.querySelectorAll('.row')].every((row, i, all) => i === 0 || row.offsetTop > all[i - 1].offsetTop)"))
		tab.Press("Tab")
		assert.Equal(t, "Older", tab.Focused())
	})

	t.Run("the keyboard goes through a screen and its panel in their order", func(t *testing.T) {
		tab := browser.Visit(t, "#/fleet")
		tab.AwaitText(".summary", "3 nodes")
		assert.Equal(t, "Target", tab.Focused())
		tab.Press("w", "e", "b")
		tab.AwaitLines(".row .name", "w1", "w2")
		tab.Press("Tab", "Tab", "ArrowDown", "Enter")
		tab.AwaitText("aside dt", "kernel")
		tab.Press("End")
		tab.AwaitTrue("document.querySelector('.panel-body').scrollTop > 0")
		tab.Eval("addEventListener('copy', () => window.copied = getSelection().toString()), getSelection().selectAllChildren(document.querySelector('aside h2'))")
		tab.Press("Ctrl+c")
		tab.AwaitTrue("window.copied.trim() === 'w2'")

		tab.Type(".target", "")
		assert.Equal(t, []string{"Status", "w2", "Close", "w2", "Hold…", "Its jobs", "Its drift", "Its audit log"}, tabStops(tab, 20))
		tab.Click("aside button", "Hold")
		tab.AwaitTrue("document.activeElement.name === 'reason'")
		tab.Press("Escape")
		tab.AwaitFocus("Hold…")
		tab.Press("Escape")
		assert.Empty(t, tab.Text("aside"))
		assert.Equal(t, "w2", tab.Focused())
		tab.Press("ArrowUp", "Enter", "Shift+Tab", " ")
		assert.Empty(t, tab.Text("aside"))
		assert.Equal(t, "w1", tab.Focused())

		tab.Resize(375, 667)
		tab.Inspect("fleet-narrow")
		tab.Press("Enter")
		tab.AwaitText("aside dt", "kernel")
		tab.Reload()
		tab.AwaitText("aside dt", "kernel")
		tab.Screenshot("node-narrow")
		tab.Press("Escape")
		tab.AwaitFocus("w1")
	})
}
