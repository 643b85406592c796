package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"orch/test/harness"
)

// largeTree gives each node a pillar of its own, and a highstate of 50 states that are rendered from it.
const largeTree = `
-- nodes/grains --
release: v1
-- pillar/top.sls --
base: {'*': [node, release]}
-- pillar/release.sls --
release: v1
-- pillar/node.sls --
{% set number = grains.id[1:] | int %}
releases: {v1: {}, v2: {}, v3: {}, v4: {}}
update: {batch: 10%, restart: services}
app: {name: {{ grains.id }}, shard: {{ number % 100 }}, port: {{ 10000 + number }} }
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
{% for i in range(49) %}
part-{{ i }}:
  test.succeed_without_changes:
    - name: {{ pillar.app.name }} serves part {{ i }} of shard {{ pillar.app.shard }}
{% endfor %}
@DIR@/nodes/{{ grains.id }}/app.conf:
  file.managed:
    - contents: port {{ pillar.app.port }}
`

// BenchmarkLargeFleet runs its workloads on one fleet of each size, after bare NATS has had the machine.
func BenchmarkLargeFleet(b *testing.B) {
	for _, count := range []int{*largestFleet / 10, *largestFleet * 3 / 10, *largestFleet} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			floor, all := bareNATS(b, count), fmt.Sprintf("%d ok", count)
			f := largeFleet(b, count, largeTree)
			ping := f.orchctl(all, "exec", "*", "test.ping")
			b.Run("Ping", func(b *testing.B) { besideBare(b, f.repeat(b, runs, ping), floor.ping) })
			b.Run("AtRest", func(b *testing.B) {
				f.atRest(b).report(b, "")
				floor.rest.report(b, "bare-")
			})
			b.Run("Restart", func(b *testing.B) {
				own := f.restarts(b, func() *harness.Process {
					f.StartMaster()
					return f.Master
				})
				besideBare(b, own, floor.restart)
				ping()
			})
			b.Run("Target", func(b *testing.B) {
				f.repeat(b, runs, f.orchctl("w7", "nodes", "pool and G@kernel:Linux and I@app:shard:7 and not E@w1.*")).report(b, "")
			})
			b.Run("Highstate", func(b *testing.B) { f.repeat(b, 3, f.orchctl(all, "apply", "*")).report(b, "") })
			b.Run("Update", func(b *testing.B) {
				release := 1
				raise := func() {
					release++
					f.WriteFile("pillar/release.sls", fmt.Sprint("release: v", release))
				}
				f.measure(b, 3, raise, f.orchctl(all, "run", "update", "--yes")).report(b, "")
			})
		})
	}
}

func besideBare(b *testing.B, own, floor figures) {
	b.Helper()
	own.report(b, "")
	floor.report(b, "bare-")
	b.ReportMetric(float64(own.median)/float64(floor.median), "times-bare")
}

// restarts measures from the start of a master that was killed until every connection is back.
func (s *side) restarts(b *testing.B, start func() *harness.Process) (f figures) {
	b.Helper()
	const restarts = 3
	times := make([]time.Duration, restarts)
	for i := range times {
		s.master.Kill()
		minions, began := cpuSeconds(b, s.minions...), time.Now()
		s.master = start()
		awaitOutput(b, fmt.Sprintf("all connected %d times", i+2), s.minions...)
		times[i] = time.Since(began)
		f.masterCPU += cpuSeconds(b, s.master) / restarts
		f.minionsCPU += (cpuSeconds(b, s.minions...) - minions) / restarts
		f.masterPeak = max(f.masterPeak, memory(b, "VmHWM", s.master))
	}
	f.median, f.slowest = middleAndLast(times)
	return f
}

// rest is what daemons use while nothing is asked of them.
type rest struct{ masterMiB, masterCores, minionsCores float64 }

func (s *side) atRest(b *testing.B) rest {
	b.Helper()
	const settling, idle = 15 * time.Second, 5 * time.Second
	time.Sleep(settling)
	f := s.measure(b, 1, nil, func() { time.Sleep(idle) })
	return rest{memory(b, "VmRSS", s.master), f.masterCPU / idle.Seconds(), f.minionsCPU / idle.Seconds()}
}

func (r rest) report(b *testing.B, prefix string) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.masterMiB, prefix+"master-resident-MiB")
	b.ReportMetric(r.masterCores, prefix+"master-cores")
	b.ReportMetric(r.minionsCores, prefix+"minions-cores")
}

type references struct {
	ping, restart figures
	rest          rest
}

// bareNATS measures the floor, and ends it.
func bareNATS(b *testing.B, count int) (floor references) {
	b.Helper()
	bare, dir, address := build(b, "orch/test/bench/bare"), b.TempDir(), fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))
	serve := func() *harness.Process {
		server := harness.Start(b, bare, "server", address, dir)
		server.AwaitOutput("ready")
		return server
	}
	s := side{master: serve()}
	s.minions = spread(b, count, func(first, count string) *harness.Process {
		return harness.Start(b, bare, "clients", address, dir, first, count)
	})
	floor.ping = s.repeat(b, runs, command(b, fmt.Sprintf("%d ok", count), bare, "round", address, dir, strconv.Itoa(count)))
	floor.rest = s.atRest(b)
	floor.restart = s.restarts(b, serve)
	for _, process := range append(s.minions, s.master) {
		process.Kill()
	}
	return floor
}
