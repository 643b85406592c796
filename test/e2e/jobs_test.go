package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// gated returns a command that notes its start in the file `started`, and ends once there is a file `open`.
func gated(f *harness.Fleet) string {
	return "cd " + f.Dir + "; echo x >> started; for i in $(seq 3000); do test -e open -o ! -d states && break; sleep 0.03; done; echo x >> ended; echo done"
}

func awaitLines(t *testing.T, f *harness.Fleet, file string, count int) {
	t.Helper()
	harness.Await(t, "lines in "+file, func() bool { return strings.Count(f.Read(file), "\n") >= count })
}

func latestJob(t *testing.T, f *harness.Fleet) string {
	t.Helper()
	var jobs []harness.Job
	f.JSON("jobs", "list").Exits(0).Decode(&jobs)
	require.NotEmpty(t, jobs)
	return jobs[0].Job
}

func TestExecReportsEachNodeAndJobsShowAgrees(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2.example.com")

	ping := f.JSON("exec", "*", "test.ping").Exits(0)
	assert.True(t, ping.Job().OK)
	assert.Equal(t, harness.Outcomes{"w1": {Status: "ok", Return: true}, "w2.example.com": {Status: "ok", Return: true}}, ping.Job().Nodes)
	assert.Equal(t, ping.Stdout, f.JSON("jobs", "show", ping.Job().Job).Exits(0).Stdout)

	failed := f.JSON("exec", "w1", "cmd.run", "echo no; exit 3").Exits(1).Job()
	assert.False(t, failed.OK)
	assert.Equal(t, harness.Outcome{Status: "failed", Return: "no"}, failed.Nodes["w1"])

	assert.Contains(t, f.Ctl("exec", "w1", "test.pign").Exits(1).Stdout, `did you mean "test.ping"`)
	assert.Contains(t, f.Ctl("-o", "yaml", "exec", "w1", "test.echo", "héllo").Exits(0).Stdout, "status: ok")
}

func TestWhatANodeReturnsCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	out := f.Ctl("exec", "w1", "cmd.run", `printf 'a\033[2Jb\377'`).Exits(0).Stdout
	assert.NotContains(t, out, "\x1b")
	assert.Contains(t, out, "[2Jb")
}

func TestAStoppedMinionIsUnreachableAndNeverRunsTheJobLater(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--reach-timeout", "3s")
	f.Join("pool", "up", "stopped", "frozen")
	f.Minions["stopped"].Stop().Exits(0)
	f.Minions["frozen"].Freeze()

	job := f.JSON("exec", "*", "cmd.run", "echo x >> "+f.Path("ran")).Exits(1).Job()
	assert.Equal(t, map[string]string{"up": "ok", "stopped": "unreachable", "frozen": "unreachable"}, job.Nodes.Statuses())

	f.Minions["frozen"].Signal(syscall.SIGCONT)
	f.Minions["stopped"].Start()
	// Jobs that change things take turns, so the earlier one would have run by the end of this.
	f.Ctl("exec", "*", "cmd.run", "true").Exits(0)
	assert.Equal(t, "x\n", f.Read("ran"))
}

func TestKillingTheMasterDuringAJobLosesNoResult(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2", "w3")
	exec := f.StartCtl("-o", "json", "exec", "*", "cmd.run", gated(f), "--batch", "2")
	awaitLines(t, f, "started", 2)
	f.Master.Kill()
	f.WriteFile("open", "")
	awaitLines(t, f, "ended", 2)
	f.StartMaster()

	job := exec.Wait().Exits(0).Job()
	done := harness.Outcome{Status: "ok", Return: "done"}
	assert.Equal(t, harness.Outcomes{"w1": done, "w2": done, "w3": done}, job.Nodes)
	assert.Equal(t, "x\nx\nx\n", f.Read("started"), "each node ran it once")

	f.Master.Kill()
	f.StartMaster()
	assert.Equal(t, job, f.JSON("jobs", "show", job.Job).Exits(0).Job())
}

func TestAResultOutlivesTheDeathOfBothSides(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	exec := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", gated(f))
	awaitLines(t, f, "started", 1)
	f.Master.Kill()
	f.WriteFile("open", "")
	harness.Await(t, "the result in the journal", func() bool { return strings.Contains(f.Read("nodes/w1/data/journal"), "done") })
	f.Minions["w1"].Kill()
	f.StartMaster()
	f.Minions["w1"].Start()
	assert.Equal(t, harness.Outcome{Status: "ok", Return: "done"}, exec.Wait().Exits(0).Job().Nodes["w1"])
	assert.Equal(t, "x\n", f.Read("started"))
}

func TestAJobCutOffByTheMinionsDeathIsInterruptedAndNotRerun(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	exec := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", gated(f))
	awaitLines(t, f, "started", 1)
	f.Minions["w1"].Kill()
	f.WriteFile("open", "")
	f.Minions["w1"].Start()
	assert.Equal(t, "interrupted", exec.Wait().Exits(1).Job().Nodes["w1"].Status)
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
	assert.Equal(t, "x\n", f.Read("started"))
}

func TestAMinionThatIsStoppedFinishesItsJobFirst(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	exec := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", gated(f))
	awaitLines(t, f, "started", 1)
	f.Minions["w1"].Signal(syscall.SIGTERM)
	f.Minions["w1"].AwaitOutput("stopping once this job is done")
	f.WriteFile("open", "")
	assert.Equal(t, "done", exec.Wait().Exits(0).Job().Nodes["w1"].Return)
	f.Minions["w1"].Wait().Exits(0)
}

