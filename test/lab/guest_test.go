//go:build lab && k8s

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// guest is a node with a kernel of its own, in an emulator. Only its minion can reach into it.
type guest struct {
	fleet *Fleet
	node  *Node
}

// newGuest reserves a name and an address. The disk is made at boot.
func newGuest(t *testing.T, f *Fleet, name string) guest {
	t.Helper()
	g := guest{f, f.Node(name)}
	require.NoError(t, g.node.reserve())
	return g
}

// onHost is where to put a file that the guest is to have on its disk.
func (g guest) onHost(t *testing.T, path string) string {
	t.Helper()
	path = g.fleet.path("nodes", g.node.Name, "files", path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// boot installs the minion and more packages outside the emulator, and waits until the minion answers.
func (g guest) boot(t *testing.T, role, kernelArguments string, packageFiles ...string) {
	t.Helper()
	f, name := g.fleet, g.node.Name
	system, err := output(exec.CommandContext(t.Context(), "bash", f.path("scripts", "guest-system.sh"), f.path("base")))
	require.NoError(t, err)
	token := f.Master.Run(t, "orchctl", "token", "create", "--id", name, "--role", role)
	settings := fmt.Sprintf("master: %s\ntoken: %s\n", f.Endpoint(), token)
	require.NoError(t, os.WriteFile(g.onHost(t, "/etc/orch/minion.yaml"), []byte(settings), 0o600))

	minion := filepath.Join(f.Share(), filepath.Base(f.Package("orch-minion", Version)))
	argv := []string{"bash", f.path("scripts", "guest.sh"), f.dir, name, g.node.number(), system, kernelArguments, minion}
	_, err = output(f.Hub(t.Context(), append(argv, packageFiles...)...))
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	err = retry(ctx, func() error {
		_, err := output(f.Master.Command(ctx, "orchctl", "exec", name, "test.ping"))
		return err
	})
	console, _ := os.ReadFile(f.path("nodes", name, "console.log"))
	require.NoError(t, err, "%s", console)
}

// sh runs a bash script through the minion, requires that it succeeds, and returns its output.
func (g guest) sh(t *testing.T, script string) string {
	t.Helper()
	g.fleet.State(t, "guest.sh", "#!/bin/bash\nset -euo pipefail\n"+script+"\n")
	var job struct {
		Nodes map[string]struct{ Return struct{ Stdout string } }
	}
	g.fleet.JSON(t, &job, "exec", g.node.Name, "cmd.script", "salt://guest.sh")
	return job.Nodes[g.node.Name].Return.Stdout
}
