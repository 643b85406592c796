package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMasterThatCannotWriteStopsAndLosesNothing(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	earlier := f.JSON("exec", "*", "cmd.run", "echo kept").Exits(0)
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")

	f.Master.FillDisk(true)
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	assert.Contains(t, f.Master.Wait().Exits(1).Stderr, "file too large")

	f.StartMaster()
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(f))
	assert.Equal(t, earlier.Job(), f.JSON("jobs", "show", earlier.Job().Job).Job())
}

func TestAMinionThatCannotWriteFailsTheJobWithoutRunningIt(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	w1 := f.Minions["w1"]
	w1.FillDisk(true)
	refused := f.JSON("exec", "w1", "cmd.run", "mkdir '"+f.Path("ran")+"'").Exits(1).Job().Nodes["w1"]
	assert.Equal(t, "failed", refused.Status)
	assert.Contains(t, refused.Return, "cannot write its journal")
	assert.NoDirExists(t, f.Path("ran"))
	f.Ctl("exec", "w1", "test.ping").Exits(0)
	id := f.JSON("run", "update").Exits(1).Run().Run

	w1.FillDisk(false)
	f.Ctl("runs", "resume", id, "--watch").Exits(0)
	w1.Kill()
	w1.Start()
	assert.Equal(t, "v2", releaseGrains(f)["w1"])
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2"}, runLog(f))
}
