package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
	"orch/test/manual"
)

// The blocks of this page share one shell, which holds the daemons.
func TestManualTryingOrch(t *testing.T) {
	t.Parallel()
	dir, script, shown := t.TempDir(), "", ""
	for _, block := range manual.Read(t, "trying-orch.md") {
		if !block.Has("not-run") {
			script, shown = script+block.Text, shown+block.Shown
		}
	}
	script = strings.ReplaceAll(script, "127.0.0.1:4505", harness.LoopbackHost()+":24505")
	path := "PATH=" + filepath.Dir(harness.Program("orchctl")) + ":" + os.Getenv("PATH")

	result := harness.Start(t, "/usr/bin/env", "-C", dir, path, "bash", "-ec", script).Wait().Exits(0)

	require.NoError(t, manual.Samples{}.Find(shown, result.Stdout+result.Stderr), result.Stdout+result.Stderr)
	assert.FileExists(t, filepath.Join(dir, "web2.migrated"))
}

// The nodes are away, since shipped states must not run here. TestKubernetesManual of the lab runs these pages in full.
func TestManualKubernetesPillarsPassLintAndThePlan(t *testing.T) {
	t.Parallel()
	top, err := os.ReadFile("../../states/top.sls")
	require.NoError(t, err)
	f := harness.New(t, "-- states/top.sls --\n"+string(top))
	f.Join("master", "m1")
	f.Join("pool", "w1")
	for _, minion := range f.Minions {
		minion.Stop()
	}
	f.AwaitConnected(false, "m1", "w1")

	for _, page := range []string{"building-a-cluster.md", "updating-a-cluster.md"} {
		for _, block := range manual.Read(t, page) {
			if name, isFile := strings.CutPrefix(block.Path, "/srv/orch/"); isFile {
				f.WriteFile(name, block.Text)
			}
		}
		f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar"), "--strict").Exits(0)
		// A pillar that the plan refuses would exit 2.
		assert.Contains(t, f.JSON("run", "install", "--test").Exits(1).Run().Reason, "unreachable", page)
	}
}
