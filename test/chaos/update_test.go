//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const (
	// A run that takes longer than this, with its faults healed, is stuck.
	stuckAfter   = 5 * time.Minute
	longestFault = 25 * time.Second
	mostResumes  = 5
	poll         = 50 * time.Millisecond
)

// Each side effect is a line in the file effects.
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
    - name: echo {{ grains.id }} highstate {{ pillar.release }} >> '@DIR@/effects'
`

// fleet raises its release by one with each update.
type fleet struct {
	*harness.Cluster
	t       *testing.T
	ids     []string
	release int
	// acknowledged is what orchctl has been told, by the arguments that must tell it again.
	acknowledged map[[2]string]string
}

type report struct {
	took, takeover time.Duration
	resumes        int
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, Cluster: harness.New(t, tree).PlanCluster(3), release: 1}
	for i := range *minions {
		f.ids = append(f.ids, fmt.Sprintf("n%02d", i))
		f.WriteFile("nodes/"+f.ids[i]+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\n")
	}
	f.Grow()
	f.Join("pool", f.ids...)
	return f
}

func (f *fleet) nextRelease() string {
	f.release++
	pillar := fmt.Sprintf("release: v%d\nreleases:\n", f.release)
	for release := 1; release <= f.release; release++ {
		pillar += fmt.Sprintf("  v%d: {}\n", release)
	}
	f.WriteFile("pillar/release.sls", pillar)
	f.Write(fmt.Sprintf("-- states/migrations/v%d-v%d/init.sls --\nnote:\n  cmd.run:\n"+
		"    - name: echo {{ grains.id }} migration v%[2]d >> '@DIR@/effects'\n", f.release-1, f.release))
	f.WriteFile("reboots", "")
	return fmt.Sprint("v", f.release)
}

// update takes every node to the next release, with a fault at a seeded point on the way.
func (f *fleet) update(fault fault, random *rand.Rand) (r report) {
	release := f.nextRelease()
	v := victims{active: f.Active()}
	f.AwaitConnected(true, f.ids...)
	v.standby = v.active.Others()[random.IntN(2)]
	// A minion that dies between a reboot's result and the reboot would be waited for until the step's long deadline.
	reboot := !fault.onMinion && random.IntN(2) == 0
	restart, batch := map[bool]string{true: "system", false: "services"}[reboot], max(len(f.ids)/4, 1)
	// The node that is struck is one that has begun, and is seldom among the last.
	point, lasts := random.IntN(len(f.ids)-batch), time.Duration(1+random.Int64N(int64(longestFault)))
	v.minion = f.Minions[f.ids[point]]

	began := time.Now()
	watcher := f.StartCtl("-o", "json", "run", "update", "--pillar", "update:restart="+restart, "--pillar", fmt.Sprint("update:batch=", batch))
	f.await(func() bool { return !watcher.Running() || f.effects()[f.ids[point]+" migration "+release] > 0 })
	// An operator's own job races with the fault.
	job := f.StartCtl("-o", "json", "--reconnect-timeout", stuckAfter.String(), "exec", f.ids[0], "cmd.run",
		fmt.Sprintf("echo job %s >> '%s'; echo %[1]s", release, f.Path("effects")))
	time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
	r.takeover = f.endure(fault, v, lasts, watcher)

	// Only a step that was reported as cut short may have had its effect twice, once the operator has resumed it.
	repeats := map[string]int{}
	run := f.finish(watcher).Run()
	for ; run.Status != "succeeded"; r.resumes++ {
		require.True(f.t, r.resumes < mostResumes && (fault.onMinion || !*strict), "%s: the run failed: %+v", fault.name, run)
		for id, outcome := range run.Step("workers").Nodes {
			if slices.Contains([]string{"interrupted", "timeout", "failed"}, outcome.Status) {
				repeats[id]++
			}
		}
		f.AwaitConnected(true, f.ids...)
		run = f.finish(f.StartCtl("-o", "json", "runs", "resume", run.Run, "--watch")).Run()
	}
	r.took = time.Since(began).Round(100 * time.Millisecond)
	// Each result is asked for after the next fault, and before it is past retention.
	f.checkHistory()
	f.acknowledged = map[[2]string]string{{"runs", run.Run}: fmt.Sprint(run)}
	f.checkJob(f.finish(job).Job(), release)
	f.checkEffects(release, repeats, reboot)
	return r
}

// endure lets a fault last for its time, or until the run is over. It returns how long another master took to be ready.
func (f *fleet) endure(fault fault, v victims, lasts time.Duration, watcher *harness.Process) (takeover time.Duration) {
	terms := func() (count int) {
		for _, m := range v.active.Others() {
			count += strings.Count(m.Stderr(), "master is ready")
		}
		return count
	}
	before, struck := terms(), time.Now()
	defer fault.strike(v)()
	for ; watcher.Running() && time.Since(struck) < lasts; time.Sleep(poll) {
		if takeover == 0 && terms() > before {
			takeover = time.Since(struck).Round(100 * time.Millisecond)
		}
	}
	return takeover
}

func (f *fleet) await(done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(stuckAfter); !done(); time.Sleep(poll / 5) {
		if time.Now().After(deadline) {
			require.FailNow(f.t, "the run is stuck", "%s", f.Ctl("jobs", "list").Stdout+f.Ctl("runs", "list").Stdout)
		}
	}
}

// finish waits for orchctl, which must have learnt the outcome.
func (f *fleet) finish(orchctl *harness.Process) harness.Result {
	f.t.Helper()
	f.await(func() bool { return !orchctl.Running() })
	result := orchctl.Wait()
	require.Contains(f.t, []int{0, 1}, result.Status, result.Stderr)
	return result
}

func (f *fleet) effects() map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(f.Read("effects")) {
		counts[strings.TrimSpace(line)]++
	}
	for id := range strings.FieldsSeq(f.Read("reboots")) {
		counts[id+" reboot"]++
	}
	return counts
}

func (f *fleet) checkEffects(release string, repeats map[string]int, reboot bool) {
	effects := f.effects()
	for _, id := range f.ids {
		wanted := []string{id + " migration " + release, id + " highstate " + release}
		if reboot {
			wanted = append(wanted, id+" reboot")
		} else {
			require.Zero(f.t, effects[id+" reboot"], id)
		}
		extra := 0
		for _, effect := range wanted {
			require.Positive(f.t, effects[effect], effect)
			extra += effects[effect] - 1
		}
		require.LessOrEqual(f.t, extra, repeats[id], "side effects twice on %s in the update to %s:\n%s", id, release, f.Read("effects"))
	}
}

func (f *fleet) checkJob(job harness.Job, release string) {
	outcome, ran := job.Nodes[f.ids[0]], f.effects()["job "+release]
	switch outcome.Status {
	case "ok":
		require.Equal(f.t, []any{1, release}, []any{ran, outcome.Return})
	case "unreachable":
		require.Zero(f.t, ran)
	default:
		require.LessOrEqual(f.t, ran, 1)
	}
	f.acknowledged[[2]string{"jobs", job.Job}] = fmt.Sprint(outcome.Status, outcome.Return)
}

// checkHistory asks again for results that were given.
func (f *fleet) checkHistory() {
	for what, was := range f.acknowledged {
		result := f.JSON("--reconnect-timeout", harness.Patience.String(), what[0], "show", what[1])
		if what[0] == "runs" {
			require.Equal(f.t, was, fmt.Sprint(result.Exits(0).Run()))
		} else {
			outcome := result.Job().Nodes[f.ids[0]]
			require.Equal(f.t, was, fmt.Sprint(outcome.Status, outcome.Return))
		}
	}
}
