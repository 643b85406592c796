//go:build lab

package lab

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// Version is that of the packages that a fleet starts with.
const Version = "0.1.0"

// Fleet is a lab whose node "orch" runs the master, from its package.
type Fleet struct {
	*Lab
	Master *Node
}

// StartFleet boots a master and the nodes, which have not joined it yet.
func StartFleet(t testing.TB, nodes ...string) *Fleet {
	t.Helper()
	return StartFleetOn(t, Debian12, nodes...)
}

// StartFleetOn is StartFleet with a choice of system.
func StartFleetOn(t testing.TB, suite Suite, nodes ...string) *Fleet {
	t.Helper()
	l := StartOn(t, suite, append([]string{"orch"}, nodes...)...)
	f := &Fleet{Lab: l, Master: l.Node("orch")}
	f.Offer(t, Version)
	f.Master.Install(t, f.Package("orchctl", Version), f.Package("orch-master", Version))
	return f
}

// Offer builds the checkout's packages as a version, and puts them where Package says.
func (l *Lab) Offer(t testing.TB, version string) {
	t.Helper()
	defer lockBuilds(t)()
	dir := filepath.Join(checkout(t), "bin", "lab", "packages", version)
	// Each run of `go test` has its binary at a path of its own, and builds a version once.
	stamp := dir + ".built-for"
	if last, _ := os.Readlink(stamp); last != os.Args[0] {
		cmd := exec.CommandContext(t.Context(), "deploy/package/build.sh", version, dir, runtime.GOARCH, "deb")
		cmd.Dir, cmd.Env = checkout(t), append(os.Environ(), "DEB_COMPRESSION=none")
		_, err := output(cmd)
		require.NoError(t, err)
		require.NoError(t, os.RemoveAll(stamp))
		require.NoError(t, os.Symlink(os.Args[0], stamp))
	}
	require.NoError(t, os.CopyFS(l.Share(), os.DirFS(dir)))
}

// Package is where nodes find a package that has been offered.
func (*Lab) Package(name, version string) string {
	return "/lab/share/" + name + "_" + version + "_" + runtime.GOARCH + ".deb"
}

// Token creates a join token for one node.
func (f *Fleet) Token(t testing.TB, roles ...string) string {
	t.Helper()
	argv := []string{"orchctl", "token", "create"}
	for _, role := range roles {
		argv = append(argv, "--role", role)
	}
	return f.Master.Run(t, argv...)
}

// Endpoint is where minions reach the master.
func (f *Fleet) Endpoint() string { return f.Master.Address() + ":4505" }

// Join installs the minion's package on a node and joins it to the master, as an operator would.
func (f *Fleet) Join(t testing.TB, name string, roles ...string) *Node {
	t.Helper()
	node := f.Node(name)
	node.Install(t, f.Package("orch-minion", Version))
	node.Run(t, "orch-minion", "join", "--master", f.Endpoint(), "--token", f.Token(t, roles...))
	return node
}

// State writes a file of the master's state tree.
func (f *Fleet) State(t testing.TB, path, text string) {
	t.Helper()
	f.Master.Write(t, "/srv/orch/states/"+path, text, 0o644)
}

// Pillar writes a file of the master's pillar tree.
func (f *Fleet) Pillar(t testing.TB, path, text string) {
	t.Helper()
	f.Master.Write(t, "/srv/orch/pillar/"+path, text, 0o644)
}

// JSON runs orchctl, requires that it succeeds, and decodes what it prints.
func (f *Fleet) JSON(t testing.TB, into any, args ...string) {
	t.Helper()
	text := f.Master.Run(t, append([]string{"orchctl", "-o", "json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(text), into), text)
}
