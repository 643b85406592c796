package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// chargeTree is a one-off with a hook on the node, a plan for the node, and a plan for the whole run.
const chargeTree = `
-- states/migrations/charge/migration.yaml --
tgt: pool
-- states/migrations/charge/init.sls --
charge:
  cmd.run: [name: "echo node >> '@DIR@/log'"]
-- states/migrations/charge/orch/init.sls --
charge:
  salt.function: [name: cmd.run, arg: ["echo turn >> '@DIR@/log'"]]
-- states/migrations/charge/orch/post-orchestration.sls --
charge:
  salt.function: [name: cmd.run, tgt: pool, arg: ["echo cluster >> '@DIR@/log'"]]
`

// awaitKept waits until the last hook of chargeTree is in w1's own record.
func awaitKept(t *testing.T, f *harness.Fleet) {
	harness.Await(t, "the node's record", func() bool { return strings.Contains(f.Read("nodes/w1/data/hooks"), "orch/post-orchestration") })
}

// imageOf copies w1's data folder, and returns what takes the node back to that.
func imageOf(t *testing.T, f *harness.Fleet) (restore func()) {
	f.Minions["w1"].Stop()
	require.NoError(t, exec.CommandContext(t.Context(), "cp", "-a", f.Path("nodes/w1/data"), f.Path("image")).Run())
	f.Minions["w1"].Start()
	return func() {
		f.Minions["w1"].Kill()
		f.AwaitConnected(false, "w1")
		require.NoError(t, os.RemoveAll(f.Path("nodes/w1/data")))
		require.NoError(t, os.Rename(f.Path("image"), f.Path("nodes/w1/data")))
		f.WriteFile("log", "")
		f.Minions["w1"].Start()
	}
}

func TestARestoredMasterRepeatsNoMigration(t *testing.T) {
	f := fleetAtV1(t, chargeTree, "w1")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.Ctl("run", "migrate").Exits(0)
	awaitKept(t, f)
	replaceMaster(t, f)
	f.AwaitConnected(true, "w1")
	f.Ctl("run", "migrate").Exits(0)
	assert.Equal(t, []string{"node", "turn", "cluster"}, runLog(f))

	f.Ctl("run", "update").Exits(0)
	assert.Contains(t, runLog(f), "w1 migration v1", "one that has not run still does")
}

func TestARestoredMasterAsksAboutANodeThatCannotSayWhatRan(t *testing.T) {
	f := fleetAtV1(t, chargeTree, "w1")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.Minions["w1"].Stop()
	require.NoError(t, os.Remove(f.Path("nodes/w1/data/hooks")))
	replaceMaster(t, f)
	f.Minions["w1"].Start()
	assert.Contains(t, f.Ctl("run", "migrate", "--yes").Exits(2).Stderr, "charge may have run on w1")
	assert.Empty(t, runLog(f))
	f.Ctl("run", "migrate", "--trust-ledger").Exits(0)
	f.Ctl("run", "update").Exits(0)
}

func TestARestoredRunDoesNotResumeOnANodeThatCannotSayWhatRan(t *testing.T) {
	f := fleetAtV1(t, strings.Replace(chargeTree, "echo node", "test -e '@DIR@/ready' && echo node", 1), "w1")
	id := f.JSON("run", "migrate").Exits(1).Run().Run
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.WriteFile("ready", "")
	f.Ctl("runs", "resume", id, "--watch").Exits(0)
	f.Minions["w1"].Stop()
	require.NoError(t, os.Remove(f.Path("nodes/w1/data/hooks")))
	replaceMaster(t, f)
	f.Minions["w1"].Start()
	assert.Contains(t, f.Ctl("runs", "resume", id, "--watch").Exits(2).Stderr, "migrations may have run on w1")
	assert.Equal(t, []string{"node", "turn", "cluster"}, runLog(f))
}

func TestARestoredNodeRunsItsMigrationsAgain(t *testing.T) {
	f := fleetAtV1(t, chargeTree, "w1")
	restore := imageOf(t, f)
	f.Ctl("run", "update").Exits(0)
	first := runLog(f)
	awaitKept(t, f)

	// A node that has only lost its record has lost no hook.
	f.Minions["w1"].Stop()
	f.WriteFile("nodes/w1/data/hooks", "damaged")
	f.Minions["w1"].Start()
	f.Ctl("run", "update").Exits(0)
	require.Equal(t, first, runLog(f))
	awaitKept(t, f)
	f.Minions["w1"].Stop()
	f.Minions["w1"].Start()

	restore()
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, first, runLog(f))

	f.Ctl("exec", "w1", "grains.setval", "release", "v1").Exits(0)
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "w1 has gone back to v1 since v1-v2 ran on it")
	f.Ctl("run", "update", "--trust-ledger").Exits(0)
	assert.Equal(t, append(first, "w1 highstate v2"), runLog(f))
}

func TestResumeDoesNotMarkANodeThatWasRestoredMeanwhile(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	restore := imageOf(t, f)
	f.WriteFile("fail-w1", "")
	id := f.JSON("run", "update").Exits(1).Run().Run
	require.NoError(t, os.Remove(f.Path("fail-w1")))
	restore()
	assert.Contains(t, f.Ctl("runs", "resume", id, "--watch").Exits(1).Stdout, "it has gone back to before the migration v1-v2")
	assert.Equal(t, "v1", releaseGrains(f)["w1"])
	f.Ctl("run", "update").Exits(0)
	assert.Contains(t, runLog(f), "w1 migration v1")
}

const slowCommand = `"cd '@DIR@'; echo slow >> log; while [ -e hold ]; do sleep 0.02; done; [ ! -e fail ]"`

