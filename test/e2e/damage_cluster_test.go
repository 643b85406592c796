//go:build chaos

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// clusterWithWrites returns three masters that have all caught up with acknowledgeWrites.
func clusterWithWrites(t *testing.T) (*harness.Cluster, operator) {
	t.Parallel()
	c := harness.New(t, "").PlanCluster(3)
	for _, m := range c.Members {
		m.Args = []string{"--http-listen", "127.0.0.1:0"}
	}
	c.Grow()
	eve := acknowledgeWrites(t, c.Fleet)
	awaitWhole(t, c)
	return c, eve
}

func awaitWhole(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Await(t, "two standbys", func() bool { return strings.Count(c.Ctl("masters").Stdout, "standby") == 2 })
}

// checkWhatItHolds restores the master's own copy of the log as a single master.
func checkWhatItHolds(t *testing.T, c *harness.Cluster, m *harness.Member) {
	t.Helper()
	for _, other := range c.Members {
		if other.Running() {
			other.Stop().Exits(0)
		}
	}
	for _, aside := range c.Files(m.Name + "/log.damaged-*/jetstream/store/streams/LOG/msgs/*.blk") {
		require.NoError(t, os.Remove(c.Path(aside)))
	}
	assert.Contains(t, c.MasterCommand("salvage", m.Name, "saved.zip").Exits(0).Stdout, "Nothing is lost")
	single := harness.Prepare(t, "")
	single.WriteFile("saved.zip", c.Read("saved.zip"))
	single.MasterCommand("restore", "master", "saved.zip").Exits(0)
	single.StartMaster()
	var tokens []any
	single.JSON("token", "list").Exits(0).Decode(&tokens)
	assert.Len(t, tokens, acknowledgedTokens)
}

func TestClusterRebuildsADamagedStandbyOnlyOnceThatIsSafe(t *testing.T) {
	c, eve := clusterWithWrites(t)
	token := c.HTTPToken("master/admin.yaml")
	active := c.Active()
	damaged, other := active.Others()[0], active.Others()[1]
	damaged.Stop().Exits(0)
	require.NoError(t, c.Damage(c.Files(damaged.Name + harness.RaftFolders + "/snapshots/*")[0], harness.Flip, 0.5))
	evidence := c.Contents(damaged.Name + "/log")

	// With one other master there is no majority, since this one may not vote.
	active.Kill()
	damaged.Start()
	damaged.AwaitOutput("cannot be rebuilt yet")
	web := harness.NewWeb(t, damaged.URL(), c.Path(damaged.Name+"/http/cert.pem")).As(token)
	assert.Contains(t, web.Get("/metrics").Body, "\norch_master_damaged 1\n")
	assert.NotContains(t, damaged.Stderr(), "master is ready")
	assert.True(t, assert.ObjectsAreEqual(evidence, c.Contents(damaged.Name+"/log")))

	// Nor is it rebuilt over and over.
	for _, name := range []string{"1", "2", "3"} {
		c.WriteFile(damaged.Name+"/log.damaged-"+name+"/earlier", "")
	}
	active.Start()
	harness.Await(t, "it to be listed", func() bool {
		return slices.ContainsFunc(c.Masters(), func(m harness.MasterInfo) bool { return m.Name == damaged.Name && m.Status == "damaged" })
	})
	assert.Regexp(t, damaged.Name+" .* damaged", c.Ctl("masters").Exits(0).Stdout)
	require.NoError(t, os.RemoveAll(c.Path(damaged.Name+"/log.damaged-1")))

	damaged.AwaitOutput("has been rebuilt")
	assert.Contains(t, web.Get("/metrics").Body, "\norch_master_damaged 0\n")
	assert.Contains(t, web.Get("/metrics").Body, "\norch_master_damaged_copies 3\n")
	aside, _, _ := strings.Cut(c.Files(damaged.Name + "/log.damaged-*/jetstream/system/_js_/_meta_/meta.inf")[0], "/jetstream")
	assert.True(t, assert.ObjectsAreEqual(evidence, c.Contents(aside)))
	other.Kill()
	c.Active(other)
	checkNothingIsForgotten(t, c.Fleet, eve)
	checkWhatItHolds(t, c, damaged)
}

