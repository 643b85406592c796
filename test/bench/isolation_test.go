package bench

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// isolate returns nil only where there is no network but loopback, since other tools' fact gatherers probe cloud addresses.
// Anywhere else, it starts this program again in such a namespace.
func isolate() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	leadsOut := func(link net.Interface) bool { return link.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }
	if !slices.ContainsFunc(links, leadsOut) {
		return nil
	}
	// These may download modules. If they fail, the benchmarks that need them say why.
	_ = exec.Command("go", "list", "-deps", "orch/cmd/...").Run()
	_, _ = buildRelease()

	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	argv := []string{unshare, "--net"}
	if os.Geteuid() != 0 {
		argv = append(argv, "--map-root-user")
	}
	argv = append(argv, "sh", "-c", `ip link set lo up && exec "$@"`, "-")
	return syscall.Exec(unshare, append(argv, os.Args...), os.Environ())
}

// release is the version that some goals are set against.
func release(b *testing.B) version {
	b.Helper()
	dir, err := buildRelease()
	require.NoError(b, err)
	return version(dir)
}

// buildRelease keeps the programs in the checkout's bin.
func buildRelease() (dir string, err error) {
	if dir = os.Getenv(harness.ReleasedBinVariable); dir != "" {
		return dir, nil
	}
	if dir, err = filepath.Abs("../../bin/" + harness.ReleaseCommit); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := harness.BuildRelease(dir+".new", "./cmd/...", "./minion/internal/swarm"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".new", dir)
}
