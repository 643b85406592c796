//go:build chaos

package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestStressAnIdleMinionKeepsItsConnectionAndAFrozenOneLosesIt(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "idle", "frozen")
	f.Minions["frozen"].Freeze()
	began := time.Now()
	f.AwaitConnected(false, "frozen")
	t.Log("noticed after", time.Since(began))
	f.Minions["frozen"].Signal(syscall.SIGCONT)
	f.AwaitConnected(true, "frozen")
	assert.Equal(t, 3, strings.Count(f.JSON("events", "--no-follow", "salt/presence/change").Exits(0).Stdout, "frozen"))
	assert.Equal(t, 1, strings.Count(f.JSON("events", "--no-follow", "salt/presence/change").Exits(0).Stdout, "idle"))
}

func TestStressAnIdleMinionLeavesAMasterThatHangs(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	f.Master.Freeze()
	began := time.Now()
	f.Minions["w1"].AwaitOutput("the connection ended")
	t.Log("noticed after", time.Since(began))
	f.Master.Signal(syscall.SIGCONT)
	f.AwaitConnected(true, "w1")
}