func TestClusterFindsDamageToEachKindOfFile(t *testing.T) {
	c, eve := clusterWithWrites(t)
	m := c.Active().Others()[0]
	for round, damage := range []struct {
		pattern string
		harm    harness.Harm
		killed  bool
	}{
		{harness.LogBlocks, harness.Flip, false},
		{harness.LogBlocks, harness.Lose, false},
		{harness.LogStreamFolder + "/meta.inf", harness.Lose, true},
		{harness.RaftFolders + "/msgs/*.blk", harness.Truncate, true},
		{harness.RaftFolders + "/snapshots/*", harness.Lose, false},
		{harness.RaftFolders + "/tav.idx", harness.Flip, true},
		{harness.RaftFolders + "/peers.idx", harness.Flip, true},
	} {
		// So that Raft has entries after its snapshot, and the mark knows of them.
		for write := range 4 {
			before := c.Read(m.Name + "/log.mark")
			addOperator(t, c.Fleet, fmt.Sprintf("op%d-%d", round, write), "--read-only")
			harness.Await(t, "the mark to move", func() bool { return c.Read(m.Name+"/log.mark") != before })
			awaitWhole(t, c)
		}
		if damage.killed {
			m.Kill()
		} else {
			m.Stop().Exits(0)
		}
		files := c.Files(m.Name + damage.pattern)
		require.NotEmpty(t, files, damage.pattern)
		for _, name := range files {
			require.NoError(t, c.Damage(name, damage.harm, 0.5))
		}
		t.Log(damage.harm.Name, damage.pattern)
		m.Start()
		require.Contains(t, m.Stderr(), "takes no part")
		m.AwaitOutput("has been rebuilt")
		c.DeleteDamagedCopies()
	}
	checkNothingIsForgotten(t, c.Fleet, eve)
	for _, other := range m.Others() {
		assert.NotContains(t, other.Stderr(), "is damaged")
	}
	checkWhatItHolds(t, c, m)
}

func TestClusterRebuildsTwoDamagedLogsFromTheThird(t *testing.T) {
	c, eve := clusterWithWrites(t)
	damaged := c.Active().Others()
	for _, m := range damaged {
		m.Stop().Exits(0)
		require.NoError(t, c.Damage(c.Files(m.Name + harness.LogBlocks)[0], harness.Flip, 0.5))
	}
	for _, m := range damaged {
		m.Start()
	}
	for _, m := range damaged {
		m.AwaitOutput("has been rebuilt")
	}
	checkNothingIsForgotten(t, c.Fleet, eve)
	checkWhatItHolds(t, c, damaged[0])
}

func TestClusterWhoseLogsAreAllDamagedServesNothingAndIsSalvaged(t *testing.T) {
	c, _ := clusterWithWrites(t)
	for _, m := range c.Members {
		m.Stop().Exits(0)
		require.NoError(t, c.Damage(c.Files(m.Name + harness.LogBlocks)[0], harness.Flip, 0.5))
	}
	for _, m := range c.Members {
		m.Start()
	}
	for _, m := range c.Members {
		m.AwaitOutput("orch-master salvage")
		assert.NotContains(t, m.Stderr(), "master is ready")
		assert.NotContains(t, m.Stderr(), "set aside")
	}
	checkWhatItHolds(t, c, c.Members[0])
}

func TestClusterDoesNotSpreadDamageToAMasterThatCatchesUp(t *testing.T) {
	c, eve := clusterWithWrites(t)
	// Raft's entries are then gone, and a new master is caught up from the stream's own files.
	for _, m := range c.Members {
		m.Stop().Exits(0)
	}
	for _, m := range c.Members {
		m.Start()
	}
	awaitWhole(t, c)
	active := c.Active()
	replaced := active.Others()[0]
	replaced.Kill()
	replaced.Wipe()
	require.NoError(t, c.Damage(c.Files(active.Name + harness.LogBlocks)[0], harness.Flip, 0.5))
	c.MasterCommand("restore", replaced.Name, "backup.zip").Exits(0)
	replaced.Start()
	active.AwaitOutput("has been rebuilt")
	awaitWhole(t, c)
	checkNothingIsForgotten(t, c.Fleet, eve)
	checkWhatItHolds(t, c, replaced)
}

func TestClusterNeverElectsADamagedStandby(t *testing.T) {
	c, eve := clusterWithWrites(t)
	active := c.Active()
	damaged, behind := active.Others()[0], active.Others()[1]
	// Raft then has a snapshot, and would not write the stream again.
	damaged.Stop().Exits(0)
	damaged.Start()
	awaitWhole(t, c)
	behind.Stop().Exits(0)
	c.Active(behind)
	addOperator(t, c.Fleet, "ann", "--read-only")
	damaged.Kill()
	active.Stop().Exits(0)
	require.NoError(t, c.Damage(c.Files(damaged.Name + harness.LogBlocks)[0], harness.Flip, 0.5))

	// Of these two only the damaged one has the last write, so only it could win.
	damaged.Start()
	behind.Start()
	require.Contains(t, damaged.Stderr(), "takes no part")
	assert.Empty(t, c.Masters())
	assert.NotContains(t, damaged.Stderr()+behind.Stderr(), "master is ready")

	active.Start()
	damaged.AwaitOutput("has been rebuilt")
	checkNothingIsForgotten(t, c.Fleet, eve)
	assert.Contains(t, c.Ctl("operators", "list").Exits(0).Stdout, "ann")
	// If it asked for the missing writes before the new leader listened, it asks again only after five seconds.
	awaitWhole(t, c)
	assert.Empty(t, harness.Alarms(active.Logs()+behind.Logs()))
	checkWhatItHolds(t, c, behind)
}
