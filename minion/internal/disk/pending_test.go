package disk_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/disk"
)

func TestAPendingPathIsKnownByEveryName(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("d/inner", 0o755))
	require.NoError(t, os.WriteFile("d/old", nil, 0o644))
	require.NoError(t, os.Link("d/old", "hard"))
	for name, target := range map[string]string{"via": "d", "deep": "d/inner", "dangling": "deep/../new", "loop": "loop"} {
		require.NoError(t, os.Symlink(target, name))
	}
	var pending disk.Pending
	assert.False(t, pending.Add("missing/new"))
	require.True(t, pending.Add("d/old"))
	require.True(t, pending.Add("via/new"))
	for path, want := range map[string]bool{
		"d/new": true, "d/NEW": true, "d/new/inside": true, "via/old": true, "hard": true, "dangling": true, "loop": true,
		"new": false, "d": false, "d/other": false, "via/other": false,
	} {
		assert.Equal(t, want, pending.Affects(path), path)
	}
	require.True(t, pending.Add("via"))
	assert.True(t, pending.Affects("via/other"))
	assert.False(t, pending.Affects("d/other"))
}
