//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const (
	// A brief fault ends around the election, and a long one after the master has given up on a node.
	briefFault = 12 * time.Second
	longFault  = 35 * time.Second
	// Only a fault of its node keeps a reboot from happening, and the run then waits this long.
	lostReboot  = "20s"
	mostResumes = 3
)

// update is one run, and what is known of it.
type update struct {
	report
	fault   fault
	release string
	reboot  bool
	// run and job are what orchctl was told. The job, which is an operator's own, races with the fault.
	run harness.Run
	job harness.Job
	// unsure counts the effects that were reported as perhaps having happened, and so may again after a resume.
	unsure map[string]int
}

// update takes every node to the next release, with a fault at a seeded point on the way.
func (f *fleet) update(fault fault, random *rand.Rand) report {
	u := &update{report: report{fault: fault.name}, fault: fault, release: f.raiseRelease(), reboot: random.IntN(2) == 0, unsure: map[string]int{}}
	f.t.Cleanup(func() {
		if u.took == 0 {
			f.t.Logf("it failed in the update to %s, under the fault: %s", u.release, fault.name)
		}
	})
	v := victims{fleet: f, random: random, active: f.settle(), minion: f.Minions[f.ids[random.IntN(len(f.ids))]]}
	v.standby = v.active.Others()[random.IntN(2)]
	moment := v.minion.ID + []string{" init", " highstate"}[random.IntN(2)]
	delay, lasts := time.Duration(random.Int64N(int64(poll))), fault.length(random)
	hold := "hold-" + f.ids[len(f.ids)-1]
	f.WriteFile(hold, "")

	began, watcher := time.Now(), f.StartCtl(u.command(len(f.ids))...)
	f.await(moment, func() bool {
		// A starved cluster may be long without a master. Once `run` has reached one, it never gives up.
		if !watcher.Running() && watcher.Wait().Status == unreached {
			watcher = f.StartCtl(u.command(len(f.ids))...)
		}
		return !watcher.Running() || strings.Contains(f.Read("effects/"+u.release), moment)
	})
	require.True(f.t, watcher.Running(), "the run ended before its fault:\n%s%s", watcher.Stdout(), watcher.Stderr())
	job := f.StartCtl("-o", "json", "--reconnect-timeout", stuckAfter.String(), "exec", v.minion.ID, "cmd.run",
		fmt.Sprintf("echo job >> '%s' && echo %s", f.Path("effects/"+u.release), u.release))
	time.Sleep(delay)

	struck, terms := time.Now(), termsOf(v.active.Others())
	heal := fault.strike(v)
	require.NoError(f.t, os.Remove(f.Path(hold)))
	var effects string
	f.await("the run to end under its fault", func() bool {
		switch over := !watcher.Running(); {
		case fault.effect != takeover:
		case u.takeover == 0 && termsOf(v.active.Others()) > terms:
			u.takeover, effects = time.Since(struck), f.Read("effects/"+u.release)
			return false
		case u.takeover > 0 && u.carriedOn == 0 && (over || f.Read("effects/"+u.release) != effects):
			u.carriedOn = time.Since(struck)
		}
		return !watcher.Running() || lasts > 0 && time.Since(struck) > lasts
	})
	heal()
	if lasts > 0 {
		// Counting the takeovers that were quick enough for a brief fault would flatter.
		u.carriedOn = 0
	}

	for u.run = f.finish("the run", watcher).Run(); u.run.Status != "succeeded"; {
		f.checkStop(u)
		f.settle()
		u.run = f.ask("--reconnect-timeout", stuckAfter.String(), "runs", "resume", u.run.Run, "--watch").Run()
	}
	f.checkJob(u, f.finish("the job", job), v.minion.ID)
	f.checkEffects(u)
	f.checkReboots(u)
	f.checkPast(f.past[max(len(f.past)-1, 0):])
	f.past, u.took = append(f.past, u), time.Since(began)
	return u.report
}

// length is how long a fault lasts at most, or 0 if the run must end under it.
func (f fault) length(random *rand.Rand) time.Duration {
	brief, stays := 1+time.Duration(random.Int64N(int64(briefFault))), random.IntN(3) > 0
	switch {
	case !stays || f.effect == outage:
		return brief
	case f.effect == nodeLoss || f.effect == refusal:
		return longFault
	}
	return 0
}

func (u *update) command(nodes int) []string {
	settings := []string{fmt.Sprint("batch=", max(nodes/4, 1)), "restart=services"}
	if u.reboot {
		settings[1] = "restart=system"
	}
	if u.fault.effect == nodeLoss {
		settings = append(settings, "reboot_timeout="+lostReboot)
	}
	args := []string{"-o", "json", "run", "update"}
	for _, setting := range settings {
		args = append(args, "--pillar", "update:"+setting)
	}
	return args
}

// termsOf counts how often these masters have become the active one.
func termsOf(members []*harness.Member) (count int) {
	for _, m := range members {
		count += strings.Count(m.Stderr(), "master is ready")
	}
	return count
}
