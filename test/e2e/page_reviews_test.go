package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// Each node has a folder of its own, since two minions must not undo in one at the same time.
const pageReviewTree = `
-- states/motd.sls --
motd:
  file.managed:
    - name: @DIR@/nodes/{{ grains.id }}/motd
    - contents: {{ pillar.get('motd', 'welcome') | json }}
-- nodes/w1/motd --
old w1
-- nodes/w2/motd --
old w2
-- nodes/db1/motd --
odd
`

func TestPageLetsTwoOperatorsReviewApproveAndUndo(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, pageReviewTree)
	annToken := httpOperator(f, "ann", "--target", "*", "--state", "motd", "--plan", "ask", "--needs-review")
	httpOperator(f, "bob", "--target", "*", "--state", "motd", "--plan", "ask")
	f.Ctl("operators", "allow", "bob", "--target", "*", "--function", "state.undo").Exits(0)
	ann := signedIn(browser, web.As(annToken)).Visit(t, "#/reviews")
	bob := signedIn(browser.NewProfile(t), web.As(f.HTTPToken("bob.yaml"))).Visit(t, "#/reviews")
	const buttons = ".actions button"
	motds := func() []string {
		return []string{f.Read("nodes/w1/motd"), f.Read("nodes/w2/motd"), f.Read("nodes/db1/motd")}
	}
	before := motds()

	ann.Click("a", "New test")
	ann.Type("[name=target]", "*")
	ann.AwaitText("form", "3 nodes: db1, w1, w2")
	ann.Type("[name=states]", "motd")
	ann.Inspect("new-test")
	ann.Press("Enter")
	ann.AwaitLines(".card h2", "On db1", "On w1, w2")
	assert.Equal(t, "-odd\n-old <id>", ann.Text(".removed"))
	assert.Contains(t, ann.Text(".notice"), "needs the approval of another operator")
	assert.Empty(t, ann.Text(buttons), "she can neither approve her own review, nor apply it yet")

	bob.AwaitText(".row", "open")
	bob.Screenshot("reviews")
	bob.Click(".row", "ann")
	bob.AwaitLines(buttons, "Approve", "Apply…")
	assert.Equal(t, "+welcome\n+welcome", bob.Text(".added"))
	bob.Inspect("review")
	bob.Click(buttons, "Approve")
	bob.AwaitText(".notice", "Approved by bob")
	bob.AwaitLines(buttons, "Apply…")
	assert.Equal(t, before, motds())

	ann.Click(buttons, "Apply")
	ann.Type("[name=batch]", "2")
	ann.Screenshot("apply")
	ann.Press("Enter")
	ann.AwaitText(".summary", "3 ok")
	assert.Equal(t, []string{"welcome\n", "welcome\n", "welcome\n"}, motds())
	assert.Empty(t, ann.Text(buttons), "she needs a review, so she cannot undo")

	bob.AwaitText(".notice", "Applied by ann")
	assert.Empty(t, bob.Text(buttons))
	bob.Click(".notice a", "Job")
	bob.AwaitLines(buttons, "Test an undo")
	bob.Click(buttons, "Test an undo")
	bob.AwaitText("h1", "Test of undoing")
	bob.AwaitLines(buttons, "Undo…")
	assert.Contains(t, bob.Text(".card"), "Would undo it")
	assert.Equal(t, "welcome\n", f.Read("nodes/w1/motd"))
	bob.Inspect("undo-test")
	bob.Click(buttons, "Undo")
	bob.Click("dialog button", "Undo")
	bob.AwaitText("h1", "Undo of job")
	bob.AwaitText(".summary", "3 ok")
	assert.Equal(t, before, motds())
	assert.Empty(t, bob.Text(buttons), "an undo cannot be undone")

	// A plan goes the same way.
	ann.Click("nav a", "Runs")
	ann.Click("a", "Test a plan")
	ann.Type("[name=plan]", "ask")
	ann.Press("Enter")
	ann.AwaitText(".added", "+hello")
	bob.Visit(t, ann.Eval("location.hash").(string))
	bob.AwaitText(".card", "orch.approve")
	bob.Resize(375, 667)
	bob.Inspect("review-narrow")
	bob.Click(buttons, "Approve")
	ann.Click(buttons, "Apply")
	ann.Click("dialog button", "Apply")
	ann.AwaitText(".reason", "go on?")
	ann.Click(buttons, "Approve")
	ann.AwaitText(".title .badge", "succeeded")
	assert.Equal(t, "hello\n", f.Read("nodes/w2/motd"))
	assert.JSONEq(t, "[]", web.Get("/api/v1/audit?refused=true").Is(200).Body, "the page asked for something that could only fail")

	admin := signedIn(ann, web).Visit(t, "#/audit")
	admin.Type("[name=operator]", "ann")
	admin.Type("[name=node]", "db1")
	admin.AwaitLines(".row > :nth-child(3)", "jobs.start", "jobs.start")
	admin.Click(".row", "approved by bob")
	admin.AwaitText("aside a", "Job")
	admin.Inspect("audit")
}
