package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// updateTree has each state add a line to the file `log`. A node's highstate then
// waits while there is a file hold-ID, and fails if there is a file fail-ID.
const updateTree = `
-- pillar/top.sls --
base:
  '*': [release]
-- pillar/release.sls --
release: v2
releases: {v1: {}, v2: {}}
-- states/top.sls --
base:
  '*': [app]
-- states/app.sls --
app:
  cmd.run:
    - name: |
        cd '@DIR@'
        echo {{ grains.id }} highstate {{ grains.release }} >> log
        while [ -e hold-{{ grains.id }} ]; do sleep 0.02; done
        [ ! -e fail-{{ grains.id }} ]
-- states/migrations/v1-v2/init.sls --
note:
  cmd.run:
    - name: echo {{ grains.id }} migration {{ pillar['update']['from'] }} >> '@DIR@/log'
`

// fleetAtV1 has the role master on IDs that start with m, and pool on the others.
func fleetAtV1(t *testing.T, more string, ids ...string) *harness.Fleet {
	t.Parallel()
	f := harness.New(t, updateTree+more)
	byRole := map[string][]string{}
	for _, id := range ids {
		f.WriteFile("nodes/"+id+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\n")
		role := map[bool]string{true: "master", false: "pool"}[id[0] == 'm']
		byRole[role] = append(byRole[role], id)
	}
	for role, members := range byRole {
		f.Join(role, members...)
	}
	return f
}

func runLog(f *harness.Fleet) []string {
	return strings.FieldsFunc(f.Read("log"), func(r rune) bool { return r == '\n' })
}

func awaitRunLog(t *testing.T, f *harness.Fleet, line string) {
	t.Helper()
	harness.Await(t, line, func() bool { return slices.Contains(runLog(f), line) })
}

func detachRun(f *harness.Fleet, args ...string) string {
	return strings.TrimSpace(f.Ctl(append([]string{"run", "--detach"}, args...)...).Exits(0).Stdout)
}

func releaseGrains(f *harness.Fleet) map[string]any {
	releases := map[string]any{}
	for id, outcome := range f.JSON("exec", "*", "grains.get", "release").Job().Nodes {
		releases[id] = outcome.Return
	}
	return releases
}

func TestUpdateTakesOnlyNodesThatAreBehindAndOnlyOnce(t *testing.T) {
	f := fleetAtV1(t, "", "m1", "m2", "w1", "w2")
	f.Ctl("exec", "w2", "grains.setval", "release", "v2").Exits(0)

	test := f.Ctl("run", "update", "--test", "--pillar", "update:restart=system").Exits(0)
	assert.Contains(t, test.Stdout, "v1-v2")
	assert.Empty(t, f.Read("log")+f.Read("reboots"))
	assert.Equal(t, map[string]any{"m1": "v1", "m2": "v1", "w1": "v1", "w2": "v2"}, releaseGrains(f))

	run := f.JSON("run", "update").Exits(0).Run()
	want := []string{"m1 migration v1", "m1 highstate v2", "m2 migration v1", "m2 highstate v2", "w1 migration v1", "w1 highstate v2"}
	assert.Equal(t, want, runLog(f))
	assert.Equal(t, map[string]string{"w1": "ok"}, run.Step("workers").Nodes.Statuses())
	assert.Equal(t, run, f.JSON("runs", "show", run.Run).Exits(0).Run())
	assert.Equal(t, map[string]any{"m1": "v2", "m2": "v2", "w1": "v2", "w2": "v2"}, releaseGrains(f))

	jobs := f.JSON("jobs", "list").Stdout
	assert.Contains(t, f.Ctl("run", "update").Exits(0).Stdout, "every node is at v2")
	assert.Equal(t, jobs, f.JSON("jobs", "list").Stdout)
	assert.Equal(t, want, runLog(f))
	assert.Empty(t, f.Read("reboots"))
}

func TestUpdateOutlivesKillsOfTheMaster(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ids := []string{"m1", "m2", "w1", "w2", "w3"}
			f := fleetAtV1(t, "", ids...)
			f.WriteFile("hold-w3", "")
			watcher := f.StartCtl("-o", "json", "run", "update", "--pillar", "update:restart=system", "--pillar", "update:batch=2")
			// Each kill comes a seeded delay after a seeded line of the log, so they spread over the run at any speed.
			random := rand.New(rand.NewPCG(seed, 0))
			for _, lines := range slices.Sorted(slices.Values(random.Perm(10)[:3])) {
				harness.Await(t, "progress", func() bool { return len(runLog(f)) > lines })
				time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
				f.Master.Kill()
				f.StartMaster()
			}
			require.NoError(t, os.Remove(f.Path("hold-w3")))

			assert.Equal(t, "succeeded", watcher.Wait().Exits(0).Run().Status)
			var want []string
			for _, id := range ids {
				want = append(want, id+" migration v1", id+" highstate v2")
			}
			assert.ElementsMatch(t, want, runLog(f))
			assert.Equal(t, want[:4], runLog(f)[:4])
			assert.ElementsMatch(t, ids, strings.Fields(f.Read("reboots")))
		})
	}
}

