package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// rollbackTree has a release that is well unless there is a file bad-RELEASE.
const rollbackTree = `
-- states/app.sls --
'@DIR@/{{ grains.id }}.conf':
  file.managed: [contents: {{ grains.release }}]
-- states/migrations/v1-v2/post-reboot.sls --
'@DIR@/{{ grains.id }}.converted': file.managed
-- states/migrations/v1-v2/orch/init.sls --
tell: {salt.function: [name: cmd.run, arg: ['echo {{ node }} plan >> @DIR@/log']]}
-- states/migrations/v1-v2/rollback.sls --
note:
  cmd.run:
    - name: echo {{ grains.id }} rollback {{ grains.release }} {{ pillar.release }} >> '@DIR@/log'
`

func TestANodeThatFailsItsChecksIsRolledBack(t *testing.T) {
	f := fleetAtV1(t, rollbackTree, "w1", "w2")
	f.Ctl("apply", "*").Exits(0)
	f.WriteFile("bad-v2", "")
	setUpdate(f, fmt.Sprintf("on_failure: rollback, health_timeout: 0, health: [{function: cmd.run, arg: ['! test -e bad-$(cat w1.conf)'], kwarg: {cwd: '%s'}}]", f.Dir))
	turn := []string{"w1 migration v1", "w1 plan"}
	rolledBack := func(result harness.Result) string {
		var run struct {
			Run, Status string
			Steps       []struct{ Nodes map[string]map[string]any }
		}
		result.Exits(1).Decode(&run)
		var marked []string
		for _, step := range run.Steps {
			for id, node := range step.Nodes {
				if node["rolled_back"] == true {
					marked = append(marked, id)
				}
			}
		}
		assert.Equal(t, "failed", run.Status)
		require.Equal(t, []string{"w1"}, marked, result.Stdout)
		assert.Equal(t, "v1\nv1\n", f.Read("w1.conf")+f.Read("w2.conf"))
		assert.NoFileExists(t, f.Path("w1.converted"))
		assert.Equal(t, map[string]any{"w1": "v1", "w2": "v1"}, releaseGrains(f))
		assert.Equal(t, append(turn, "w1 rollback v1 v1"), runLog(f))
		require.NoError(t, os.Remove(f.Path("log")))
		return run.Run
	}

	rolledBack(f.JSON("run", "update"))

	// Neither the ledger nor the minion's own record may bring the hooks back as done.
	f.Master.Kill()
	f.Minions["w1"].Kill()
	f.StartMaster()
	f.Minions["w1"].Start()
	f.AwaitConnected(true, "w1", "w2")
	assert.NotContains(t, strings.ToLower(f.Ctl("migrations", "list").Exits(0).Stdout), "done")
	run := rolledBack(f.JSON("run", "update"))

	require.NoError(t, os.Remove(f.Path("bad-v2")))
	assert.NotContains(t, f.JSON("runs", "resume", "--watch", run).Exits(0).Stdout, "rolled_back")
	assert.Equal(t, append(turn, "w2 migration v1", "w2 plan"), runLog(f))
	assert.FileExists(t, f.Path("w1.converted"))
	assert.Equal(t, map[string]any{"w1": "v2", "w2": "v2"}, releaseGrains(f))
}
