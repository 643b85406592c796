package bench

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

//go:embed testdata/fleet.txtar
var largeTree string

// baselines are what a large fleet is compared with.
type baselines struct {
	barePing              figures
	releaseTarget         targetTimes
	bareRest, releaseRest rest
	// tenth has the workloads of the fleet that is a tenth as large.
	tenth map[string]figures
}

// BenchmarkGoalFleet gives the machine to one fleet at a time, on which all its workloads run.
func BenchmarkGoalFleet(b *testing.B) {
	var tenth map[string]figures
	for _, count := range []int{*largestFleet / 10, *largestFleet} {
		largest, base := count == *largestFleet, baselines{tenth: tenth}
		b.Run(fmt.Sprint(count, "Minions"), func(b *testing.B) {
			b.Run("BareNATS", func(b *testing.B) {
				bare := startBareNATS(b, count)
				b.Run("Ping", func(b *testing.B) {
					base.barePing = bare.repeat(b, runs, bare.ping)
					base.barePing.report(b, "")
				})
				if largest {
					b.Run("AtRest", func(b *testing.B) { base.bareRest = bare.atRest(b, bare.ping) })
				}
			})
			if largest {
				b.Run("Release", func(b *testing.B) {
					f := release(b).largeFleet(b, count, largeTree)
					b.Run("AtRest", func(b *testing.B) { base.releaseRest = f.atRest(b, f.onAll(count, "test.ping")) })
					b.Run("Target", func(b *testing.B) { base.releaseTarget = f.target(b, count, targetTimes{}) })
				})
			}
			b.Run("Current", func(b *testing.B) { tenth = largeFleet(b, count, largeTree).workloads(b, count, base) })
		})
	}
}

func (f *fleet) onAll(count int, call ...string) func() {
	return f.orchctl(fmt.Sprint(count, " ok"), append([]string{"exec", "*"}, call...)...)
}

// workloads measures those at rest before the heavy ones. A peak is the highest since the master started.
func (f *fleet) workloads(b *testing.B, count int, base baselines) map[string]figures {
	b.Helper()
	measured, all := map[string]figures{}, fmt.Sprint(count, " ok")
	run := func(name string, measure func(*testing.B) figures) {
		b.Run(name, func(b *testing.B) {
			own := measure(b)
			own.report(b, "")
			reportRatio(b, "times-a-tenth", own.median(), base.tenth[name].median())
			reportRatio(b, "peak-times-bare-at-rest", own.masterPeak, base.bareRest.masterMiB)
			measured[name] = own
		})
	}
	ping, apply := f.onAll(count, "test.ping"), f.orchctl(all, "apply", "*")
	run("Ping", func(b *testing.B) figures {
		own := f.repeat(b, runs, ping)
		reportRatio(b, "times-bare", own.median(), base.barePing.median())
		return own
	})
	if count == *largestFleet {
		b.Run("AtRest", func(b *testing.B) {
			own := f.atRest(b, ping)
			reportRatio(b, "memory-times-bare", own.masterMiB, base.bareRest.masterMiB)
			reportRatio(b, "cores-times-release", own.cores(), base.releaseRest.cores())
		})
		b.Run("Target", func(b *testing.B) { f.target(b, count, base.releaseTarget) })
	}
	converge := func() {
		if f.Read("nodes/w0/app/etc/app.conf") == "" {
			apply()
		}
	}
	run("FirstHighstate", func(b *testing.B) figures { return f.measure(b, 1, nil, apply) })
	run("Highstate", func(b *testing.B) figures {
		converge()
		before := shell(b, f.Path("nodes"), listChangeTimes("w*7/app"))
		own := f.measure(b, 5, nil, apply)
		require.Equal(b, before, shell(b, f.Path("nodes"), listChangeTimes("w*7/app")), "a highstate with nothing to change did")
		f.requireRelease(b, count, 1)
		return own
	})
	run("Update", func(b *testing.B) figures {
		converge()
		release := 1
		raise := func() {
			release++
			f.WriteFile("pillar/release.sls", fmt.Sprint("release: v", release))
		}
		own := f.measure(b, 3, raise, f.orchctl(all, "run", "update", "--yes"))
		f.requireRelease(b, count, release)
		return own
	})
	if count == *largestFleet {
		// By now the master also holds every pillar, and the results of those jobs.
		b.Run("RestAfterWork", func(b *testing.B) {
			time.Sleep(*idleTime / 2)
			resident := memory(b, "VmRSS", f.master)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(resident, "master-resident-MiB")
			reportRatio(b, "memory-times-bare", resident, base.bareRest.masterMiB)
		})
	}
	run("Command", func(b *testing.B) figures { return f.measure(b, runs, nil, f.onAll(count, "cmd.run", doNothing)) })
	return measured
}

