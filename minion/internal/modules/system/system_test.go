package system

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

type node struct {
	function.Node
	command string
	after   []func(context.Context) error
}

func (n *node) RebootCommand() string                       { return n.command }
func (n *node) AfterJob(action func(context.Context) error) { n.after = append(n.after, action) }

func TestRebootWaitsForTheEndOfTheJob(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "rebooted")
	t.Setenv("MARK", mark)
	n := &node{command: `: > "$MARK"`}

	_, err := reboot(t.Context(), &function.Env{Node: n, Test: true}, rebootArgs{})
	require.NoError(t, err)
	require.Empty(t, n.after, "nothing reboots under test")

	_, err = reboot(t.Context(), &function.Env{Node: n}, rebootArgs{})
	require.NoError(t, err)
	assert.NoFileExists(t, mark)
	require.Len(t, n.after, 1)
	require.NoError(t, n.after[0](t.Context()))
	assert.FileExists(t, mark)

	_, err = reboot(t.Context(), &function.Env{Node: &node{}}, rebootArgs{})
	assert.ErrorContains(t, err, "no reboot command")
}

func TestOnlyTheShutdownMayEndTheRebootCommand(t *testing.T) {
	assert.NoError(t, runReboot(t.Context(), process.Shell("kill -TERM $$")))
	assert.EqualError(t, runReboot(t.Context(), process.Shell("echo denied >&2; exit 4")), "the reboot command exited with status 4: denied")
}
