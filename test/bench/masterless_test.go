package bench

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

var (
	//go:embed testdata/tools.txtar
	toolSettings string
	//go:embed testdata/files.txtar
	filesTree string
)

// tool applies a workload with no master, in the workload's folder, whose path replaces @DIR@.
type tool struct {
	name, program, args string
	// setUp is a shell script.
	setUp string
	// changed is an exit status that also means success.
	changed int
}

var orch = tool{name: "orch", program: "orch-minion", args: "call --local --config-dir orch --file-root states --pillar-root pillar state.apply"}

// peers each have their fastest ordinary set-up, which testdata/tools.txtar explains.
var peers = []tool{
	{name: "CFEngine", program: "cf-agent", args: "--no-lock", setUp: `ln -s "$(dirname "$(command -v cf-promises)")" cfengine/bin`},
	{name: "Salt", program: "salt-call", args: "--local --config-dir @DIR@/salt --retcode-passthrough state.apply"},
	{name: "Puppet", program: "puppet", args: "apply --confdir @DIR@/puppet --detailed-exitcodes puppet/site.pp", changed: 2},
	{name: "Ansible", program: "ansible-playbook", args: "ansible/site.yaml"},
}

// workload is the same configuration in each tool's language. But for the tree, its fields are shell scripts.
type workload struct {
	tree string
	// reset removes what the tools manage, and damage spoils a part of it.
	reset, damage string
	// describe prints all that they manage, and stamps what differs after any change to it.
	describe, stamps string
}

func listFiles(paths string) string {
	return fmt.Sprintf(`find %s -printf '%%p %%y %%m %%u:%%g %%l\n' | sort; find %[1]s -type f | sort | xargs tail -v -n +1`, paths)
}

func listChangeTimes(paths string) string {
	return fmt.Sprintf(`find %s -printf '%%p %%i %%C@\n' | sort`, paths)
}

func shell(b *testing.B, dir, script string) string {
	b.Helper()
	command := exec.CommandContext(b.Context(), "bash", "-euo", "pipefail", "-c", script)
	command.Dir = dir
	said, err := command.CombinedOutput()
	require.NoError(b, err, "%s\n%s", script, said)
	return string(said)
}

// BenchmarkGoalFiles renders many files from one template.
func BenchmarkGoalFiles(b *testing.B) {
	workload{
		tree:     strings.ReplaceAll(filesTree, "@COUNT@", strconv.Itoa(*fileCount)),
		reset:    "rm -rf out",
		damage:   "echo spoilt >>out/1.conf; chmod 600 out/2.conf",
		describe: listFiles("out"),
		stamps:   listChangeTimes("out"),
	}.compare(b)
}

// comparison is a workload in its folder.
type comparison struct {
	workload
	dir string
	// want is what describe prints after orch has run.
	want string
	// own has orch's times, by the kind of run.
	own map[string]timing
}

// compare measures orch, and then each peer that is on PATH.
func (w workload) compare(b *testing.B) {
	b.Helper()
	folder := harness.Prepare(b, toolSettings)
	folder.Write(w.tree)
	c := comparison{workload: w, dir: folder.Dir, own: map[string]timing{}}
	shell(b, c.dir, c.reset)
	orch.apply(b, c.dir)
	c.want = shell(b, c.dir, c.describe)
	for _, tool := range slices.Concat([]tool{orch}, peers) {
		if _, err := tool.path(); err == nil {
			b.Run(tool.name, func(b *testing.B) { c.runs(b, tool) })
		}
	}
}

func (c comparison) runs(b *testing.B, t tool) {
	b.Helper()
	shell(b, c.dir, t.setUp)
	shell(b, c.dir, c.reset)
	converged := false
	converge := func(b *testing.B) {
		if !converged {
			t.apply(b, c.dir)
		}
		converged = true
	}
	b.Run("First", func(b *testing.B) {
		c.measure(b, t, "First", runs, c.reset)
		converged = true
	})
	b.Run("Unchanged", func(b *testing.B) {
		converge(b)
		before := shell(b, c.dir, c.stamps)
		c.measure(b, t, "Unchanged", runs, "")
		require.Equal(b, before, shell(b, c.dir, c.stamps), "a run with nothing to change did")
	})
	// This shows that a tool which found nothing to change had looked.
	b.Run("Repair", func(b *testing.B) {
		converge(b)
		c.measure(b, t, "Repair", 1, c.damage)
	})
}

// measure reports one kind of run, and checks that the tool has left what orch leaves.
func (c comparison) measure(b *testing.B, t tool, kind string, runs int, prepare string) {
	b.Helper()
	var times timing
	var cpu time.Duration
	var peak float64
	for !times.enough(runs) {
		if prepare != "" {
			shell(b, c.dir, prepare)
			syscall.Sync() // Or a tool that syncs would pay for what was written before it.
		}
		run := t.apply(b, c.dir)
		times, cpu, peak = append(times, run.took), cpu+run.cpu, max(peak, run.peakMiB)
	}
	require.Equal(b, c.want, shell(b, c.dir, c.describe), "%s has not left what orch leaves", t.name)
	times.report(b, "")
	b.ReportMetric(cpu.Seconds()/float64(len(times)), "cpu-s")
	b.ReportMetric(peak, "peak-MiB")
	if t == orch {
		c.own[kind] = times
	} else {
		reportRatio(b, "times-orch", times.median(), c.own[kind].median())
	}
}

func (t tool) path() (string, error) {
	if t == orch {
		return harness.Program(t.program), nil
	}
	return exec.LookPath(t.program)
}

// cost is of one run. Its CPU time includes the tool's children, and its peak is that of the largest process.
type cost struct {
	took, cpu time.Duration
	peakMiB   float64
}

func (t tool) apply(b *testing.B, dir string) cost {
	b.Helper()
	program, err := t.path()
	require.NoError(b, err)
	// A direct child of this process would begin with this one's peak memory as its own.
	argv := append([]string{"--format", "%M", program}, strings.Fields(strings.ReplaceAll(t.args, "@DIR@", dir))...)
	command := exec.CommandContext(b.Context(), "time", argv...)
	command.Dir = dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8", "ORCH_CONFIG=" + os.DevNull,
		"CFENGINE_TEST_OVERRIDE_WORKDIR=" + dir + "/cfengine", "ANSIBLE_CONFIG=" + dir + "/ansible/ansible.cfg",
	}
	began := time.Now()
	said, err := command.CombinedOutput()
	took, ended := time.Since(began), command.ProcessState
	if ended.ExitCode() != t.changed {
		require.NoError(b, err, "%s: %s", t.name, said)
	}
	// cf-agent exits 0 when a promise fails.
	require.NotContains(b, string(said), " error: ")
	words := strings.Fields(string(said))
	return cost{took, ended.UserTime() + ended.SystemTime(), number(b, words[len(words)-1]) / 1024}
}