func TestAFailingMasterLetsNoWorkerStart(t *testing.T) {
	f := fleetAtV1(t, "", "m1", "m2", "w1")
	f.WriteFile("fail-m1", "")
	run := f.JSON("run", "update").Exits(1).Run()
	assert.Equal(t, map[string]string{"m1": "failed", "m2": "pending"}, run.Step("masters").Nodes.Statuses())
	assert.Equal(t, "orchctl runs resume "+run.Run, run.Next)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2"}, runLog(f))
	assert.Equal(t, "v1", releaseGrains(f)["m1"])

	// The failed run and the ledger are still there after a restart. A fix in the
	// tree has effect, and a release that was raised meanwhile has none.
	f.Master.Kill()
	f.StartMaster()
	f.Write(`
-- pillar/release.sls --
release: v3
releases: {v1: {}, v2: {}, v3: {}}
-- states/app.sls --
app:
  cmd.run:
    - name: echo {{ grains.id }} fixed {{ pillar.release }} >> '@DIR@/log'
`)
	assert.Contains(t, f.Ctl("runs", "resume", run.Run, "--watch").Exits(0).Stdout, "changed states/app.sls")
	assert.Equal(t, []string{"m1 fixed v2", "m2 migration v1", "m2 fixed v2", "w1 migration v1", "w1 fixed v2"}, runLog(f)[2:])
}

func TestAKilledMinionsStepIsInterruptedAndResumeFinishesTheRun(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")
	f.Minions["w1"].Kill()
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	f.Minions["w1"].Start()

	workers := f.JSON("runs", "watch", id).Exits(1).Run().Step("workers")
	assert.Equal(t, map[string]string{"w1": "interrupted", "w2": "pending"}, workers.Nodes.Statuses())
	assert.Equal(t, "highstate", workers.Nodes["w1"].Step)

	f.Ctl("runs", "resume", id).Exits(0)
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(f))
}

func TestAnUnreachableNodeStopsAnUpdateUntilItIsSkipped(t *testing.T) {
	f := fleetAtV1(t, "", "m1", "w1")
	f.Minions["w1"].Stop()
	f.AwaitConnected(false, "w1")
	run := f.JSON("run", "update").Exits(1).Run()
	assert.Equal(t, map[string]string{"w1": "unreachable"}, run.Step("workers").Nodes.Statuses())
	assert.Empty(t, runLog(f))

	assert.Equal(t, []string{"w1"}, f.JSON("runs", "resume", run.Run, "--watch", "--skip", "w1").Exits(0).Run().Skipped)
	f.Minions["w1"].Start()
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2"}, runLog(f))
}

func TestTheCommandForSkippedNodesKeepsTheLimitAndAsksForThePillar(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	f.Minions["w1"].Stop()
	f.AwaitConnected(false, "w1")
	run := f.JSON("run", "update", "--skip-unreachable", "--limit", "not w2", "--pillar", "update:restart=services").Exits(0).Run()
	assert.Equal(t, "orchctl run update --limit 'not w2' --pillar <as before>", run.Next)
}

func TestARunKeepsItsNodesAndItsMigrations(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")

	assert.Contains(t, f.Ctl("run", "update", "--limit", "w2").Exits(2).Stderr, id)
	f.Write(`
-- states/migrations/late/migration.yaml --
tgt: pool
-- states/migrations/late/init.sls --
note:
  cmd.run:
    - name: echo {{ grains.id }} one-off >> '@DIR@/log'
`)
	f.Ctl("runs", "pause", id).Exits(0)
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	harness.Await(t, "the pause", func() bool { return f.JSON("runs", "show", id).Run().Status == "paused" })
	f.Master.Kill()
	f.StartMaster()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "pending"}, f.JSON("runs", "show", id).Run().Step("workers").Nodes.Statuses())
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, id)

	f.Ctl("runs", "resume", id).Exits(0)
	f.Ctl("runs", "watch", id).Exits(0)
	assert.NotContains(t, f.Read("log"), "one-off")
	assert.Regexp(t, `late.*pending`, strings.ReplaceAll(f.Ctl("migrations", "list").Exits(0).Stdout, "\n", " "))

	f.Ctl("run", "migrate").Exits(0)
	f.Join("pool", "w3")
	f.Ctl("run", "migrate").Exits(0)
	assert.Equal(t, []string{"w1 one-off", "w2 one-off"}, runLog(f)[4:])
}