// hurriedTree ends in the middle of the name of a hook, for which the plan hurried waits only briefly.
const hurriedTree = `
-- states/orch/hurried.sls --
select:
  orch.select: [tgt: w1, due: migrations]
init:
  orch.migrations: [timeout: 4]
-- states/migrations/slow/migration.yaml --
tgt: w1
-- states/migrations/slow/`

func TestAHookThatSucceedsLateRunsOnce(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]string{
		"states": "init.sls --\nslow:\n  cmd.run: [name: " + slowCommand + "]",
		"plan":   "orch/init.sls --\nslow:\n  salt.function: [name: cmd.run, tgt: w1, timeout: 4, arg: [" + slowCommand + "]]",
	} {
		t.Run(name, func(t *testing.T) {
			f := fleetAtV1(t, hurriedTree+hook, "w1")
			f.WriteFile("fail", "")
			f.Ctl("run", "hurried").Exits(1)
			require.NoError(t, os.Remove(f.Path("fail")))

			f.WriteFile("hold", "")
			id := f.JSON("run", "hurried").Exits(1).Run().Run
			require.Equal(t, []string{"slow", "slow"}, runLog(f), "one that failed runs again")
			f.Ctl("runs", "resume", id, "--watch").Exits(1)
			require.NoError(t, os.Remove(f.Path("hold")))
			harness.Await(t, "the resume to succeed", func() bool { return f.Ctl("runs", "resume", id, "--watch").Status == 0 })
			f.Ctl("run", "migrate").Exits(0)
			assert.Equal(t, []string{"slow", "slow"}, runLog(f))
		})
	}
}

// checkHooksOfAnOlderMinion has the program of a minion that keeps no record of its hooks.
func checkHooksOfAnOlderMinion(t *testing.T, program string) {
	t.Parallel()
	f := harness.New(t, updateTree+hurriedTree+"init.sls --\nslow:\n  cmd.run: [name: "+slowCommand+"]")
	f.WriteFile("nodes/w1/conf/grains", "release: v1\n")
	f.Minion("w1", "--token", f.Token("--role", "pool")).Program = program
	f.Minions["w1"].Start()
	restore := imageOf(t, f)
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)

	f.WriteFile("hold", "")
	id := f.JSON("run", "hurried").Exits(1).Run().Run
	assert.Contains(t, f.JSON("run", "migrate").Exits(1).Run().Reason, "its earlier job may still be running")
	require.NoError(t, os.Remove(f.Path("hold")))
	harness.Await(t, "the resume to succeed", func() bool { return f.Ctl("runs", "resume", id, "--watch").Status == 0 })
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, []string{"slow", "w1 migration v1", "w1 highstate v2"}, runLog(f))

	restore()
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "w1 has gone back to v1")
	replaceMaster(t, f)
	f.AwaitConnected(true, "w1")
	assert.Contains(t, f.Ctl("run", "migrate").Exits(2).Stderr, "slow may have run on w1")
	assert.Empty(t, runLog(f))
}

func TestNothingIsDeletedUnasked(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/orch/later.sls --
mark:
  salt.function: [name: grains.setval, tgt: w2, arg: [doomed, true]]
each:
  orch.rolling: [tgt: 'G@doomed:true', sls: orch.forget]
-- states/orch/forget.sls --
forget:
  orch.delete_key: []
`, "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1", "w2", "w3")
	for _, flags := range [][]string{nil, {"--detach"}, {"-o", "json"}} {
		refused := f.Ctl(append([]string{"run", "remove", "--pillar", "remove:nodes=w1"}, flags...)...).Exits(2)
		assert.Contains(t, refused.Stderr, "the run would delete the key of w1")
	}
	web := f.Web()
	assert.Contains(t, web.Post("/api/v1/runs", `{"plan": "remove", "pillar": {"remove": {"nodes": "w1"}}}`).Is(400).Body, "confirm: true")
	late := f.JSON("run", "later").Exits(1).Run()
	assert.Contains(t, late.Reason, "nobody has agreed to delete the key of w2")
	assert.Contains(t, f.Ctl("runs", "resume", late.Run).Exits(2).Stderr, "resume with --yes")
	require.Len(t, f.Nodes(), 3)

	f.Ctl("runs", "resume", late.Run, "--yes", "--watch").Exits(0)
	f.Ctl("run", "remove", "--pillar", "remove:nodes=w1", "--yes").Exits(0)
	id := web.Post("/api/v1/runs", `{"plan": "remove", "pillar": {"remove": {"nodes": "w3"}}, "confirm": true}`).Is(202).Text("run")
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Empty(t, f.Nodes())
}

func TestAnApprovalPassesOnlyItsOwnGate(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/orch/gates.sls --
each:
  orch.rolling: [tgt: pool, sls: orch.gate]
-- states/orch/gate.sls --
sure: orch.approve
`, "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1", "w2", "w3")
	web, id := f.Web(), detachRun(f, "gates")
	path := "/api/v1/runs/" + id
	gate := func() string {
		awaitApproval(t, web, id)
		return web.Get(path).Is(200).Text("gate")
	}
	first := gate()
	f.Ctl("runs", "approve", id).Exits(0)

	second := gate()
	web.Post(path+"/approve", "").Is(409)
	web.Post(path+"/approve", `{"gate": "`+first+`"}`).Is(409)
	assert.Contains(t, f.Ctl("runs", "approve", id).Exits(2).Stderr, "It is now at w2: sure")
	require.Equal(t, second, gate())
	web.Post(path+"/approve", `{"gate": "`+second+`"}`).Is(200)

	gate()
	f.Ctl("runs", "approve", id, "--gate", second).Exits(2)
	f.Ctl(strings.Fields(web.Get(path).Text("next"))[1:]...).Exits(0)
	f.Ctl("runs", "watch", id).Exits(0)
}