// requireRelease checks that each node has rendered a file from its own grains and pillar.
func (f *fleet) requireRelease(b *testing.B, count, release int) {
	b.Helper()
	for n := range count {
		want := fmt.Sprintf("name %s\nrelease v%d\nport %d\n", grainsOf(n)["fqdn"], release, 10000+n)
		require.Contains(b, f.Read(fmt.Sprintf("nodes/w%d/app/etc/app.conf", n)), want)
	}
}

// rest is what daemons use while nothing is asked of them.
type rest struct{ masterMiB, masterCores, minionsCores float64 }

func (r rest) cores() float64 { return r.masterCores + r.minionsCores }

// atRest measures and reports it, a while after a ping.
func (s side) atRest(b *testing.B, ping func()) rest {
	b.Helper()
	ping()
	time.Sleep(*idleTime / 2)
	f := s.measure(b, 1, nil, func() { time.Sleep(*idleTime) })
	r := rest{memory(b, "VmRSS", s.master), f.masterCPU / idleTime.Seconds(), f.minionsCPU / idleTime.Seconds()}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.masterMiB, "master-resident-MiB")
	b.ReportMetric(f.masterPeak, "master-peak-MiB")
	b.ReportMetric(r.masterCores, "master-cores")
	b.ReportMetric(r.minionsCores, "minions-cores")
	return r
}

func BenchmarkRestart(b *testing.B) {
	for _, count := range []int{*largestFleet / 10, *largestFleet} {
		var floor timing
		b.Run(fmt.Sprint(count, "Minions/BareNATS"), func(b *testing.B) {
			bare := startBareNATS(b, count)
			floor = bare.restarts(b, bare.serve)
		})
		b.Run(fmt.Sprint(count, "Minions/Current"), func(b *testing.B) {
			f := largeFleet(b, count, largeTree)
			reportRatio(b, "times-bare", f.restarts(b, f.startMaster).median(), floor.median())
			f.onAll(count, "test.ping")()
		})
	}
}

// restarts measures and reports the time from the start of a master that was killed until every connection is back.
func (s *side) restarts(b *testing.B, start func() *harness.Process) timing {
	b.Helper()
	const restarts = 3
	var f figures
	for i := range restarts {
		s.master.Kill()
		minions, began := cpuSeconds(b, s.minions...), time.Now()
		s.master = start()
		awaitOutput(b, fmt.Sprintf("all connected %d times", i+2), s.minions...)
		f.timing = append(f.timing, time.Since(began))
		f.masterCPU += cpuSeconds(b, s.master) / restarts
		f.minionsCPU += (cpuSeconds(b, s.minions...) - minions) / restarts
		f.masterPeak = max(f.masterPeak, memory(b, "VmHWM", s.master))
	}
	f.minionsPeak = memory(b, "VmHWM", s.minions...)
	f.report(b, "")
	return f.timing
}

// bareNATS is the floor: see the program bare.
type bareNATS struct {
	side
	serve func() *harness.Process
	ping  func()
}

func startBareNATS(b *testing.B, count int) *bareNATS {
	b.Helper()
	program, dir, address := build(b, "orch/test/bench/bare"), b.TempDir(), fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))
	bare := &bareNATS{ping: command(b, fmt.Sprint(count, " ok"), program, "round", address, dir, strconv.Itoa(count))}
	bare.serve = func() *harness.Process {
		server := harness.Start(b, program, "server", address, dir)
		server.AwaitOutput("ready")
		return server
	}
	bare.master = bare.serve()
	bare.minions = spread(b, count, func(first, count string) *harness.Process {
		return harness.Start(b, program, "clients", address, dir, first, count)
	})
	return bare
}
