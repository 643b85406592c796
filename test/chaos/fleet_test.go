//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const (
	// What takes longer than this is stuck.
	stuckAfter = 5 * time.Minute
	poll       = 50 * time.Millisecond
	// As in the master's systemd unit.
	restartDelay = 2 * time.Second
	// orchctl's exit status when no master has answered.
	unreached = 3
)

// Each side effect is a line in the release's file. The last node waits, so that no run is over before its fault.
const tree = `
-- pillar/top.sls --
base:
  '*': [release]
-- states/top.sls --
base:
  '*': [app]
-- states/app.sls --
app:
  cmd.run:
    - name: |
        echo {{ grains.id }} highstate >> '@DIR@/effects/{{ pillar.release }}'
        while [ -e '@DIR@/hold-{{ grains.id }}' ]; do sleep 0.1; done
`

const nextRelease = `
-- pillar/release.sls --
release: %[2]s
releases: {%[1]s: {}, %[2]s: {}}
-- states/migrations/%[1]s-%[2]s/init.sls --
note:
  cmd.run:
    - name: echo {{ grains.id }} init >> '@DIR@/effects/%[2]s'
-- effects/%[2]s --
-- reboots --
`

// fleet raises its release by one with each update.
type fleet struct {
	*harness.Cluster
	t    *testing.T
	ids  []string
	past []*update
	// down are the masters that a fault keeps from running, and mayExit those whose disks have failed them.
	down, mayExit map[*harness.Member]bool
	restarted     time.Time
	// harmed is the master whose log the last fault has damaged, if any. checked is how much of what each has logged is checked.
	harmed  *harness.Member
	checked map[*harness.Member]int
}

func newFleet(t *testing.T, distance time.Duration) *fleet {
	f := &fleet{
		t: t, Cluster: harness.New(t, tree).PlanCluster(3),
		down: map[*harness.Member]bool{}, mayExit: map[*harness.Member]bool{}, checked: map[*harness.Member]int{},
	}
	for i := range *minions {
		f.ids = append(f.ids, fmt.Sprintf("n%02d", i))
		f.WriteFile("nodes/"+f.ids[i]+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\n")
		if *disks {
			f.mountDisk(dataDir(f.ids[i]))
		}
	}
	for _, m := range f.Members {
		if *disks {
			f.mountDisk(m.Name)
		}
	}
	f.Spread(distance)
	f.Grow()
	f.Join("pool", f.ids...)
	return f
}

func (f *fleet) raiseRelease() string {
	from, to := fmt.Sprint("v", len(f.past)+1), fmt.Sprint("v", len(f.past)+2)
	require.NoError(f.t, os.RemoveAll(f.Path("states/migrations")))
	f.Write(fmt.Sprintf(nextRelease, from, to))
	return to
}

// supervise does what systemd would, but only a disk may make a master exit.
func (f *fleet) supervise() {
	for _, m := range f.Members {
		if !m.Running() && !f.down[m] && time.Since(f.restarted) > restartDelay {
			require.True(f.t, f.mayExit[m], "%s has exited", m.Name)
			require.Regexp(f.t, "no space left|file too large|out of .*(space|resources)", m.Wait().Exits(1).Stderr)
			m.Launch()
			f.restarted = time.Now()
		}
	}
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(stuckAfter); !done(); time.Sleep(poll) {
		if f.supervise(); time.Now().After(deadline) {
			require.FailNow(f.t, "stuck, waiting for "+what, "%s", f.Ctl("masters").Stdout+f.Ctl("runs", "list").Stdout+f.Ctl("jobs", "list").Stdout)
		}
	}
}

func (f *fleet) finish(what string, process *harness.Process) harness.Result {
	f.t.Helper()
	f.await(what, func() bool { return !process.Running() })
	return process.Wait()
}

// ask runs a command until a master has answered it.
func (f *fleet) ask(args ...string) (result harness.Result) {
	f.t.Helper()
	f.await("an answer", func() bool {
		result = f.finish(strings.Join(args, " "), f.StartCtl(append([]string{"-o", "json"}, args...)...))
		return result.Status != unreached
	})
	return result
}

// settle waits until every master has caught up and every minion is connected, and returns the active master.
func (f *fleet) settle() (active *harness.Member) {
	f.t.Helper()
	whole := func() bool {
		var masters []harness.MasterInfo
		f.ask("masters").Exits(0).Decode(&masters)
		at := slices.IndexFunc(masters, func(m harness.MasterInfo) bool { return m.Status == "active" })
		if at < 0 || slices.ContainsFunc(slices.Delete(masters, at, at+1), func(m harness.MasterInfo) bool { return m.Status != "standby" }) {
			return false
		}
		active = f.Members[at]
		var nodes []harness.Node
		f.ask("nodes").Exits(0).Decode(&nodes)
		require.Len(f.t, nodes, len(f.ids))
		return !slices.ContainsFunc(nodes, func(node harness.Node) bool { return !node.Connected })
	}
	var asked time.Time
	f.await("the fleet to be whole again", func() bool {
		if time.Since(asked) < time.Second {
			return false
		}
		defer func() { asked = time.Now() }()
		return whole()
	})
	f.checkAlarms()
	f.DeleteDamagedCopies()
	return active
}
