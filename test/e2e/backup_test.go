package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// replaceMaster stands for the loss of the master's machine, and a new one at its address.
func replaceMaster(t *testing.T, f *harness.Fleet) {
	f.Master.Kill()
	require.NoError(t, os.RemoveAll(f.Path("master")))
	f.MasterCommand("restore", "master", "backup.zip").Exits(0)
	f.StartMaster()
}

// passCheckpoint has the master write a checkpoint, which it does after 8 MiB.
func passCheckpoint(f *harness.Fleet, node string) {
	for range 3 {
		f.JSON("exec", node, "cmd.run", "head -c 3000000 /dev/zero | tr '\\0' x").Exits(0)
	}
}

func TestARestoredMasterKnowsItsNodesAndPausesItsRuns(t *testing.T) {
	f := fleetAtV1(t, "", "m1", "w1", "w2")
	job := f.JSON("exec", "m1", "cmd.run", "echo kept").Exits(0).Job().Job
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")
	kept := func() string {
		return f.JSON("jobs", "show", job).Exits(0).Stdout + f.JSON("keys", "list").Stdout + f.JSON("migrations", "list").Stdout
	}
	before := kept()
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	info, err := os.Stat(f.Path("backup.zip"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())

	replaceMaster(t, f)
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	f.AwaitConnected(true, "m1", "w1", "w2")
	assert.Equal(t, before, kept())
	// The pause outlives a checkpoint and a restart.
	passCheckpoint(f, "m1")
	f.Master.Kill()
	f.StartMaster()
	run := f.JSON("runs", "show", id).Run()
	assert.Equal(t, []string{"paused", "orchctl runs resume " + id}, []string{run.Status, run.Next})
	assert.Contains(t, f.Ctl("runs", "list").Stdout, "paused")
	f.AwaitConnected(true, "m1", "w1", "w2")
	assert.Equal(t, "v1", releaseGrains(f)["w1"])

	f.Ctl("runs", "resume", id, "--watch").Exits(0)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(f))
}

func TestAnOldBackupRepeatsNothingByItself(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2", "x1", "x2")
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update", "--limit", "w*", "--pillar", "update:restart=system")
	batch := f.StartCtl("-o", "json", "exec", "x*", "--batch", "1", "cmd.run", "cd '"+f.Dir+"'; echo batch >> log; while [ -e hold-w1 ]; do sleep 0.02; done")
	awaitRunLog(t, f, "w1 highstate v2")
	awaitRunLog(t, f, "batch")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	f.Ctl("runs", "watch", id).Exits(0)
	job := batch.Wait().Exits(0).Job().Job
	done := f.Read("log") + f.Read("reboots")

	replaceMaster(t, f)
	f.AwaitConnected(true, "w1", "w2", "x1", "x2")
	assert.Equal(t, "paused", f.JSON("runs", "show", id).Run().Status)
	assert.Equal(t, "timeout", f.JSON("jobs", "show", job).Job().Nodes["x2"].Status)
	f.Ctl("runs", "abort", id).Exits(0)
	assert.Equal(t, "aborted", f.JSON("runs", "watch", id).Exits(1).Run().Status)
	f.Ctl("run", "update", "--limit", "w*").Exits(0)
	assert.Equal(t, done, f.Read("log")+f.Read("reboots"))
}

func TestABackupIsOfferedOnlyInsideTheDataFolder(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "")
	// Its real path is too long for a socket's address.
	long := f.Path(strings.Repeat("d", 120))
	require.NoError(t, os.Mkdir(long, 0o700))
	f.StartMaster()
	f.Master.Kill()
	require.NoError(t, os.Rename(f.Path("master"), long+"/master"))
	harness.Start(t, "orch-master", "--data-dir", long+"/master", "--listen", f.Address).AwaitOutput("master is ready")
	harness.Start(t, "orch-master", "backup", "--data-dir", long+"/master", f.Path("backup.zip")).Wait().Exits(0)

	require.NoError(t, os.Remove(long+"/master/backup.sock"))
	refused := harness.Start(t, "orch-master", "backup", "--data-dir", long+"/master", f.Path("backup.zip")).Wait().Exits(1)
	assert.Contains(t, refused.Stderr, "no master is running")
}

func TestBackupAndRestoreRefuseWhatWouldLoseData(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	whole := f.Read("backup.zip")
	assert.Contains(t, f.MasterCommand("restore", "master", "backup.zip").Exits(1).Stderr, "in use")
	assert.Contains(t, f.MasterCommand("backup", "master", "missing/backup.zip").Exits(1).Stderr, "no such file")
	f.Master.Stop()
	assert.Contains(t, f.MasterCommand("restore", "master", "backup.zip").Exits(1).Stderr, "not empty")
	assert.Contains(t, f.MasterCommand("backup", "master", "backup.zip").Exits(1).Stderr, "no master is running")
	assert.True(t, whole == f.Read("backup.zip"))

	damaged := []byte(whole)
	damaged[100] ^= 1
	for want, content := range map[string]string{
		"not a whole backup": whole[:len(whole)/2],
		"damaged":            string(damaged),
		"newer orch":         strings.Replace(whole, "orch backup, format 1", "orch backup, format 2", 1),
		"no backup does":     strings.ReplaceAll(whole, "seal.key", "../s.key"),
	} {
		f.WriteFile("bad.zip", content)
		assert.Contains(t, f.MasterCommand("restore", "new", "bad.zip").Exits(1).Stderr, want)
		assert.NoDirExists(t, f.Path("new"))
	}
}
