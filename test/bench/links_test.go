package bench

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// noise returns text that nothing can shorten much.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

// behind returns a fleet whose minions share a link. A rate of 0 is no limit.
func behind(b *testing.B, count, bitsPerSecond int, roundTrip time.Duration, tree string) (*fleet, *harness.Proxy) {
	b.Helper()
	f, links := smallFleet(b, 0, tree), map[string]*harness.Proxy{}
	var bandwidth *harness.Bandwidth
	if bitsPerSecond > 0 {
		bandwidth = harness.NewBandwidth(bitsPerSecond)
	}
	for i := range count {
		links[fmt.Sprint("w", i)] = harness.NewProxy(b, f.Address).Delay(roundTrip / 2).Limit(bandwidth)
	}
	f.JoinThrough(links)
	return f, links["w0"]
}

// BenchmarkShareOfTheLink times a whole job whose bytes take the link 40 s, less the same job with a few bytes.
func BenchmarkShareOfTheLink(b *testing.B) {
	const tree = "-- states/blob.sls --\n'@DIR@/out-{{ grains.id }}':\n  file.managed: [{source: 'salt://blob'}]\n"
	const ideal = 40 * time.Second
	for _, link := range []struct {
		nodes, kbit int
		roundTrip   time.Duration
	}{{1, 64, 0}, {1, 64, 2 * time.Second}, {1, 1000, 2 * time.Second}, {12, 1000, 0}, {1, 10_000, 600 * time.Millisecond}} {
		for _, way := range []string{"File", "Result"} {
			if way == "Result" {
				link.kbit = min(link.kbit, 3000) // or the output would pass a command's limit of 16 MiB
			}
			b.Run(fmt.Sprintf("%s/%dx%dkbit-%s", way, link.nodes, link.kbit, link.roundTrip), func(b *testing.B) {
				f, _ := behind(b, link.nodes, link.kbit*1000, link.roundTrip, tree)
				all, args := fmt.Sprint(link.nodes, " ok"), []string{"apply", "*", "blob"}
				if way == "Result" {
					args = []string{"exec", "*", "cmd.run", "cat " + f.Path("states/blob")}
				}
				timed := func(size int, meanwhile func()) time.Duration {
					f.WriteFile("states/blob", noise(size))
					began, job, ended := time.Now(), f.StartCtl(args...), make(chan time.Time)
					go func() {
						for job.Running() {
							time.Sleep(time.Millisecond)
						}
						ended <- time.Now()
					}()
					for time.Sleep(time.Second); job.Running(); time.Sleep(time.Second) {
						meanwhile()
					}
					job.Wait().Exits(0)
					return (<-ended).Sub(began)
				}
				timed(10, func() {})
				floor := timed(10, func() {})
				var pings []time.Duration
				took := timed(int(ideal.Seconds())*link.kbit*1000/8/link.nodes, func() {
					began := time.Now()
					f.orchctl(all, "exec", "*", "test.ping")()
					pings = append(pings, time.Since(began))
					time.Sleep(2 * time.Second)
				})
				median, slowest := middleAndLast(pings)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(100*ideal.Seconds()/(took-floor).Seconds(), "%-of-link")
				b.ReportMetric(milliseconds(median), "ping-median-ms")
				b.ReportMetric(milliseconds(slowest), "ping-slowest-ms")
			})
		}
	}
}

// BenchmarkRoundTripsOf200SmallFiles times a node's first job, in a tree that has 2,000 other files.
// Fetching is what that takes more than the same job again.
func BenchmarkRoundTripsOf200SmallFiles(b *testing.B) {
	const roundTrip = time.Second
	const each = "{% for i in range(0, 2200, 11) %}\n"
	for name, sls := range map[string]string{
		"Recurse":  "'@DIR@/out': {file.recurse: [source: 'salt://folder']}",
		"Managed":  each + "'@DIR@/out/{{ i }}': {file.managed: [source: 'salt://app{{ i }}/init.sls', makedirs: true]}\n{% endfor %}",
		"Included": "include:\n" + each + "- app{{ i }}\n{% endfor %}",
		"Imported": "{% for i in range(200) %}{% include 'folder/%03d' % i %}\n{% endfor %}\ndone: test.nop",
	} {
		b.Run(name, func(b *testing.B) {
			f, link := behind(b, 1, 0, roundTrip, "-- states/many.sls --\n"+sls)
			for i := range 2200 {
				f.WriteFile(fmt.Sprintf("states/app%d/init.sls", i), fmt.Sprintf("app%d: test.nop\n# %s\n", i, noise(1000)))
			}
			for i := range 200 {
				f.WriteFile(fmt.Sprintf("states/folder/%03d", i), "# "+noise(1000)+"\n")
			}
			// The master hashes the tree for a node that is near.
			f.Join("pool", "near")
			f.Ctl("exec", "near", "pillar.items").Exits(0)
			trips := func() float64 {
				began := time.Now()
				require.Contains(b, f.Ctl("apply", "w0", "many").Exits(0).Stdout, "1 ok")
				return float64(time.Since(began)) / float64(roundTrip)
			}
			before := link.Carried()
			first := trips()
			carried := link.Carried() - before
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first, "job-round-trips")
			b.ReportMetric(first-trips(), "fetching-round-trips")
			b.ReportMetric(float64(carried)/1000, "kB")
		})
	}
}
