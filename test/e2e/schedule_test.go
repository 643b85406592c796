package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

type driftReport struct {
	Nodes map[string]struct {
		Status, Comment string
		States          []string
	}
}

func driftOf(result harness.Result) (report driftReport) {
	result.Decode(&report)
	return report
}

func TestAScheduledCheckFeedsDrift(t *testing.T) {
	f := patientFleet(t, `
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
{% if grains.id == 'broken' %}{{ nothing }}{% endif %}
config:
  file.managed: [name: '@DIR@/{{ grains.id }}.conf', contents: right]
`, "w1", "w2", "broken")
	assert.Contains(t, f.Ctl("drift").Exits(1).Stdout, "0 clean, 0 drifted, 0 unknown, 3 unchecked")
	applied := f.JSON("apply", "w*").Exits(0).Job().Job
	f.Ctl("jobs", "undo", applied, "--test").Exits(0)
	f.Ctl("drift", "w*").Exits(0)
	f.Ctl("jobs", "undo", applied, "w1").Exits(0)
	assert.Regexp(t, `(?s)w1: unknown.*was undone.*1 clean`, f.Ctl("drift", "w*").Exits(1).Stdout)
	f.Ctl("apply", "w1").Exits(0)
	f.Ctl("drift", "w*").Exits(0)

	f.WriteFile("w2.conf", "wrong\n")
	f.WriteFile("states/_events/schedule.yaml", "schedule:\n  check: {function: state.apply, kwargs: {test: true}, tgt: '*', seconds: 1, splay: 1}\n")
	awaitEvents(t, f, "orch/schedule/check/started", 2)
	assert.Regexp(t, `check +every 1s, splay 1s .* job `, f.Ctl("schedules").Exits(0).Stdout)
	require.NoError(t, os.Remove(f.Path("states/_events/schedule.yaml")))
	passCheckpoint(f, "w1")
	f.Master.Stop().Exits(0)
	f.StartMaster()

	assert.Equal(t, "wrong\n", f.Read("w2.conf"))
	assert.Regexp(t, `(?s)broken: unknown.*"nothing" is undefined.*w2: drifted.*-wrong.*\+right.*1 clean, 1 drifted, 1 unknown`, f.Ctl("drift").Exits(1).Stdout)
	assert.Equal(t, []string{"config"}, driftOf(f.JSON("drift", "--brief")).Nodes["w2"].States)
	seen := addOperator(t, f, "viewer", "--read-only", "--target", "w2").ctl("-o", "json", "drift").Exits(1)
	assert.Len(t, driftOf(seen).Nodes, 1)
	assert.Equal(t, "drifted", driftOf(seen).Nodes["w2"].Status)
	assert.NotRegexp(t, "config|wrong", seen.Stdout)

	f.Ctl("apply", "w2", "app").Exits(0)
	f.Ctl("apply", "w2").Exits(0)
	f.Ctl("drift", "w*").Exits(0)
}

func TestSchedulesKeepTheirTimesAndWindowsAndNeverOverlap(t *testing.T) {
	hour := time.Now().UTC().Hour()
	f := patientFleet(t, fmt.Sprintf(`
-- states/orch/ask.sls --
ask: {orch.approve: []}
-- states/_events/schedule.yaml --
schedule:
  closed: {function: state.orchestrate, args: [ask], seconds: 1, timezone: UTC, window: '%02d:00-%02d:00'}
  broken: {function: state.orchestrate, args: [ask], cron: every night}
  rare: {function: test.ping, tgt: '*', days: 1, splay: 1h}
  open: {function: state.orchestrate, args: [ask], seconds: 1, timezone: UTC, window: '%02d:00-%02[1]d:00'}
`, (hour+6)%24, (hour+7)%24, (hour+23)%24), "w1")
	assert.Contains(t, f.Master.Stderr(), "_events/schedule.yaml:3: cron:")
	run := awaitEvents(t, f, "orch/schedule/open/started", 1)[0].Data["run"].(string)
	next := func() string {
		var list []struct{ Name, Next string }
		f.JSON("schedules").Exits(1).Decode(&list)
		require.Equal(t, "rare", list[1].Name)
		return list[0].Next + list[1].Next
	}
	before := next()
	awaitEvents(t, f, "orch/schedule/open/skipped", 1)
	f.Master.Kill()
	f.StartMaster()
	assert.Equal(t, before, next())
	assert.Equal(t, "its run "+run+" has not ended", awaitEvents(t, f, "orch/schedule/open/skipped", 2)[1].Data["error"])
	assert.Len(t, storedEvents(t, f, "orch/schedule/*/started"), 1)
	f.Ctl("runs", "abort", run)
	awaitEvents(t, f, "orch/schedule/open/started", 2)
}
