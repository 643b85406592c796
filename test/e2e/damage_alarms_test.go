//go:build chaos

package e2e

import (
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// startWriting has a node return megabytes in three jobs, so that the log gets new blocks and checkpoints.
func startWriting(f *harness.Fleet) (jobs []*harness.Process) {
	for range 3 {
		jobs = append(jobs, f.StartCtl("exec", "w1", "cmd.run", "head -c 2000000 /dev/zero | tr '\\0' x"))
	}
	return jobs
}

// awaitGrowth returns at a seeded moment soon after a master's log has moved on.
func awaitGrowth(t *testing.T, f *harness.Fleet, dataDir string, random *rand.Rand) {
	t.Helper()
	for range 1 + random.IntN(3) {
		before := f.Read(dataDir + "/log.mark")
		deadline := time.Now().Add(time.Second)
		harness.Await(t, "a write", func() bool { return f.Read(dataDir+"/log.mark") != before || time.Now().After(deadline) })
	}
	time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
}

func TestStressASingleMasterThatIsKilledAsItWritesIsNotDamaged(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	eve := acknowledgeWrites(t, f)
	random := rand.New(rand.NewPCG(1, 1))
	for range 12 {
		jobs := startWriting(f)
		awaitGrowth(t, f, "master", random)
		f.Master.Kill()
		f.StartMaster()
		for _, job := range jobs {
			job.Wait()
		}
		f.AwaitConnected(true, "w1")
	}
	checkNothingIsForgotten(t, f, eve)
}

func TestClusterThatIsKilledAsItWritesIsNotDamaged(t *testing.T) {
	c := clusterAtV1(t, 3, "w1")
	c.Spread(20 * time.Millisecond)
	c.Grow()
	eve := acknowledgeWrites(t, c.Fleet)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		awaitWhole(t, c)
		c.AwaitConnected(true, "w1")
		victim := c.Active()
		if round%3 > 0 {
			victim = victim.Others()[random.IntN(2)]
		}
		jobs := startWriting(c.Fleet)
		awaitGrowth(t, c.Fleet, victim.Name, random)
		victim.Kill()
		for _, job := range jobs {
			job.Wait()
		}
		// It is killed again while it catches up.
		victim.Start()
		awaitGrowth(t, c.Fleet, victim.Name, random)
		victim.Kill()
		victim.Start()
	}
	awaitWhole(t, c)
	checkNothingIsForgotten(t, c.Fleet, eve)
	for _, m := range c.Members {
		// A backup has the running master check its files.
		c.MasterCommand("backup", m.Name, "backup.zip").Exits(0)
		assert.Empty(t, harness.Alarms(m.Logs()), m.Name)
	}
}

func TestClusterOfTheReleaseIsUpgradedOneMasterAtATime(t *testing.T) {
	released := filepath.Join(releasedPrograms(t), "orch-master")
	t.Parallel()
	f := harness.Prepare(t, "")
	f.MasterProgram = released
	f.StartMaster()
	c := f.PlanCluster(3)
	for _, m := range c.Members {
		m.Program = released
	}
	c.Grow()
	f.MasterProgram = ""
	eve := acknowledgeWrites(t, f)
	f.Join("pool", "w1")
	// The log then no longer starts at 1.
	for range 5 {
		passCheckpoint(f, "w1")
	}
	for i, m := range c.Members {
		awaitWhole(t, c)
		if i == 0 {
			m.Kill()
		} else {
			m.Stop().Exits(0)
		}
		m.Program = ""
		m.Start()
		awaitWhole(t, c)
		f.AwaitConnected(true, "w1")
		f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
	}
	checkNothingIsForgotten(t, f, eve)
	for _, m := range c.Members {
		f.MasterCommand("backup", m.Name, "backup.zip").Exits(0)
		assert.Empty(t, harness.Alarms(m.Logs()), m.Name)
	}
}