func TestATimeoutIsUnknownAndALateResultIsAttached(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	slow := f.JSON("exec", "w1", "cmd.run", gated(f), "--timeout", "3s").Exits(1).Job()
	assert.Equal(t, "timeout", slow.Nodes["w1"].Status)

	f.Ctl("exec", "w1", "test.ping").Exits(0)
	queued := f.JSON("exec", "w1", "cmd.run", "touch "+f.Path("queued"), "--timeout", "1s").Exits(1).Job()
	assert.Equal(t, "unreachable", queued.Nodes["w1"].Status, "it waited its turn, and did not run")

	f.WriteFile("open", "")
	harness.Await(t, "the late result", func() bool { return f.JSON("jobs", "show", slow.Job).Job().Nodes["w1"].Late != nil })
	outcome := f.JSON("jobs", "show", slow.Job).Job().Nodes["w1"]
	assert.Equal(t, "timeout", outcome.Status)
	assert.Equal(t, &harness.Outcome{Status: "ok", Return: "done"}, outcome.Late)
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
	assert.NoFileExists(t, f.Path("queued"))
}

func TestKillStopsAJobThatHasTimedOutAlsoOnANodeThatIsAway(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "here", "away")
	stuck := f.JSON("exec", "*", "cmd.run", gated(f), "--timeout", "3s").Exits(1).Job()
	require.Equal(t, map[string]string{"here": "timeout", "away": "timeout"}, stuck.Nodes.Statuses())
	f.Minions["away"].Freeze()
	f.Master.Kill()
	f.StartMaster()
	f.AwaitConnected(true, "here")

	f.Ctl("jobs", "kill", stuck.Job).Exits(0)
	f.Minions["away"].Signal(syscall.SIGCONT)
	f.AwaitConnected(true, "away")
	f.Ctl("exec", "*", "cmd.run", "true", "--timeout", "30s").Exits(0)
	assert.Empty(t, f.Read("ended"))
	harness.Await(t, "the late result", func() bool { return f.JSON("jobs", "show", stuck.Job).Job().Nodes["away"].Late != nil })
	assert.Equal(t, "interrupted", f.JSON("jobs", "show", stuck.Job).Job().Nodes["away"].Late.Status)
}

func TestKillStopsTheRunningAndSkipsTheRest(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2")
	exec := f.StartCtl("-o", "json", "exec", "*", "cmd.run", gated(f), "--batch", "1")
	awaitLines(t, f, "started", 1)
	id := latestJob(t, f)
	assert.Equal(t, map[string]string{"w1": "running", "w2": "pending"}, f.JSON("jobs", "show", id).Job().Nodes.Statuses())
	f.Ctl("jobs", "kill", id).Exits(0)
	assert.Equal(t, map[string]string{"w1": "interrupted", "w2": "skipped"}, exec.Wait().Exits(1).Job().Nodes.Statuses())
	assert.Equal(t, "x\n", f.Read("started"))
	assert.Empty(t, f.Read("ended"))
}

func TestADeadNodeInABatchFailsTheJobAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--reach-timeout", "3s")
	f.Join("pool", "w1", "w2", "w3")
	f.Minions["w2"].Kill()
	job := f.JSON("exec", "*", "test.ping", "--batch", "34%", "--max-failures", "1").Exits(1).Job()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "unreachable", "w3": "ok"}, job.Nodes.Statuses())
}

func TestArgumentsAndResultsLargerThanAMessage(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	args := []string{"exec", "w1", "test.arg"}
	for range 12 {
		args = append(args, strings.Repeat("y", 100_000))
	}
	echoed := f.JSON(args...).Exits(0).Job().Nodes["w1"].Return.(map[string]any)["args"].([]any)
	require.Len(t, echoed, 12)
	assert.Len(t, echoed[11], 100_000)

	job := f.JSON("exec", "w1", "cmd.run", "seq 700000").Exits(0).Job()
	f.Master.Kill()
	f.StartMaster()
	for _, text := range []any{job.Nodes["w1"].Return, f.JSON("jobs", "show", job.Job).Job().Nodes["w1"].Return} {
		assert.Equal(t, 699_999, strings.Count(text.(string), "\n"))
		assert.True(t, strings.HasSuffix(text.(string), "699999\n700000"))
	}
}

func TestWithNoMasterTheStatusIs3(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Master.Stop().Exits(0)
	assert.Contains(t, f.Ctl("exec", "*", "test.ping").Exits(3).Stderr, "no master answers")
}

func TestEventsFollowJobsAndNodes(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	events := f.StartCtl("-o", "json", "events", "deploy/*", "--count", "1")
	returns := f.StartCtl("events", "salt/job/*/ret/w1", "--count", "1")
	events.AwaitOutput("Listening")
	returns.AwaitOutput("Listening")
	f.Ctl("exec", "w1", "event.send", "deploy/done", "{id: w2}").Exits(0)
	var event struct {
		Tag  string
		Data struct{ ID string }
	}
	events.Wait().Exits(0).Decode(&event)
	assert.Equal(t, "deploy/done", event.Tag)
	assert.Equal(t, "w1", event.Data.ID)
	assert.Contains(t, returns.Wait().Exits(0).Stdout, `"fun":"event.send"`)
	assert.Contains(t, f.Ctl("exec", "w1", "event.send", "salt/minion/w2/start").Exits(1).Stdout, "the master's")
	assert.Contains(t, f.Ctl("exec", "w1", "event.send", "salt/state_result/J/w2/x").Exits(1).Stdout, "the master's")

	fired := f.StartCtl("events", "salt/state_result/?*/w1/my/tag", "--count", "1")
	fired.AwaitOutput("Listening")
	f.Ctl("exec", "w1", "state.single", "test.nop", "x", "fire_event=my/tag", "reload_grains=True").Exits(0)
	assert.Contains(t, fired.Wait().Exits(0).Stdout, `"result":true`)
}
