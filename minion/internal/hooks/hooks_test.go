package hooks_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/hooks"
	"orch/proto"
)

func TestARecordIsReadBackOrIsNotWhole(t *testing.T) {
	path, hook := filepath.Join(t.TempDir(), "hooks"), &proto.HookRun{Migration: "v1-v2", Hook: "init", Run: "RUN"}
	file, err := hooks.Open(path, true)
	require.NoError(t, err)
	for _, isNew := range []bool{true, false} {
		added, err := file.Add(&proto.HookRecord{Done: []*proto.HookRun{hook}})
		require.NoError(t, err)
		assert.Equal(t, isNew, added)
	}
	file, err = hooks.Open(path, false)
	require.NoError(t, err)
	assert.True(t, file.Record().Whole)
	assert.Equal(t, "RUN", file.Find(hook).GetRun())

	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for length := range sound {
		require.NoError(t, os.WriteFile(path, sound[:length], 0o600))
		file, err = hooks.Open(path, false)
		require.ErrorContains(t, err, "damaged")
		assert.False(t, file.Record().Whole)
	}
	require.NoError(t, os.Remove(path))
	file, err = hooks.Open(path, false)
	require.NoError(t, err)
	assert.False(t, file.Record().Whole)
}
