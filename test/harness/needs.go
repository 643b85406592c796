package harness

import (
	"os"
	"os/exec"
	"testing"
)

// everyVariable is set by .ci/run, which installs every program that a test needs.
const everyVariable = "TEST_ORCH_EVERY"

// Need returns the path of another project's program. Without it the test is skipped, so that `make test` needs only Go. In CI it fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	Installed(t, err)
	return path
}

// Installed is Need for what is no program, given the error of a look for it.
func Installed(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv(everyVariable) != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("%v; .ci/run shows where to get it", err)
	}
}
