//go:build chaos

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// clusterAtV1 enrols nodes with a single master, which Grow then replaces.
func clusterAtV1(t *testing.T, size int, ids ...string) *harness.Cluster {
	t.Parallel()
	f := harness.New(t, updateTree)
	c := f.PlanCluster(size)
	for _, id := range ids {
		f.WriteFile("nodes/"+id+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\n")
	}
	f.Join("pool", ids...)
	return c
}

func TestClusterCarriesARunOnFromItsSnapshot(t *testing.T) {
	c := clusterAtV1(t, 3, "w1", "w2")
	f := c.Fleet
	earlier := f.JSON("exec", "*", "cmd.run", "echo single").Exits(0).Job()
	// The log then no longer starts at 1, since it has outgrown what is kept for events.
	for range 5 {
		passCheckpoint(f, "w1")
	}
	c.Grow()
	f.AwaitConnected(true, "w1", "w2")
	// The file is in several parts, and no master but the active one ever sees it on disk.
	large := strings.Repeat("0123456789abcdef", 80_000)
	f.WriteFile("states/large", large)
	f.WriteFile("states/app.sls", f.Read("states/app.sls")+f.Path("{{ grains.id }}.copy")+":\n  file.managed: [source: salt://large]\n")
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")
	require.NoError(t, os.RemoveAll(f.Path("states")))

	first := c.Active()
	first.Kill()
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(f))
	assert.True(t, large == f.Read("w2.copy"))
	assert.Equal(t, earlier, f.JSON("jobs", "show", earlier.Job).Job())

	// A machine that is lost is replaced from any backup. Its own is whole even before it has caught up.
	first.Wipe()
	f.MasterCommand("restore", first.Name, "backup.zip").Exits(0)
	first.Start()
	f.MasterCommand("backup", first.Name, "backup.zip").Exits(0)
	harness.Await(t, "its admin.yaml", func() bool { return f.Read(first.Name+"/admin.yaml") != "" })
	harness.Await(t, "it to catch up", func() bool { return strings.Count(c.Ctl("masters").Stdout, "standby") == 2 })
	first.Others()[0].Kill()
	assert.Equal(t, "succeeded", f.JSON("runs", "show", id).Run().Status)

	// And a cluster becomes a single master again by that backup.
	for _, m := range c.Members {
		m.Kill()
	}
	f.Address = strings.Split(f.Address, ":")[0] + ":0"
	replaceMaster(t, f)
	assert.Equal(t, "succeeded", f.JSON("runs", "show", id).Run().Status)
}

func TestClusterEnforcesWhatWasRevokedWhileAMasterWasPaused(t *testing.T) {
	c := clusterAtV1(t, 3, "w1", "w2")
	f := c.Fleet
	c.Grow()
	first := c.Active()
	first.Freeze()
	c.Active(first)
	f.Ctl("keys", "delete", "w2").Exits(0)
	first.Signal(syscall.SIGCONT)
	first.AwaitOutput("standing by again")

	// With one of the others behind and the last gone, only the first can be elected.
	others := first.Others()
	others[0].Kill()
	c.Active(others[0])
	others[1].Kill()
	others[0].Start()
	c.Active(others[1])
	f.AwaitConnected(true, "w1")
	f.Minions["w2"].AwaitOutput("orchctl keys accept w2")
	assert.Equal(t, map[string]string{"w1": "ok"}, f.JSON("exec", "*", "test.ping").Exits(0).Job().Nodes.Statuses())
}

func TestClusterOfFiveOutlivesTheLossOfTwo(t *testing.T) {
	c := clusterAtV1(t, 5, "w1", "w2")
	c.Grow()
	c.AwaitConnected(true, "w1", "w2")
	c.WriteFile("hold-w1", "")
	id := detachRun(c.Fleet, "update")
	awaitRunLog(t, c.Fleet, "w1 highstate v2")
	first := c.Active()
	first.Kill()
	c.Active(first).Freeze()
	require.NoError(t, os.Remove(c.Path("hold-w1")))
	c.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(c.Fleet))
}

func TestClusterSaysWhoseTreeDiffers(t *testing.T) {
	c := clusterAtV1(t, 3, "w1")
	c.Grow()
	odd := c.Active().Others()[0]
	odd.Stop().Exits(0)
	c.WriteFile("more/extra.sls", "")
	odd.Args = []string{"--states", c.Path("more")}
	odd.Start()
	harness.Await(t, "the warning", func() bool {
		return strings.Contains(odd.Stderr()+odd.Others()[0].Stderr()+odd.Others()[1].Stderr(), "differ from the active one's")
	})
	harness.Await(t, "the list to show it", func() bool {
		trees := map[string]string{}
		for _, info := range c.Masters() {
			trees[info.Name] = info.Tree
		}
		// Either may be the active one.
		pair := trees[odd.Name] + " " + trees[odd.Others()[0].Name]
		return pair == "differs same" || pair == "same differs"
	})
	require.NoError(t, os.Remove(c.Path("more/extra.sls")))
	harness.Await(t, "the trees to match", func() bool { return strings.Count(c.Ctl("masters").Stdout, "same") == 3 })
}
