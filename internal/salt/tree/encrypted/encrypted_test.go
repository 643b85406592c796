package encrypted

import (
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/tree"
	"orch/proto"
)

// FuzzReplace holds that every line keeps its number, so that errors point at the right one.
func FuzzReplace(f *testing.F) {
	f.Add("a: " + Write([]byte("age-encryption.org/v1")) + " # note\r\nb: 1\n")
	f.Add("a: !age |\n  -----BEGIN AGE ENCRYPTED FILE-----\n  YWdl\n  -----END AGE ENCRYPTED FILE-----\nb: !age\n  YWdl\n")
	f.Fuzz(func(t *testing.T, text string) {
		files := tree.FS{
			Index:   tree.NewIndex(&proto.Manifest{Files: []*proto.File{{Path: "a.sls", Hash: "x"}}}),
			Content: func(*proto.File) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
		}
		replaced, err := fs.ReadFile(Replace(files, func(v Value) string {
			require.Contains(t, strings.Split(text, "\n")[v.At.Line-1], tag)
			return "word"
		}), "a.sls")
		require.NoError(t, err)
		require.Equal(t, strings.Count(text, "\n"), strings.Count(string(replaced), "\n"))
		require.NotContains(t, string(replaced), tag+" YWdl")
	})
}
