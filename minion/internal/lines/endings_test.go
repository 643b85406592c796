package lines_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
)

func TestWriteKeepsTheLinesThatStay(t *testing.T) {
	for _, c := range []struct {
		old   string
		lines []string
		want  string
	}{
		{"\ufeffa\r\nb\nc\r\r\n", []string{"a", "b", "c", "d"}, "\ufeffa\r\nb\nc\r\r\nd\r\n"},
		{"a\nb\r\nc\nd\r\ne\n", []string{"A", "b", "d", "E"}, "A\nb\r\nd\r\nE\n"},
		{"a\nb\r\nc\n", []string{"a", "B", "c"}, "a\nB\r\nc\n"},
		{"a\r\nb", []string{"A", "b"}, "A\r\nb"},
		{"a\r\nb", []string{"a", "b", "c"}, "a\r\nb\r\nc\r\n"},
		{"a\r\n", nil, ""},
	} {
		path := filepath.Join(t.TempDir(), "f")
		require.NoError(t, os.WriteFile(path, []byte(c.old), 0o600))
		require.NoError(t, lines.Write(path, c.lines))
		got, err := disk.Read(path)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, "%q", c.old)
	}
}
