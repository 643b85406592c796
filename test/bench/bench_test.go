// Package bench measures the figures of docs/performance.md with the real programs.
package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

var (
	largestFleet = flag.Int("fleet", 10_000, "how many minions the largest fleet has")
	idleTime     = flag.Duration("idle", 30*time.Second, "how long a fleet at rest is watched")
	fileCount    = flag.Int("files", 500, "how many files a run with no master manages")
)

// patience is for a workload on the largest fleet.
const patience = 20 * time.Minute

// A workload is repeated this often, unless that takes long: see enough.
const runs = 20

func TestMain(m *testing.M) {
	// With no benchmark to run, there is nothing to build.
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		return
	}
	if err := isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "enter a network namespace:", err)
		os.Exit(1)
	}
	os.Exit(harness.Main(m))
}

// side is the daemons that do a workload: orch's, or those of a reference.
type side struct {
	master  *harness.Process
	minions []*harness.Process
}

// timing is how long each run of a workload took.
type timing []time.Duration

// enough lets three runs do once they have taken 10 s, and fewer once they have taken 30 s.
func (t timing) enough(most int) bool {
	var spent time.Duration
	for _, took := range t {
		spent += took
	}
	return len(t) >= most || len(t) >= 3 && spent >= 10*time.Second || spent >= 30*time.Second
}

// median is in milliseconds, and is 0 for a workload that was not run.
func (t timing) median() float64 {
	if len(t) == 0 {
		return 0
	}
	median, _ := middleAndLast(t)
	return milliseconds(median)
}

func (t timing) report(b *testing.B, prefix string) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(t)), prefix+"runs")
	b.ReportMetric(t.median(), prefix+"median-ms")
	b.ReportMetric(milliseconds(slices.Max(t)), prefix+"slowest-ms")
}

// figures are what a workload costs. CPU seconds are the daemons' and their children's, for one run.
type figures struct {
	timing
	masterCPU, minionsCPU   float64
	masterPeak, minionsPeak float64 // MiB, since they started
}

// measure times work. prepare, if not nil, is not counted.
func (s side) measure(b *testing.B, runs int, prepare, work func()) (f figures) {
	b.Helper()
	for !f.enough(runs) {
		if prepare != nil {
			prepare()
		}
		master, minions, began := cpuSeconds(b, s.master), cpuSeconds(b, s.minions...), time.Now()
		work()
		f.timing = append(f.timing, time.Since(began))
		f.masterCPU += cpuSeconds(b, s.master) - master
		f.minionsCPU += cpuSeconds(b, s.minions...) - minions
	}
	f.masterCPU /= float64(len(f.timing))
	f.minionsCPU /= float64(len(f.timing))
	f.masterPeak, f.minionsPeak = memory(b, "VmHWM", s.master), memory(b, "VmHWM", s.minions...)
	return f
}

// repeat measures work after one run that is not counted.
func (s side) repeat(b *testing.B, runs int, work func()) figures {
	b.Helper()
	work()
	return s.measure(b, runs, nil, work)
}

func middleAndLast(times []time.Duration) (median, slowest time.Duration) {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2, times[len(times)-1]
}

func (f figures) report(b *testing.B, prefix string) {
	b.Helper()
	f.timing.report(b, prefix)
	b.ReportMetric(f.masterCPU, prefix+"master-cpu-s")
	b.ReportMetric(f.minionsCPU, prefix+"minions-cpu-s")
	b.ReportMetric(f.masterPeak, prefix+"master-peak-MiB")
	b.ReportMetric(f.minionsPeak, prefix+"minions-peak-MiB")
}

// reportRatio reports nothing if the reference was left out of this run.
func reportRatio(b *testing.B, unit string, figure, reference float64) {
	b.Helper()
	if reference > 0 {
		b.ReportMetric(figure/reference, unit)
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func proc(b *testing.B, pid int, name string) string {
	b.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if !os.IsNotExist(err) { // A child may have ended meanwhile.
		require.NoError(b, err)
	}
	return string(bytes.TrimSpace(data))
}

// family returns the IDs of processes and of their descendants.
func family(b *testing.B, processes ...*harness.Process) (pids []int) {
	b.Helper()
	for _, process := range processes {
		pids = append(pids, process.PID())
	}
	for i := 0; i < len(pids); i++ {
		for child := range strings.FieldsSeq(proc(b, pids[i], fmt.Sprintf("task/%d/children", pids[i]))) {
			pids = append(pids, int(number(b, child)))
		}
	}
	return pids
}

func cpuSeconds(b *testing.B, processes ...*harness.Process) (seconds float64) {
	b.Helper()
	const ticksPerSecond = 100
	for _, pid := range family(b, processes...) {
		if _, stat, found := strings.Cut(proc(b, pid, "stat"), ") "); found {
			for _, ticks := range strings.Fields(stat)[11:15] { // In user and system mode, its own and its ended children's.
				seconds += number(b, ticks) / ticksPerSecond
			}
		}
	}
	return seconds
}

// memory adds up a line of the processes' status, such as VmRSS, in MiB.
func memory(b *testing.B, line string, processes ...*harness.Process) (mib float64) {
	b.Helper()
	for _, pid := range family(b, processes...) {
		if found := regexp.MustCompile(line + `:\s*(\d+)`).FindStringSubmatch(proc(b, pid, "status")); found != nil {
			mib += number(b, found[1]) / 1024
		}
	}
	return mib
}

func number(b *testing.B, text string) float64 {
	b.Helper()
	n, err := strconv.ParseFloat(text, 64)
	require.NoError(b, err)
	return n
}

// command returns work that runs a program to its end, and checks what it printed.
func command(b *testing.B, want, program string, args ...string) func() {
	return func() {
		require.Contains(b, harness.Start(b, program, args...).WaitFor(patience).Exits(0).Stdout, want)
	}
}

// awaitOutput is Process.AwaitOutput with more patience.
func awaitOutput(b *testing.B, text string, processes ...*harness.Process) {
	b.Helper()
	deadline := time.Now().Add(patience)
	for _, process := range processes {
		for ; !strings.Contains(process.Stdout(), text); time.Sleep(10 * time.Millisecond) {
			require.True(b, process.Running() && time.Now().Before(deadline), "it did not print %q: %s", text, process.Stderr())
		}
	}
}
