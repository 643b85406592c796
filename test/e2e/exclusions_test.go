package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

const workerTree = `
-- pillar/top.sls --
base: {}
-- states/nothing.sls --
nothing: test.nop
-- states/worker.sls --
'@DIR@/got-{{ grains.id }}':
  file.managed:
    - contents: worker
-- pillar/private.sls --
key: for-workers
`

func TestAnUnknownNameUnderNotWidensNothing(t *testing.T) {
	t.Parallel()
	f := harness.New(t, workerTree, "--node-groups", "spared=L@dl")
	f.Join("pool,db", "d1")
	f.Join("pool", "w1", "gone1")
	f.Minions["gone1"].Kill()
	f.Ctl("keys", "delete", "gone1").Exits(0)
	top := func(tree, target, name string) {
		f.WriteFile(tree+"/top.sls", "base:\n  '*': []\n  '"+target+"': ["+name+"]\n")
	}
	for _, typo := range []string{"pool and not dbb", "not (master or dbb)", "not L@dl", "not N@spared", "not N@spard"} {
		f.Ctl("exec", typo, "test.ping").Exits(2)
		top("states", typo, "worker")
		assert.Contains(t, f.Ctl("apply", "d1").Exits(1).Stdout, "top.sls:3", typo)
		f.Ctl("exec", "d1", "match.compound", typo).Exits(1)
		f.Ctl("exec", "d1", "mine.get", typo, "x", "tgt_type=compound").Exits(1)
		top("pillar", typo, "private")
		assert.NotContains(t, f.Ctl("exec", "d1", "pillar.items").Stdout, "for-workers", typo)
		assert.Contains(t, f.Ctl("apply", "d1", "nothing").Exits(1).Stdout, "top.sls:3", typo)
		f.WriteFile("pillar/top.sls", "base: {}\n")
	}
	sound := "pool not db not L@gone1 not gone1 not G@roles:later or later"
	top("states", sound, "worker")
	top("pillar", sound, "private")
	f.Ctl("apply", "w1").Exits(0)
	assert.Contains(t, f.Ctl("exec", "w1", "pillar.items").Exits(0).Stdout, "for-workers")
	assert.FileExists(t, f.Path("got-w1"))
	assert.NoFileExists(t, f.Path("got-d1"))
}

func TestWithNoMasterOnlyTheTopFilesOwnNamesMayBeUnderNot(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, workerTree)
	apply := func(top string) harness.Result {
		f.WriteFile("states/top.sls", "base:\n  db: [nothing]\n  "+top+": [worker]\n")
		return harness.Start(t, "orch-minion", "call", "--local", "--id", "w1", "--file-root", f.Path("states"), "--pillar-root", f.Path("pillar"), "state.apply").Wait()
	}
	assert.Contains(t, apply("not dbb").Exits(1).Stdout, `"dbb"`)
	assert.NoFileExists(t, f.Path("got-w1"))
	apply("not db").Exits(0)
	assert.FileExists(t, f.Path("got-w1"))
}

func TestAJobNamesWhatItsTargetCannotReach(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2")
	job := f.JSON("exec", "L@w1,w2,w-mistyped", "test.ping", "--batch", "1").Exits(1).Job()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "ok", "w-mistyped": "unreachable"}, job.Nodes.Statuses())
	assert.Contains(t, f.Ctl("nodes", "L@w1,w-mistyped").Exits(0).Stderr, "w-mistyped")
	f.Ctl("exec", "L@w1,w*", "test.ping").Exits(2)

	f.Minion("new1").Launch()
	f.Minions["new1"].AwaitOutput("orchctl keys accept")
	f.Minions["new1"].Kill()
	f.Ctl("keys", "accept", "new1").Exits(0)
	job = f.JSON("exec", "not G@site:oslo", "test.ping").Exits(1).Job()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "ok", "new1": "unreachable"}, job.Nodes.Statuses())
	assert.Contains(t, job.Nodes["new1"].Comment, "never reported its grains")
}
