package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// timedOutJob returns a job that the master has given up on, and that goes on until the file `open` is there.
// On a busy machine a short timeout may pass before the job has started.
func timedOutJob(f *harness.Fleet, node string) string {
	for seconds := 1; ; seconds *= 2 {
		job := f.JSON("exec", node, "cmd.run", gated(f), "--timeout", fmt.Sprint(seconds, "s")).Exits(1).Job()
		if job.Nodes[node].Status == "timeout" {
			return job.Job
		}
	}
}

func TestPageShowsResultsAsTheyAre(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	f, web := httpFleet(t, "")
	signedIn(browser, web)
	show := func(t *testing.T, job string) *harness.Browser {
		return browser.Visit(t, "#/jobs/"+job+"?node=w1")
	}

	t.Run("numbers, keys and empty values", func(t *testing.T) {
		const value = `{"10": 9007199254740993, "9": 1.0, "__proto__": "", "q\"\\": [-9223372036854775807, 1e+22, 0.5, {}]}`
		tab := show(t, finishedJob(web, `{"target": "w1", "function": "grains.get", "args": ["none", %s]}`, value))
		tab.AwaitLines("aside dt", "10", "9", "__proto__", `q"\`)
		assert.Equal(t, "9007199254740993 1.0 (empty) [ -9223372036854775807, 1e+22, 0.5, {} ]", strings.Join(strings.Fields(tab.Text("aside dd")), " "))
	})

	t.Run("lines that look like a diff's header", func(t *testing.T) {
		f.WriteFile("motd-w1", "-- a comment\n")
		tab := show(t, finishedJob(web, `{"target": "w1", "function": "state.apply", "args": ["motd"], "kwargs": {"pillar": {"motd": "++ more "}}}`))
		tab.AwaitLines("aside .removed", "--- a comment")
		assert.Equal(t, "+++ more ", tab.Text("aside .added"))
		assert.Equal(t, "@@ -1 +1 @@", tab.Text("aside .place"))
		tab.Inspect("job")
	})

	t.Run("a command that fails in silence", func(t *testing.T) {
		tab := show(t, finishedJob(web, `{"target": "w1", "function": "cmd.run", "args": ["exit 7"]}`))
		tab.AwaitText("aside", "the command exited with status 7")
		assert.Equal(t, "failed", tab.Text("aside .badge"))
		assert.Contains(t, tab.Text("aside"), "No output.")
		tab.AwaitText(".row", "status 7")
		assert.Empty(t, tab.Text(".actions button"), "a command cannot be undone")
	})

	t.Run("a long return", func(t *testing.T) {
		tab := show(t, finishedJob(web, `{"target": "w1", "function": "cmd.run", "args": ["seq 5000"]}`))
		tab.Click("aside button", "Show more (3,892 characters left)")
		tab.AwaitText("aside pre", "4999\n5000")
	})

	t.Run("the pillar of a new test is sent as it was typed", func(t *testing.T) {
		tab := browser.Visit(t, "#/test/states?target=w2&states=motd")
		tab.Type("[name=pillar]", `{"motd": [9007199254740993, 1.0]`)
		tab.Click("button", "Start the test")
		tab.AwaitText(".problem", "The pillar is not JSON")
		f.WriteFile("motd-w2", "old\n")
		tab.Type("[name=pillar]", "}")
		tab.Click("button", "Start the test")
		tab.AwaitLines(".added", "+9007199254740993", "+1.0")
	})

	t.Run("a late result", func(t *testing.T) {
		tab := show(t, timedOutJob(f, "w1"))
		tab.AwaitLines(".row .badge, aside .badge", "timeout", "timeout")
		tab.AwaitLines(".actions button", "Stop…")
		f.WriteFile("open", "")
		tab.AwaitLines(".row .badge, aside .badge", "timeout", "ok", "timeout", "ok")
		tab.AwaitText("aside pre", "done")
		tab.AwaitLines(".actions button")
	})

	t.Run("a job is stopped", func(t *testing.T) {
		tab := show(t, web.Post("/api/v1/jobs", `{"target": "w1", "function": "cmd.run", "args": ["sleep 600"]}`).Is(202).Text("job"))
		tab.AwaitText("aside .badge", "running")
		tab.Click(".actions button", "Stop")
		tab.Click("dialog button", "Stop")
		tab.AwaitText("aside", "the job was killed")
		tab.AwaitLines(".actions button")
	})

	const markup = `<b id=made>x</b><script>window.broken=1</script>`
	f.Ctl("exec", "w1", "grains.setval", "release", markup).Exits(0)
	browser.Visit(t, "#/fleet").AwaitText(".row", markup)
	// A return that looks like that of states, with every field of the wrong kind.
	forged := fmt.Sprintf(`{"a_|-%s_|-c_|-d": {"result": {"toString": 1}, "comment": {"toString": 1}, "name": [], "warnings": 1.0, "duration": "x", "__run_num__": {},
		"changes": {"diff": "+%[1]s\u001b[2J\u202e\u200b", "undo": 1, %[1]q: null}}}`, markup)
	tab := show(t, finishedJob(web, `{"target": "w1", "function": "grains.get", "args": ["none", %s]}`, forged))
	tab.AwaitText("aside .added", "+"+markup+`\u001b[2J\u202e\u200b`)
	assert.Equal(t, markup, tab.Text("aside summary .name"))
	assert.Equal(t, true, tab.Eval("!window.broken && !document.getElementById('made')"))
	assert.Equal(t, "TypeError", tab.Eval("try { document.body.innerHTML = '<b>' } catch (error) { error.name }"), "the browser lets the page parse markup")
}
