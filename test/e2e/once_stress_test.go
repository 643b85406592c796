//go:build chaos

package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestStressAHookThatSucceedsWhileItsLinkIsDarkRunsOnce(t *testing.T) {
	f := fleetAtV1(t, "-- states/migrations/v1-v2/init.sls --\nslow:\n  cmd.run: [name: "+slowCommand+"]", "w1")
	link, w1 := harness.NewProxy(t, f.Address), f.Minions["w1"]
	w1.Stop()
	w1.Address = link.Address
	w1.Start()

	f.WriteFile("hold", "")
	update := f.StartCtl("-o", "json", "run", "update")
	awaitRunLog(t, f, "slow")
	link.Cut(true)
	require.NoError(t, os.Remove(f.Path("hold")))
	id := update.WaitFor(3 * time.Minute).Exits(1).Run().Run
	job := latestJob(t, f)
	link.Cut(false)
	harness.Await(t, "the late result", func() bool { return f.JSON("jobs", "show", job).Job().Nodes["w1"].Late != nil })
	f.Ctl("runs", "resume", id, "--watch").Exits(0)
	assert.Equal(t, []string{"slow", "w1 highstate v2"}, runLog(f))
	assertNoClone(t, f)
}

func TestStressARebootHasSucceededThoughItsNodeStaysDown(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Minion("w1", "--token", f.Token(), "--reboot-command", "kill -KILL $PPID").Start()
	f.StartCtl("exec", "w1", "system.reboot").WaitFor(3 * time.Minute).Exits(0)
}
