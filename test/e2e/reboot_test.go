package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestARebootCommandThatFailsFailsItsJobAndStep(t *testing.T) {
	const said = "the reboot command exited with status 1: Access denied"
	f := fleetAtV1(t, "-- states/down.sls --\nsystem.reboot: module.run\n", "w1")
	w1 := f.Minions["w1"]
	w1.Stop()
	w1.Args = append(w1.Args, "--reboot-command", "echo Access denied >&2; exit 1")
	w1.Start()
	assert.Equal(t, harness.Outcome{Status: "failed", Return: said}, f.JSON("exec", "w1", "system.reboot").Exits(1).Job().Nodes["w1"])
	assert.Contains(t, f.Ctl("apply", "w1", "down").Exits(1).Stdout, said)
	called := harness.Start(t, "orch-minion", "call", "--data-dir", f.Path("nodes/w1/data"), "system.reboot").Wait().Exits(1)
	assert.Contains(t, called.Stdout, said)

	run := f.JSON("run", "update", "--pillar", "update:restart=system").Exits(1).Run()
	assert.Contains(t, run.Reason, said)
	require.Empty(t, runLog(f))

	w1.Stop()
	w1.Args = nil
	w1.Start()
	f.Ctl("runs", "resume", run.Run, "--watch").Exits(0)
	assert.Equal(t, "w1\n", f.Read("reboots"))
}

func TestARebootThatTakesTheMinionAtOnceHasSucceeded(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	w1 := f.Minion("w1", "--token", f.Token(), "--reboot-command", "echo w1 >> '"+f.Path("reboots")+"'; kill -KILL $PPID")
	w1.Start()
	exec := f.StartCtl("exec", "w1", "system.reboot")
	w1.Wait()
	w1.Start()
	exec.Wait().Exits(0)
	assert.Equal(t, "w1\n", f.Read("reboots"))
}
