package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

const pageFleetTree = `
-- states/top.sls --
base:
  '*': [motd]
-- pillar/top.sls --
base:
  '*': [release]
-- pillar/release.sls --
release: v1
releases: {v1: {}}
-- states/migrations/tidy/init.sls --
tidy: test.succeed_with_changes
-- states/migrations/tidy/migration.yaml --
tgt: web
description: Tidies up.
`

func TestPageLooksAfterTheFleet(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, pageFleetTree)
	signedIn(browser, web)

	t.Run("a target and a panel follow the fleet", func(t *testing.T) {
		tab := browser.Visit(t, "#/fleet")
		tab.Type(".target", "web and not dbb")
		tab.AwaitText(".problem", "did you mean")
		tab.Press("Ctrl+a")
		tab.Type(".target", "G@shelf:top")
		tab.AwaitText(".problem", "no node matches")
		assert.Empty(t, tab.Text(".row"))
		f.Ctl("exec", "w2", "grains.setval", "shelf", "top").Exits(0)
		tab.AwaitLines(".row .name", "w2")
		tab.AwaitLines(".problem")
		assert.JSONEq(t, "[]", web.Get("/api/v1/audit?refused=true").Is(200).Body, "a target that matches nothing fills the audit log")
		tab.Click(".row", "w2")
		tab.AwaitText("aside dl", "shelftop")
		f.Ctl("exec", "w2", "grains.setval", "shelf", "low").Exits(0)
		tab.AwaitText("aside dl", "shelflow")
	})

	t.Run("holds", func(t *testing.T) {
		tab := browser.Visit(t, "#/fleet?node=w1")
		tab.Click("aside button", "Hold")
		tab.Type("[name=reason]", "disk <swap>")
		tab.Press("Enter")
		tab.AwaitLines("aside .actions button", "Release")
		tab.Inspect("fleet")
		tab.Choose("[name=show]", "Held")
		tab.AwaitLines(".row > :is(:nth-child(1), :nth-child(3), :nth-child(4))", "w1", "disk <swap>", "admin")

		other := signedIn(browser.NewProfile(t), web.As(httpOperator(f, "deploy", "--target", "web", "--state", "motd"))).Visit(t, "#/fleet?node=w1")
		other.AwaitText("aside", "Held by admin")
		assert.Empty(t, other.Text("aside .actions button"), "the hold is another's")
		tab.Click("aside button", "Release")
		other.AwaitLines("aside .actions button", "Hold…")
		tab.AwaitText(".nothing", "No node is held.")
	})

	t.Run("drift", func(t *testing.T) {
		f.WriteFile("motd-w1", "welcome\n")
		f.WriteFile("motd-w2", "edited by hand\n")
		tab := browser.Visit(t, "#/drift/web")
		tab.AwaitText(".summary", "2 unchecked")
		tab.Click("a", "Check now")
		tab.Click("button", "Start the test")
		tab.AwaitLines(".card h2", "On w2", "Nothing would change on w1")
		tab.Click("nav a", "Drift")
		tab.AwaitLines(".row .badge", "drifted", "unchecked", "clean")
		tab.Click(".row", "w2")
		tab.AwaitLines("aside .removed", "-edited by hand")
		tab.Inspect("drift")
	})

	t.Run("migrations", func(t *testing.T) {
		tab := browser.Visit(t, "#/migrations")
		tab.AwaitText(".row", "2 pending")
		tab.Click(".row", "tidy")
		tab.AwaitText("aside", "w1, w2")
		tab.Inspect("migrations")
		f.Ctl("run", "migrate", "--limit", "w1").Exits(0)
		tab.AwaitLines("aside .badge", "done", "pending")
	})

	t.Run("waiting keys", func(t *testing.T) {
		tab := browser.Visit(t, "#/keys")
		tab.AwaitText(".nothing", "No key is waiting.")
		for _, id := range []string{"new1", "odd1"} {
			f.WriteFile("nodes/"+id+"/conf/grains", "roles: [web, master]\n")
			f.Minion(id).Launch()
		}
		tab.AwaitLines(".row .name", "new1", "odd1")
		tab.Click(".row", "new1")
		tab.Click("aside button", "Accept")
		tab.AwaitTrue("document.activeElement.value.split(', ').sort().join() === 'master,web'")
		tab.Inspect("keys")
		tab.Press("Ctrl+a", "d", "b", "Enter")
		tab.AwaitLines(".row .name", "odd1")
		assert.Equal(t, []string{"db"}, f.Nodes()["new1"].Roles)
		tab.AwaitLines("dialog, aside")
		tab.Click(".row", "odd1")
		tab.Click("aside button", "Reject")
		tab.Click("dialog button", "Reject")
		tab.AwaitText(".nothing", "No key is waiting.")
		assert.Regexp(t, `odd1 +rejected`, f.Ctl("keys", "list").Exits(0).Stdout)
	})
}
