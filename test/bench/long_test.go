package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/proto"
)

func BenchmarkFileOf500MiBTo10Minions(b *testing.B) {
	const size = 500 << 20
	f := smallFleet(b, 10, "-- states/large.sls --\n'@DIR@/out-{{ grains.id }}':\n  file.managed: [{source: 'salt://large'}]\n")
	file, err := os.Create(f.Path("states/large"))
	require.NoError(b, err)
	_, err = io.CopyN(file, rand.Reader, size)
	require.NoError(b, err)
	require.NoError(b, file.Close())

	var pings []time.Duration
	f.measure(b, 1, nil, func() {
		apply := f.StartCtl("apply", "*", "large")
		for ; apply.Running(); time.Sleep(100 * time.Millisecond) {
			began := time.Now()
			f.orchctl("10 ok", "exec", "*", "test.ping")()
			pings = append(pings, time.Since(began))
		}
		require.Contains(b, apply.Wait().Exits(0).Stdout, "10 ok")
	}).report(b, "")

	copied, err := os.Stat(f.Path("out-w9"))
	require.NoError(b, err)
	require.EqualValues(b, size, copied.Size())
	median, slowest := middleAndLast(pings)
	b.ReportMetric(milliseconds(median), "ping-median-ms")
	b.ReportMetric(milliseconds(slowest), "ping-slowest-ms")
	b.ReportMetric(memory(b, "VmHWM", f.minions[0]), "minion-peak-MiB")
}

// It reports memory and disk after each quarter of the jobs, and then how long their list takes.
func BenchmarkJobsInARow(b *testing.B) {
	f, total := smallFleet(b, 1, ""), *largestFleet*10
	// Starting orchctl for each would take ten times as long, and show nothing more of the master.
	master, err := client.Open(f.Path("master/admin.yaml"))
	require.NoError(b, err)
	defer master.Close()
	for quarter := 1; quarter <= 4; quarter++ {
		for range total / 4 {
			ping(b, master)
		}
		b.ReportMetric(memory(b, "VmRSS", f.master), fmt.Sprintf("resident-MiB-at-%d", total/4*quarter))
		b.ReportMetric(diskUse(b, f.Path("master")), fmt.Sprintf("disk-MiB-at-%d", total/4*quarter))
	}
	f.repeat(b, runs, f.orchctl("test.ping", "jobs", "list")).report(b, "list-")
}

func ping(b *testing.B, master *client.Client) {
	b.Helper()
	var started proto.JobRef
	var progress proto.JobProgress
	request := &proto.JobRequest{Target: "w0", Call: &proto.Call{Function: "test.ping"}, IdempotencyKey: rand.Text()}
	require.NoError(b, master.Call(b.Context(), calls.JobsStart.Method, request, &started))
	for !progress.Done {
		require.NoError(b, master.Call(b.Context(), calls.JobsWait.Method, &proto.JobWaitRequest{Job: started.Job, Wait: true}, &progress))
	}
	require.Equal(b, proto.NodeStatus_NODE_STATUS_OK, progress.Outcomes[0].Status)
}

func diskUse(b *testing.B, dir string) (mib float64) {
	b.Helper()
	require.NoError(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // The master may have just dropped it.
			mib += float64(info.Size()) / (1 << 20)
		}
		return nil
	}))
	return mib
}