func TestARestartedMinionIsNotARebootedNode(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	w1 := f.Minions["w1"]
	w1.Stop()
	w1.Args = append(w1.Args, "--reboot-command", "echo asked >> '"+f.Path("log")+"'")
	w1.Start()
	id := detachRun(f, "update", "--pillar", "update:restart=system")
	awaitRunLog(t, f, "asked")
	w1.Kill()
	w1.Start()
	f.Ctl("exec", "w1", "test.ping").Exits(0)
	waiting := f.JSON("runs", "show", id).Run().Step("workers").Nodes["w1"]
	assert.Equal(t, []string{"running", "reboot"}, []string{waiting.Status, waiting.Step})

	// The master goes down with the node, as it does when the node is its host.
	w1.Kill()
	f.Master.Kill()
	f.WriteFile("nodes/w1/conf/grains", "release: v1\nboot_id: second\nreboot_required: false\n")
	f.StartMaster()
	w1.Start()
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"asked", "w1 migration v1", "w1 highstate v2"}, runLog(f))
}

func TestABadRunIsRefusedBeforeAnyNodeIsTouched(t *testing.T) {
	const first = "touch:\n  salt.state: [{tgt: '*'}, {sls: app}]\n"
	f := fleetAtV1(t, "", "w1", "w2")
	f.Ctl("exec", "w2", "grains.setval", "release", "v2").Exits(0)
	f.WriteFile("states/orch/inner.sls", "a:\n  orch.reboot:\n    - timeuot: 5\n")
	for want, plan := range map[string]string{
		`bad.sls:4: salt.stat is not a kind of step; did you mean "salt.state"?`:      "a:\n  salt.stat: []",
		`inner.sls:3: orch.reboot has no argument "timeuot"; did you mean "timeout"?`: "a:\n  orch.rolling: [{tgt: pool}, {sls: orch.inner}]",
		`wait for each other`:    "a:\n  test.nop: [{require: [b]}]\nb:\n  test.nop: [{require: [a]}]",
		`there is no SLS "apps"`: "a:\n  salt.state: [{tgt: pool}, {sls: apps}]",
		`did you mean "master"?`: "a:\n  salt.state: [{tgt: pool and not mastr}, {sls: app}]",
	} {
		f.WriteFile("states/orch/bad.sls", first+plan)
		assert.Contains(t, f.Ctl("run", "bad").Exits(2).Stderr, want)
	}
	for want, args := range map[string][]string{
		"there is no plan":        {"nothing"},
		`"v9" is not in the pill`: {"update", "--pillar", "release=v9"},
		"would be a downgrade":    {"update", "--pillar", "release=v1"},
		"no node is in a cluster": {"update", "--cluster", "other"},
	} {
		assert.Contains(t, f.Ctl(append([]string{"run"}, args...)...).Exits(2).Stderr, want)
	}
	f.WriteFile("states/top.sls", "base:\n  'I@release:v2': [apps]\n")
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "the highstate of w1: top.sls:2")
	f.Ctl("nodes", "set", "w2", "--cluster", "other").Exits(0)
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "--cluster")
	assert.Empty(t, runLog(f))
	assert.JSONEq(t, "[]", f.JSON("runs", "list").Exits(0).Stdout)
}

func TestARunItsLocksAndTheLedgerOutliveACheckpoint(t *testing.T) {
	f := fleetAtV1(t, `
-- states/migrations/v1-v2/orch/post-control-plane.sls --
sure: orch.approve
`, "m1", "w1")
	id := detachRun(f, "update")
	harness.Await(t, "the approval", func() bool { return f.JSON("runs", "show", id).Run().Status == "paused" })
	before := f.JSON("runs", "show", id).Stdout + f.JSON("migrations", "list").Stdout
	passCheckpoint(f, "m1")
	f.Master.Stop().Exits(0)
	f.StartMaster()

	assert.Equal(t, before, f.JSON("runs", "show", id).Stdout+f.JSON("migrations", "list").Stdout)
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, id)
	f.Ctl("runs", "approve", id).Exits(0)
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2"}, runLog(f))
}

func TestAnUpdateThatALaterOneFinishedIsNotResumed(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	f.WriteFile("fail-w1", "")
	first := f.JSON("run", "update").Exits(1).Run().Run
	require.NoError(t, os.Remove(f.Path("fail-w1")))
	second := f.JSON("run", "update").Exits(0).Run().Run
	assert.Contains(t, f.Ctl("runs", "resume", first).Exits(2).Stderr, second)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "w1 highstate v2"}, runLog(f))
}
