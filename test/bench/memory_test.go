package bench

import (
	"fmt"
	"strings"
	"testing"

	"orch/test/harness"
)

// BenchmarkMemoryForReturnsOf10MB has orchctl wait for one from each node.
func BenchmarkMemoryForReturnsOf10MB(b *testing.B) {
	const size = 10_000_000
	for _, count := range []int{30, 300} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := largeFleet(b, count, "-- nodes/grains --\n")
			f.WriteFile("text", noise(size))
			// What orchctl prints would not fit this process.
			exec := fmt.Sprintf(`%s --context %s exec '*' cmd.run 'cat %s' 2>&1 | tail -n 1`, harness.Program("orchctl"), f.Path("master/admin.yaml"), f.Path("text"))
			f.measure(b, 1, nil, command(b, fmt.Sprint(count, " ok"), "/bin/sh", "-c", exec)).report(b, "")
		})
	}
}

// BenchmarkMemoryForAPillarOf20MB gives each node one of its own.
func BenchmarkMemoryForAPillarOf20MB(b *testing.B) {
	const tree = "-- nodes/grains --\n-- pillar/top.sls --\nbase: {'*': [large, own]}\n-- pillar/own.sls --\nown: {{ grains.id }}\n"
	for _, shape := range []struct{ nodes, values int }{{10, 200_000}, {10, 2000}, {100, 2000}} {
		b.Run(fmt.Sprintf("%dx%d", shape.nodes, shape.values), func(b *testing.B) {
			f := largeFleet(b, shape.nodes, tree)
			var pillar strings.Builder
			for i := range shape.values {
				fmt.Fprintf(&pillar, "key%06d: %s\n", i, noise(20_000_000/shape.values-12))
			}
			f.WriteFile("pillar/large.sls", pillar.String())
			f.measure(b, 1, nil, f.orchctl(fmt.Sprint(shape.nodes, " ok"), "exec", "*", "pillar.get", "own")).report(b, "")
		})
	}
}
