package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/proto"
	"orch/test/harness"
)

// The times are the master's stamps: from its taking the event to its starting the reaction's job,
// and to its having the node's result. The event and the job are synced to disk before that.
func BenchmarkEventToReaction(b *testing.B) {
	f := smallFleet(b, 1, `
-- states/_events/reactor.yaml --
reactor:
  - ping: {sls: salt://reactor/ping.sls, rate: 1000/1s}
-- states/reactor/ping.sls --
answer:
  local.test.ping:
    - tgt: {{ data['id'] }}
`)
	master, err := client.Open(f.Path("master/admin.yaml"))
	require.NoError(b, err)
	defer master.Close()
	var page proto.EventsResponse
	require.NoError(b, master.Call(b.Context(), calls.EventsWait.Method, &proto.EventsRequest{}, &page))
	var started, returned []int64
	for range 5 * runs {
		harness.Start(b, "orch-minion", "call", "--data-dir", f.Path("nodes/w0/data"), "event.send", "ping").Wait().Exits(0)
		var events []*proto.Event
		for len(events) < 3 {
			require.NoError(b, master.Call(b.Context(), calls.EventsWait.Method, &proto.EventsRequest{Cursor: page.Cursor}, &page))
			events = append(events, page.Events...)
		}
		require.Equal(b, true, wire.DecodeDict(events[2].Data).At("success"))
		started, returned = append(started, events[1].TimeMs-events[0].TimeMs), append(returned, events[2].TimeMs-events[0].TimeMs)
	}
	slices.Sort(started)
	slices.Sort(returned)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(started[len(started)/2]), "to-job-median-ms")
	b.ReportMetric(float64(returned[len(returned)/2]), "to-result-median-ms")
	b.ReportMetric(float64(returned[len(returned)-1]), "to-result-slowest-ms")
}

// The ways to send one event of a burst. Those of a template can go together, and each state waits until its own is on disk.
const (
	fromATemplate = "{% do salt['event.send'](tag, {'n': n}) %}"
	fromStates    = "{{ tag }}: {module.run: [event.send: [tag: {{ tag }}, data: {'n': {{ n }} }]]}"
)

// BenchmarkGoalEvents has a process for each of 50 minions.
func BenchmarkGoalEvents(b *testing.B) {
	for _, way := range []struct{ name, send string }{{"States", fromStates}, {"Template", fromATemplate}} {
		var before float64
		b.Run(way.name+"/Release", func(b *testing.B) { before = eventsStored(b, release(b).smallFleet, 50, way.send) })
		b.Run(way.name+"/Current", func(b *testing.B) { reportRatio(b, "times-release", eventsStored(b, smallFleet, 50, way.send), before) })
	}
}

func BenchmarkEventsFrom250InOneProcess(b *testing.B) { eventsStored(b, largeFleet, 250, fromStates) }

// eventsStored times whole jobs that send events. The events are counted after the master has been killed.
func eventsStored(b *testing.B, start func(*testing.B, int, string) *fleet, minions int, send string) (perSecond float64) {
	b.Helper()
	each := max(*largestFleet/minions, 1)
	f := start(b, minions, fmt.Sprintf(`
-- states/burst.sls --
{%% for n in range(%d) %%}
{%%- set tag = 'burst/' ~ pillar.round ~ '/' ~ grains.id ~ '/' ~ n %%}
%s
{%%- endfor %%}
sent: test.nop
`, each, send))
	rounds := 0
	cost := f.measure(b, 5, nil, func() {
		rounds++
		f.output("apply", "*", "burst", "--pillar", fmt.Sprint("round=", rounds))
	})
	f.master.Kill()
	f.startMaster()
	var tags []string
	for line := range strings.Lines(f.output("events", "burst/*", "--no-follow")) {
		tags = append(tags, strings.Fields(line)[2])
	}
	require.Equal(b, rounds*minions*each, len(tags))
	slices.Sort(tags)
	require.Equal(b, len(tags), len(slices.Compact(tags)))
	perSecond = float64(minions*each) / cost.median() * 1000
	cost.report(b, "")
	b.ReportMetric(perSecond, "events/s")
	return perSecond
}
