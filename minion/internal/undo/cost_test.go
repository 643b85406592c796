package undo_test

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

const manyFiles = `
{% for i in range(500) %}
@/out/{{ i // 50 }}/{{ i }}.conf:
  file.managed: [source: 'salt://conf.jinja', template: jinja, makedirs: true, mode: 644, context: {number: {{ i }} }]
{% endfor %}
`

const manyLinks = `
{% for i in range(500) %}
@/out/{{ i // 50 }}/{{ i }}: {file.symlink: [target: '{{ i }}.conf', makedirs: true]}
{% endfor %}
`

// BenchmarkCostOfKeeping does each workload by turns as a job does, and as `orch-minion call` does, which keeps nothing.
// No master takes part, whose time would make the share smaller.
func BenchmarkCostOfKeeping(b *testing.B) {
	remove := func(n *node) { require.NoError(b, os.RemoveAll(n.path("out"))) }
	outdate := func(n *node) {
		for i := range 500 {
			n.write(fmt.Sprintf("out/%d/%d.conf", i/50, i), "old\n")
		}
	}
	hide := func(n *node) {
		for i := range 500 {
			require.NoError(b, os.Chmod(n.path(fmt.Sprintf("out/%d/%d.conf", i/50, i)), 0o600))
		}
	}
	for _, workload := range []struct {
		name, sls string
		prepare   func(*node)
	}{
		{"500 files unchanged", manyFiles, func(*node) {}},
		{"500 files made", manyFiles, remove},
		{"500 files replaced", manyFiles, outdate},
		{"500 modes", manyFiles, hide},
		{"500 links", manyLinks, remove},
		{"an archive of 2000 files", "@/out: {archive.extracted: [source: 'salt://app.tar']}", remove},
	} {
		b.Run(workload.name, func(b *testing.B) {
			n, members := newNode(b), map[string]string{}
			for i := range 2000 {
				members[fmt.Sprint("app/", i/50, "/", i)] = fmt.Sprintf("%4096d", i)
			}
			n.tree["app.tar"] = tarOf(b, members)
			n.tree["conf.jinja"] = &fstest.MapFile{Data: []byte("port {{ 8000 + number }}\n")}
			n.apply(workload.sls)
			var with, without costs
			for b.Loop() {
				workload.prepare(n)
				with.add(b, func() { n.apply(workload.sls) })
				workload.prepare(n)
				without.add(b, func() {
					n.recorder = nil
					require.True(b, n.runner.Run(b.Context(), n.env(), "state.apply", []any{"it"}, value.NewDict()).OK)
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(without.wall)*1000, "without-ms")
			b.ReportMetric((median(with.wall)/median(without.wall)-1)*100, "more-time-%")
			b.ReportMetric((median(with.cpu)/median(without.cpu)-1)*100, "more-cpu-%")
		})
	}
}

// costs are in seconds.
type costs struct{ wall, cpu []float64 }

func (c *costs) add(b *testing.B, work func()) {
	cpu := func() float64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	began, used := time.Now(), cpu()
	work()
	c.wall, c.cpu = append(c.wall, time.Since(began).Seconds()), append(c.cpu, cpu()-used)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
