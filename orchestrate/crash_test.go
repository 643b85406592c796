package orchestrate_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"orch/internal/plan/migration"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/proto"
)

// behindFleet is a fleet at v1 that is wanted at v2, with reboots and a migration that has every hook.
func behindFleet(masters, workers int, batch string) *simulator {
	s := newSimulator()
	s.tree = must(snapshot())
	for _, point := range migration.Points() {
		s.tree["migrations/v1-v2/"+point+".sls"] = &fstest.MapFile{}
		s.tree["migrations/v1-v2/orch/"+point+".sls"] = &fstest.MapFile{
			Data: fmt.Appendf(nil, "note:\n  salt.function:\n    - name: test.echo\n    - tgt: {{ node | default(nodes) }}\n    - arg: [%s]\n", point),
		}
	}
	s.pillar = must(saltyaml.Load("{release: v2, releases: {v1: {}, v2: {}}, update: {restart: system, batch: " + batch + "}}")).(*value.Dict)
	for i := range masters + workers {
		role := "pool"
		if i < masters {
			role = "master"
		}
		s.node(fmt.Sprintf("%s%05d", role, i)).Grains.Update(value.NewDict("roles", value.NewList(role), "release", "v1"))
	}
	return s
}

func TestAStopAfterAnyRecordOfAnUpdateChangesNothing(t *testing.T) {
	update := func(stopAfter int) *simulator {
		s := behindFleet(2, 3, "2")
		s.crashes = func(records int) bool { return records == stopAfter }
		require.NoError(t, s.start(&proto.RunRequest{Plan: "update"}))
		s.settle()
		return s
	}
	steady := update(0)
	require.Equal(t, proto.RunStatus_RUN_STATUS_SUCCEEDED, steady.run.Summary().Status)
	// Each node has 7 plans' calls, a reboot, a highstate and its grain; workers have 7 hooks, and masters 6.
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(steady.effects))), 5*10+3*7+2*6)
	require.Len(t, steady.effects, 5*10+3*7+2*6)

	for record := 1; record <= len(steady.journal); record++ {
		stopped := update(record)
		require.Equal(t, steady.effects, stopped.effects, "stopped after record %d", record)
		require.Equal(t, steady.journal, stopped.journal, "stopped after record %d", record)
		require.Equal(t, steady.run.View(proto.RunWaitRequest_FULL).String(), stopped.run.View(proto.RunWaitRequest_FULL).String())
	}
}

// BenchmarkReplay shows that the cost of a fact does not grow with the fleet.
func BenchmarkReplay(b *testing.B) {
	for _, nodes := range []int{100, 10_000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			s := behindFleet(3, nodes-3, "5%")
			require.NoError(b, s.start(&proto.RunRequest{Plan: "update"}))
			s.settle()
			require.Equal(b, proto.RunStatus_RUN_STATUS_SUCCEEDED, s.run.Summary().Status)
			for b.Loop() {
				s.restart()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(s.journal)), "µs/fact")
		})
	}
}
