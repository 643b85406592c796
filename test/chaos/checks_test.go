//go:build chaos

package chaos

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// The jobs of older updates, and in the end their runs, are past the master's retention.
const (
	updatesWithJobs = 25
	updatesWithRuns = 150
)

// allows reports whether a node may end with this status under the fault. A master that
// has lost a result which it acknowledged finds the job gone from its node, and calls it interrupted.
func (f fault) allows(status string) bool {
	switch status {
	case "unreachable", "timeout":
		return f.effect == nodeLoss || !*strict
	case "interrupted":
		return f.effect == nodeLoss
	case "failed":
		return f.effect == nodeLoss || f.effect == refusal
	}
	return status == "ok"
}

// checkStop takes a run that has not succeeded, and that the operator is about to resume.
func (f *fleet) checkStop(u *update) {
	require.True(f.t, u.run.Status == "failed" && len(u.stops) < mostResumes, "%+v", u.run)
	var reasons []string
	for id, outcome := range u.run.Step("workers").Nodes {
		if slices.Contains([]string{"ok", "pending", "skipped"}, outcome.Status) {
			continue
		}
		require.True(f.t, u.fault.allows(outcome.Status), "%s: %+v", id, outcome)
		if outcome.Status == "failed" && u.fault.effect == refusal {
			require.Regexp(f.t, "disk is full|no space left", outcome.Comment, id)
		}
		// Any other status says that the step has had no effect.
		if outcome.Status == "interrupted" || outcome.Status == "timeout" {
			u.unsure[id+" "+outcome.Step]++
		}
		reasons = append(reasons, outcome.Status+" at "+outcome.Step)
	}
	require.NotEmpty(f.t, reasons, "the run failed, and on no node: %+v", u.run)
	u.stops = append(u.stops, slices.Min(reasons))
}

// checkAlarms fails if a master has called its log damaged though no fault has touched its files.
func (f *fleet) checkAlarms() {
	for _, m := range f.Members {
		logs := m.Logs()
		if m != f.harmed {
			require.Empty(f.t, harness.Alarms(logs[f.checked[m]:]), "%s gave a false alarm", m.Name)
		}
		f.checked[m] = len(logs)
	}
	f.harmed = nil
}

func countLines(text string) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(text) {
		counts[strings.TrimSpace(line)]++
	}
	return counts
}

func (f *fleet) checkOnce(u *update, effect string, count int) {
	require.Positive(f.t, count, "%s never happened in the update to %s", effect, u.release)
	require.LessOrEqual(f.t, count, 1+u.unsure[effect], "%s was repeated in the update to %s; unsure were %v", effect, u.release, u.unsure)
}

func (f *fleet) checkEffects(u *update) {
	effects := countLines(f.Read("effects/" + u.release))
	for _, id := range f.ids {
		f.checkOnce(u, id+" init", effects[id+" init"])
		f.checkOnce(u, id+" highstate", effects[id+" highstate"])
	}
	require.LessOrEqual(f.t, effects["job"], 1, "the job of %s ran twice", u.release)
	for _, outcome := range u.job.Nodes {
		switch outcome.Status {
		case "ok":
			require.Equal(f.t, []any{1, u.release}, []any{effects["job"], outcome.Return})
		case "unreachable", "failed":
			require.Zero(f.t, effects["job"], "the job of %s ran, and is %+v", u.release, outcome)
		}
	}
}

func (f *fleet) checkReboots(u *update) {
	reboots := countLines(f.Read("reboots"))
	if !u.reboot {
		require.Empty(f.t, reboots)
		return
	}
	for _, id := range f.ids {
		f.checkOnce(u, id+" reboot", reboots[id])
	}
}

func (f *fleet) checkJob(u *update, result harness.Result, node string) {
	switch {
	case result.Status == 2 && u.fault.effect == refusal:
		require.Regexp(f.t, "disk is full|no space left", result.Stderr)
		require.NotContains(f.t, f.Read("effects/"+u.release), "job")
	case result.Status == unreached:
		// It came after the fault and gave up on a slow takeover, so it was told nothing.
	default:
		require.Contains(f.t, []int{0, 1}, result.Status, result.Stderr)
		u.job = result.Job()
		require.True(f.t, u.fault.allows(u.job.Nodes[node].Status), "%+v", u.job)
	}
}

// checkPast asks again for the results that earlier updates gave, and looks for effects that came late.
func (f *fleet) checkPast(past []*update) {
	for i, u := range past {
		f.checkEffects(u)
		if len(past)-i <= updatesWithRuns {
			require.Equal(f.t, u.run, f.ask("runs", "show", u.run.Run).Exits(0).Run())
		}
		if len(past)-i > updatesWithJobs {
			continue
		}
		for id, was := range u.job.Nodes {
			// A result that came after the master had given up is added to it.
			now := f.ask("jobs", "show", u.job.Job).Job().Nodes[id]
			was.Late, now.Late = nil, nil
			require.Equal(f.t, was, now)
		}
	}
}
