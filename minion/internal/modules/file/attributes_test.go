package file_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
	"orch/test/harness"
)

func TestAFileHasJustItsAttributes(t *testing.T) {
	lsattr := harness.Need(t, "lsattr")
	b := statetest.New(t, file.States())
	path := b.Path("f")
	listed := func() string {
		out, err := exec.Command(lsattr, path).Output()
		require.NoError(t, err)
		return strings.NewReplacer("-", "", "e", "").Replace(strings.Fields(string(out))[0])
	}
	change, err := b.Look("file.managed", "name", path, "create", false, "attrs", "d")
	require.NoError(t, err)
	assert.Nil(t, change.Apply)

	changes := b.Converge("file.managed", "name", path, "contents", "one", "attrs", "Ade")
	assert.Equal(t, "{'old': '', 'new': 'dA'}", value.Repr(changes.At("attrs")))
	assert.Equal(t, "dA", listed())

	changes = b.Converge("file.managed", "name", path, "contents", "two", "attrs", "dA")
	assert.False(t, changes.Has("attrs"))
	assert.Equal(t, "dA", listed(), "new content is a new inode")

	changes = b.Converge("file.managed", "name", path, "contents", "two", "attrs", "d")
	assert.Equal(t, "{'attrs': {'old': 'dA', 'new': 'd'}}", value.Repr(changes))
	assert.Equal(t, "d", listed())

	_, err = b.Look("file.managed", "name", path, "attrs", "+i")
	assert.ErrorContains(t, err, "chattr's letters sucSiadAjC, not '+'")
}
