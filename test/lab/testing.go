//go:build lab

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Start boots a lab of its own for a test, and takes it down when the test ends or its process dies.
// With ORCH_LAB_KEEP set, the lab of a failed test stays up to be looked at.
func Start(t testing.TB, nodes ...string) *Lab {
	t.Helper()
	return StartOn(t, Debian12, nodes...)
}

// StartOn is Start with a choice of system.
func StartOn(t testing.TB, suite Suite, nodes ...string) *Lab {
	t.Helper()
	keep := os.Getenv("ORCH_LAB_KEEP") != ""
	l, err := up(t.Context(), "test-"+strings.ToLower(rand.Text()[:8]), suite, keep, nodes)
	require.NoError(t, err)
	t.Cleanup(func() {
		if keep && t.Failed() {
			t.Logf("the lab is still up; end it with: make lab-down LAB=%s", l.Name)
			return
		}
		require.NoError(t, l.Down())
	})
	return l
}

// Build compiles one of the project's programs, such as orch-minion, and returns the path of the static binary.
// The binary is kept in the checkout's bin/lab, so only the first call links it.
func Build(t testing.TB, program string) string {
	t.Helper()
	path := filepath.Join(checkout(t), "bin", "lab", program)
	defer lockBuilds(t)()
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, "orch/cmd/"+program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(cmd)
	require.NoError(t, err)
	return path
}

func checkout(t testing.TB) string {
	t.Helper()
	goMod, err := output(exec.CommandContext(t.Context(), "go", "env", "GOMOD"))
	require.NoError(t, err)
	return filepath.Dir(goMod)
}

// lockBuilds makes tests take turns to write to the checkout's bin/lab.
func lockBuilds(t testing.TB) (unlock func()) {
	t.Helper()
	dir := filepath.Join(checkout(t), "bin", "lab")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	lock := flock.New(filepath.Join(dir, "lock"))
	require.NoError(t, lock.Lock())
	return func() { lock.Close() }
}

// Result is how a command ended. Both streams are trimmed.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs a command in the node, and leaves its exit status for the test to judge.
func (n *Node) Try(t testing.TB, argv ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	// Not the test's context, which has ended by the time that its cleanups run.
	cmd := n.Command(context.Background(), argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return Result{strings.TrimSpace(stdout.String()), strings.TrimSpace(stderr.String()), cmd.ProcessState.ExitCode()}
}

// Run runs a command in the node, requires that it succeeds, and returns its trimmed output.
func (n *Node) Run(t testing.TB, argv ...string) string {
	t.Helper()
	result := n.Try(t, argv...)
	require.Zero(t, result.Code, "%s: %q\n%s\n%s", n.Name, argv, result.Stdout, result.Stderr)
	return result.Stdout
}

// Sh is Run for a bash script, which stops at its first error.
func (n *Node) Sh(t testing.TB, script string) string {
	t.Helper()
	return n.Run(t, "bash", "-euo", "pipefail", "-c", script)
}

// Await is Sh, repeated until the script succeeds or the time is up.
func (n *Node) Await(t testing.TB, timeout time.Duration, script string) (stdout string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	require.NoError(t, retry(ctx, func() (err error) {
		stdout, err = output(n.Command(t.Context(), "bash", "-euo", "pipefail", "-c", script))
		return err
	}), "%s: %s", n.Name, script)
	return stdout
}

// Install installs packages from the lab's repository, or package files that are in the node.
func (n *Node) Install(t testing.TB, packages ...string) {
	t.Helper()
	n.Run(t, append([]string{"apt-get", "install", "-qq"}, packages...)...)
}

// Write creates a file in the node, and the directories above it.
func (n *Node) Write(t testing.TB, path, content string, mode fs.FileMode) {
	t.Helper()
	cmd := n.Command(t.Context(), "install", "-D", "-m", fmt.Sprintf("%o", mode.Perm()), "/dev/stdin", path)
	cmd.Stdin = strings.NewReader(content)
	_, err := output(cmd)
	require.NoError(t, err)
}

// Copy copies a file of the host into the node, with its mode.
func (n *Node) Copy(t testing.TB, hostPath, path string) {
	t.Helper()
	info, err := os.Stat(hostPath)
	require.NoError(t, err)
	content, err := os.ReadFile(hostPath)
	require.NoError(t, err)
	n.Write(t, path, string(content), info.Mode())
}

// BootID changes with each boot.
func (n *Node) BootID(t testing.TB) string {
	t.Helper()
	return n.Run(t, "cat", "/proc/sys/kernel/random/boot_id")
}

// AwaitBoot waits until the node is up again after the boot with the given ID.
func (n *Node) AwaitBoot(t testing.TB, oldID string) {
	t.Helper()
	require.NoError(t, n.awaitBoot(t.Context(), oldID))
}

// Reboot reboots the node and waits for it.
func (n *Node) Reboot(t testing.TB) {
	t.Helper()
	id := n.BootID(t)
	n.Try(t, "systemctl", "reboot") // The reboot may end the command before it exits.
	n.AwaitBoot(t, id)
}
