package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
	"orch/test/harness"
)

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
-- states/orch/check.sls --
roll:
  orch.rolling:
    - tgt: web
    - sls: orch.look
    - batch: 1
-- states/orch/look.sls --
look:
  salt.state:
    - sls: sound
-- states/orch/slow.sls --
slow:
  salt.function:
    - name: cmd.run
    - tgt: w1
    - arg: ['cd @DIR@; echo x > started; until test -e open -o ! -d states; do sleep 0.1; done; echo x > ended']
-- states/orch/retire.sls --
retire:
  orch.delete_key:
    - tgt: db1
-- states/sound.sls --
sound:
  cmd.run:
    - name: test ! -e @DIR@/broken-{{ grains.id }}
-- motd-w1 --
<img src=x onerror="window.broken=1">
`

func TestPageFollowsAndSteersRuns(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, pageTree)
	signedIn(browser, web)
	const buttons = ".actions button"
	start := func(t *testing.T, plan string) (*harness.Browser, string) {
		run, tab := web.Post("/api/v1/runs", `{"plan": "`+plan+`"}`).Is(202).Text("run"), browser.Visit(t, "#/runs")
		tab.Click(".row", run)
		return tab, run
	}

	t.Run("approve, pause and resume", func(t *testing.T) {
		tab, run := start(t, "roll")
		tab.AwaitText(".reason", "go on?")
		tab.AwaitLines(buttons, "Approve", "Abort…")
		viewer := signedIn(browser.NewProfile(t), web.As(httpOperator(f, "oncall", "--read-only"))).Visit(t, "#/runs/"+run)
		viewer.AwaitText(".title .badge", "paused")
		assert.Equal(t, "w1\nw2", viewer.Text(".row .name"))
		assert.Empty(t, viewer.Text(buttons))

		tab.Click(buttons, "Approve")
		tab.AwaitText(".lane.busy", "hold")
		tab.AwaitLines(buttons, "Pause", "Abort…")
		tab.Click(buttons, "Pause")
		tab.AwaitText(".reason", "pausing")
		f.WriteFile("go", "")
		tab.AwaitText(".reason", "paused by the operator")
		tab.AwaitLines(buttons, "Resume", "Skip…", "Abort…")
		assert.Empty(t, f.Read("motd-w2"))

		// The state's job is not the node's latest.
		tab.Click(".row", "w1")
		tab.AwaitText("aside .added", "+welcome")
		assert.Equal(t, `-<img src=x onerror="window.broken=1">`, tab.Text("aside .removed"))
		tab.Inspect("run")
		tab.Click(buttons, "Resume")
		tab.AwaitText(".title .badge", "succeeded")
		assert.Equal(t, "welcome\n", f.Read("motd-w2"))
		assert.Equal(t, 2.0, tab.Eval("document.querySelectorAll('.bar.good').length"))
		tab.AwaitLines(buttons)
		tab.Click("button", "Progress")
		tab.AwaitText("aside .lines", "resumed (admin)")
	})

	t.Run("skip", func(t *testing.T) {
		f.WriteFile("broken-w1", "")
		tab, _ := start(t, "check")
		tab.AwaitText(".title .badge", "failed")
		tab.Click(buttons, "Skip")
		tab.AwaitTrue("document.activeElement.value === 'w1'")
		tab.Inspect("skip")
		tab.Press("Enter")
		tab.AwaitText(".title .badge", "succeeded")
		tab.AwaitText(".about", "Without w1")
	})

	t.Run("attempts are told apart, and errors go once it has succeeded", func(t *testing.T) {
		f.WriteFile("broken-w1", "")
		tab, run := start(t, "check")
		tab.AwaitText(".title .badge", "failed")
		tab.Click(".row", "w1")
		plan := f.Read("states/orch/check.sls")
		f.WriteFile("states/orch/check.sls", "{{ no such }}")
		tab.Click(buttons, "Resume")
		tab.AwaitText(".problem", "check.sls")
		tab.SetOffline(true)
		tab.AwaitText("main .problem", "The master does not answer.")
		f.WriteFile("states/orch/check.sls", plan)
		f.WriteFile("states/sound.sls", "sound: test.succeed_without_changes\n")
		f.Ctl("runs", "resume", run, "--watch").Exits(0)
		tab.SetOffline(false)
		tab.AwaitText(".title .badge", "succeeded")
		tab.AwaitLines(".problem, .reason")
		tab.AwaitLines("aside .part .badge", "ok")
		tab.AwaitLines("aside summary:has(.tag) > :is(.badge, .tag)", "failed", "attempt 1 of 2", "ok", "attempt 2 of 2")
		tab.AwaitLines(".lane .label", "attempt 2: ok", "ok")
		tab.Screenshot("attempts")
	})

	t.Run("abort", func(t *testing.T) {
		tab, run := start(t, "ask")
		tab.AwaitText(".reason", "go on?")
		tab.Click(buttons, "Abort")
		tab.AwaitFocus("Cancel")
		tab.Press("Tab", "Enter")
		tab.AwaitText(".title .badge", "aborted")
		tab.AwaitLines(buttons)
		tab.AwaitFocus("ask")
		tab.Back()
		tab.AwaitText("h1", "Runs")
		tab.Choose("[name=show]", "Aborted")
		tab.AwaitLines(".row .name", run)
	})

	t.Run("an abort that another has given first kills no job", func(t *testing.T) {
		tab, run := start(t, "slow")
		awaitLines(t, f, "started", 1)
		tab.Click(buttons, "Abort")
		f.Ctl("runs", "abort", run).Exits(0)
		tab.AwaitText(buttons, "Kill its jobs")
		tab.Click("dialog button", "Abort")
		tab.AwaitText("dialog .problem", "changed since you were asked")
		// A screen that has not yet heard of the first abort is stopped by the master.
		web.Post("/api/v1/runs/"+run+"/abort", `{"kill": false}`).Is(409)
		f.WriteFile("open", "")
		tab.AwaitText(".title .badge", "aborted")
		assert.Equal(t, "x\n", f.Read("ended"))
	})

	t.Run("a review that deletes is applied only with consent to that", func(t *testing.T) {
		tab := browser.Visit(t, "#/reviews/"+web.Post("/api/v1/runs", `{"plan": "retire", "test": true}`).Is(202).Text("run"))
		tab.AwaitLines(".notice.bad", "Will delete the key of: db1")
		tab.Click(buttons, "Apply")
		tab.Click("dialog button", "Apply")
		tab.AwaitTrue("document.activeElement.name === 'confirm'")
		tab.Press(" ")
		assert.Contains(t, f.Nodes(), "db1")
		tab.Click("dialog button", "Apply")
		tab.AwaitText(".title .badge", "succeeded")
		assert.NotContains(t, f.Nodes(), "db1")
	})

	// No cluster runs here, so the page is handed the document that one would give.
	t.Run("a review says what would become of Kubernetes", func(t *testing.T) {
		test, err := value.JSON(document.Run(&proto.RunView{
			Summary: &proto.RunSummary{Cluster: "prod", Trees: &proto.Pinned{Environment: &proto.Environment{States: "staging", Pillar: "staging"}}},
			Preview: &proto.RunPreview{Kubernetes: &proto.KubernetesPreview{
				Versions:      []*proto.NodeVersion{{Node: "m1", Current: "1.33.1", Wanted: "1.34.0"}, {Node: "w1", Current: "1.34.0", Wanted: "1.34.0"}},
				UnmanagedPods: []*proto.UnmanagedPod{{Pod: "shop/debug", Node: "m1"}},
			}},
		}))
		require.NoError(t, err)
		tab := browser.Visit(t, "#/nothing")
		tab.AwaitText("h1", "No such screen")
		tab.Eval(`Promise.all([import('./plan.js'), import('./dom.js')]).then(([{planView}, {the, fill}]) => void fill(the('main'), planView({}, %s)))`, test)
		tab.AwaitLines("dt, dd", "1.33.1 → 1.34.0", "m1", "stays at 1.34.0", "w1", "pods that no controller would bring back", "shop/debug on m1",
			"cluster", "prod", "environment", "staging")
	})
}
