//go:build lab && sites

package lab

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var tools = flag.String("tools", "", "a regular expression for the tools that BenchmarkHighstate measures")

// BenchmarkHighstate has a node run BenchmarkSite of test/bench, and passes on what that prints.
func BenchmarkHighstate(b *testing.B) {
	l := Start(b, "n1")
	n := l.Node("n1")
	n.Copy(b, Build(b, "orch-minion"), "/usr/bin/orch-minion")
	_, err := output(exec.CommandContext(b.Context(), "go", "test", "-c", "-tags", "lab", "-o", filepath.Join(l.Share(), "bench"), "orch/test/bench"))
	require.NoError(b, err)
	if salt := os.Getenv("ORCH_LAB_SALT"); salt != "" {
		require.FileExists(b, filepath.Join(salt, "salt-call"))
		_, err := output(exec.CommandContext(b.Context(), "cp", "--archive", salt+"/.", filepath.Join(l.Share(), "salt")))
		require.NoError(b, err)
	}
	offerSitePackages(b, n)
	// The other tools start no daemon, and never see the network.
	n.Write(b, "/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
	n.Sh(b, `unshare --net apt-get install -qq cfengine3 puppet-agent ansible-core python3-apt time
		rm /usr/sbin/policy-rc.d`)

	const script = `ip link set lo up
		PATH=$PATH:/lab/share/salt TEST_ORCH_BIN=/usr/bin exec /lab/share/bench -test.bench "^BenchmarkSite$/$0" -test.benchtime 1x`
	bench := n.Command(b.Context(), "unshare", "--net", "sh", "-ec", script, "("+*tools+")")
	bench.Stdout, bench.Stderr = os.Stdout, os.Stderr
	require.NoError(b, bench.Run())
	b.ReportMetric(0, "ns/op")
}
