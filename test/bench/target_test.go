package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/proto"
)

// search is a target on roles, grains, pillar and ID, with the nodes that it must find.
type search struct {
	target string
	want   []string
}

// searches returns a different one each time, so that no kept answer could serve it.
func searches(count int) (next func() search) {
	var all []search
	for shard := range 100 {
		s := search{target: fmt.Sprintf("pool and G@os_family:Debian and I@app:shard:%d and not E@w1.*", shard)}
		for n := shard; n < count; n += 100 {
			if id := fmt.Sprint("w", n); systems[n%len(systems)].family == "Debian" && !strings.HasPrefix(id, "w1") {
				s.want = append(s.want, id)
			}
		}
		if len(s.want) > 0 {
			all = append(all, s)
		}
	}
	used := 0
	return func() search {
		used++
		return all[used%len(all)]
	}
}

// targetTimes are in milliseconds: the master's first answer, its later ones on an open connection, and the whole of `orchctl nodes`.
type targetTimes struct{ first, call, command float64 }

// target measures and reports them. The list of one node is the command's floor, and is mostly the start of orchctl.
func (f *fleet) target(b *testing.B, count int, release targetTimes) (own targetTimes) {
	b.Helper()
	master, err := client.Open(f.Path("master/admin.yaml"))
	require.NoError(b, err)
	defer master.Close()
	ask := func(s search) time.Duration {
		var list proto.NodeList
		began := time.Now()
		require.NoError(b, master.Call(b.Context(), calls.NodesList.Method, &proto.NodesRequest{Target: s.target}, &list))
		took := time.Since(began)
		var got []string
		for _, node := range list.Nodes {
			got = append(got, node.Key.Id)
		}
		require.ElementsMatch(b, s.want, got, s.target)
		return took
	}
	ask(search{"L@w0", []string{"w0"}}) // This opens the connection.
	next := searches(count)
	own.first = milliseconds(ask(next()))
	var later timing
	for !later.enough(runs) {
		later = append(later, ask(next()))
	}
	whole := f.repeat(b, runs, func() {
		s := next()
		require.Contains(b, f.output("nodes", s.target), s.want[0])
	})
	own.call, own.command = later.median(), whole.median()

	whole.report(b, "")
	b.ReportMetric(own.first, "first-call-ms")
	b.ReportMetric(own.call, "call-median-ms")
	b.ReportMetric(f.repeat(b, runs, f.orchctl("w0", "nodes", "L@w0")).median(), "one-node-median-ms")
	reportRatio(b, "first-call-times-release", own.first, release.first)
	reportRatio(b, "call-times-release", own.call, release.call)
	reportRatio(b, "times-release", own.command, release.command)
	return own
}
