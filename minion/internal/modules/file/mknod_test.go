package file_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

func TestMknod(t *testing.T) {
	b := statetest.New(t, file.States())
	mode := func() fs.FileMode {
		info, err := os.Lstat(b.Path("pipe"))
		require.NoError(t, err)
		return info.Mode()
	}
	b.Converge("file.mknod", "name", b.Path("pipe"), "ntype", "p")
	assert.Equal(t, fs.ModeNamedPipe|0o600, mode())
	b.Converge("file.mknod", "name", b.Path("pipe"), "ntype", "p", "mode", "0640")
	assert.Equal(t, fs.ModeNamedPipe|0o640, mode())

	change, err := b.Look("file.mknod", "name", os.DevNull, "ntype", "c", "major", 1, "minor", 3, "mode", "0666")
	require.NoError(t, err)
	assert.Nil(t, change.Apply)

	for _, c := range []struct {
		message   string
		arguments []any
	}{
		{"another type", []any{"name", b.Write("plain", "kept"), "ntype", "p"}},
		{"device number", []any{"name", os.DevNull, "ntype", "c", "major", 1, "minor", 5}},
		{"ntype is p, c or b", []any{"name", b.Path("new"), "ntype", "x"}},
		{"no major or minor", []any{"name", b.Path("new"), "ntype", "p", "minor", 1}},
		{"major is from 0", []any{"name", b.Path("new"), "ntype", "b", "major", 4096}},
	} {
		_, err := b.Look("file.mknod", c.arguments...)
		assert.ErrorContains(t, err, c.message)
	}
}
