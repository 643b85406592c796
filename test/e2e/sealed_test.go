package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestASealedReturnIsHandedOnWholeAndShowsNowhere(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  db: [vault]
-- pillar/vault.sls --
password: !secret correct-horse
-- source --
db://battery-staple:correct-horse@d1
-- states/use.sls --
'@DIR@/url':
  file.managed: [contents: {{ pillar.url | json }}]
-- states/orch/hand.sls --
read:
  salt.function:
    - name: cmd.run
    - tgt: d1
    - arg: ["cd '@DIR@'; echo x >> started; while [ ! -e open ]; do sleep 0.02; done; cat source"]
    - secret_pillar: url
use:
  salt.state: [tgt: w1, sls: use]
`)
	f.Join("db", "d1")
	f.Join("pool", "w1")
	d1, id := f.Minions["d1"], detachRun(f, "hand")

	// With the master away, the return has to wait in the minion's journal.
	awaitLines(t, f, "started", 1)
	f.Master.Kill()
	f.WriteFile("open", "")
	d1.AwaitOutput("job done")
	d1.Kill()
	shown := f.Master.Stderr() + d1.Stderr() + f.Read("nodes/d1/data/journal")
	f.StartMaster()
	d1.Start()
	shown += f.Ctl("runs", "watch", id).Exits(0).Stdout
	require.Equal(t, f.Read("source"), f.Read("url"))
	assert.Equal(t, "x\n", f.Read("started"))

	run := f.JSON("runs", "show", id)
	for _, step := range run.Run().Steps {
		for _, node := range step.Nodes {
			shown += f.JSON("jobs", "show", node.Job).Exits(0).Stdout
		}
	}
	shown += run.Stdout + f.JSON("events", "--since", "1h", "--no-follow").Exits(0).Stdout + f.JSON("audit").Exits(0).Stdout
	shown += f.Master.Stderr() + d1.Stderr() + f.Minions["w1"].Stderr()
	assert.Contains(t, shown, "its return is secret")
	assert.NotContains(t, shown, "correct-horse")
	assert.NotContains(t, shown, "battery-staple")
	for _, dir := range []string{"master", "nodes"} {
		require.NoError(t, filepath.WalkDir(f.Path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				data, _ := os.ReadFile(path) // a file may go while its daemon runs
				assert.False(t, strings.Contains(string(data), "battery-staple"), path)
			}
			return err
		}))
	}
}
