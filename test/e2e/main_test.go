// Package e2e tests the real programs, together, on loopback.
package e2e

import (
	"flag"
	"os"
	"runtime"
	"strconv"
	"testing"

	"orch/test/harness"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are cores, unless -parallel says otherwise.
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+4))
	os.Exit(harness.Main(m))
}
