package file_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

// What Salt's results can judge is in test/conformance. This is the rest.

func TestTheDiffIsPredictedAndReported(t *testing.T) {
	b := statetest.New(t, file.States())
	arguments := []any{"name", b.Write("f", "old\n"), "contents", "new", "mode", 400}
	want := value.NewDict("diff", "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n", "mode", "0400")

	change, err := b.Look("file.managed", arguments...)
	require.NoError(t, err)
	assert.Equal(t, value.Repr(want), value.Repr(change.Changes))
	assert.Equal(t, "old\n", b.Read("f"))
	assert.Equal(t, value.Repr(want), value.Repr(b.Converge("file.managed", arguments...)))

	hidden := b.Converge("file.managed", "name", b.Path("f"), "contents", "secret", "show_changes", false)
	assert.Equal(t, "<show_changes=False>", hidden.At("diff"))
}

// hashedTree knows its hashes and sizes, and counts how often it is read.
type hashedTree struct {
	files fstest.MapFS
	opens int
}

func (h *hashedTree) Open(name string) (fs.File, error) {
	h.opens++
	return h.files.Open(name)
}

func (h *hashedTree) Stat(name string) (fs.FileInfo, error) { return h.files.Stat(name) }

func (h *hashedTree) Hash(name string) (string, error) {
	return fmt.Sprintf("%x", sha256.Sum256(h.files[name].Data)), nil
}

func TestALargeSourceIsFetchedOnlyToBeWritten(t *testing.T) {
	b := statetest.New(t, file.States())
	tree := &hashedTree{files: fstest.MapFS{"big": {Data: []byte(strings.Repeat("n", 2*disk.MaxDiff))}}}
	b.Env.Files = tree
	changes := b.Converge("file.managed", "name", b.Write("big", strings.Repeat("o", 2*disk.MaxDiff)), "source", "salt://big")
	assert.Equal(t, "Replace large file", changes.At("diff"))
	assert.Equal(t, 1, tree.opens)
}

func TestADownloadWithTheWrongHashChangesNothing(t *testing.T) {
	b := statetest.New(t, file.States())
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"f": {Data: []byte("new")}}))
	defer server.Close()
	arguments := []any{"name", b.Write("f", "old"), "source", server.URL + "/f", "keep_source", false, "source_hash"}
	_, err := b.Try("file.managed", append(arguments, strings.Repeat("1", 64))...)
	require.ErrorContains(t, err, "source_hash says")
	assert.Equal(t, "old", b.Read("f"))
	b.Converge("file.managed", append(arguments, fmt.Sprintf("%x", sha256.Sum256([]byte("new"))))...)
	assert.Equal(t, "new", b.Read("f"))
}

func TestCachedDownloadsOnce(t *testing.T) {
	b := statetest.New(t, file.States())
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"f": {Data: []byte("new")}}))
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("new")))
	b.Converge("file.cached", "name", server.URL+"/f", "source_hash", sum)
	server.Close()
	b.Converge("file.managed", "name", b.Path("f"), "source", server.URL+"/f", "source_hash", sum)
	assert.Equal(t, "new", b.Read("f"))
}

func TestALinkIsReplacedWhenItIsNotFollowed(t *testing.T) {
	b := statetest.New(t, file.States())
	require.NoError(t, os.Symlink(b.Write("real", "old"), b.Path("link")))
	b.Converge("file.managed", "name", b.Path("link"), "contents", "new", "follow_symlinks", false)
	assert.Equal(t, []string{"old", "new\n"}, []string{b.Read("real"), b.Read("link")})
}

func TestRecurseCanKeepLinks(t *testing.T) {
	b := statetest.New(t, file.States())
	b.Tree["d/f"] = &fstest.MapFile{Data: []byte("f")}
	b.Tree["d/link"] = &fstest.MapFile{Data: []byte("f"), Mode: fs.ModeSymlink}
	b.Converge("file.recurse", "name", b.Path("d"), "source", "salt://d", "keep_symlinks", true)
	target, err := os.Readlink(b.Path("d/link"))
	require.NoError(t, err)
	assert.Equal(t, "f", target)
}

func TestBinaryContentIsWrittenAsItIs(t *testing.T) {
	const picture = "\xff\xd8\xff\xe0\x00\x10JFIF\r\n{{"
	b := statetest.New(t, file.States())
	b.Tree["picture"] = &fstest.MapFile{Data: []byte(picture)}
	b.Converge("file.managed", "name", b.Path("a"), "source", "salt://picture", "template", "jinja")
	b.Converge("file.managed", "name", b.Path("b"), "contents", value.Bytes(picture))
	assert.Equal(t, []string{picture, picture}, []string{b.Read("a"), b.Read("b")})
}

func TestBackup(t *testing.T) {
	b := statetest.New(t, file.States())
	b.Converge("file.managed", "name", b.Write("f", "old"), "contents", "new", "backup", "minion")
	backups, err := filepath.Glob(filepath.Join(b.Env.Node.CacheDir(), "file_backup", b.Path("f_*")))
	require.NoError(t, err)
	require.Len(t, backups, 1)
	text, err := disk.Read(backups[0])
	require.NoError(t, err)
	assert.Equal(t, "old", text)
}

func TestEditsKeepLineEndingsMarksAndOtherEncodings(t *testing.T) {
	const start = "\ufeffa=1\r\n#caf\xe9\r\n"
	for _, c := range []struct {
		state     string
		arguments []any
		want      string
	}{
		{"file.append", []any{"text", "b=2"}, start + "b=2\r\n"},
		{"file.prepend", []any{"text", "b=2", "header", true}, "\ufeffb=2\r\na=1\r\n#caf\xe9\r\n"},
		{"file.replace", []any{"pattern", "^a=1", "repl", "a=2"}, "\ufeffa=2\r\n#caf\xe9\r\n"},
		{"file.replace", []any{"pattern", "^z", "repl", "b", "append_if_not_found", true}, start + "b\r\n"},
		{"file.comment", []any{"regex", "^a=1$"}, "\ufeff#a=1\r\n#caf\xe9\r\n"},
		{"file.uncomment", []any{"regex", "caf"}, "\ufeffa=1\r\ncaf\xe9\r\n"},
		{"file.keyvalue", []any{"key", "a", "value", 2}, "\ufeffa=2\r\n#caf\xe9\r\n"},
		{"file.line", []any{"mode", "ensure", "after", "a=1", "content", "b"}, "\ufeffa=1\r\nb\r\n#caf\xe9\r\n"},
		{"file.blockreplace", []any{"marker_start", "<", "marker_end", ">", "content", "b", "append_if_not_found", true}, start + "<\r\nb\r\n>\r\n"},
	} {
		t.Run(c.state, func(t *testing.T) {
			b := statetest.New(t, file.States())
			b.Converge(c.state, append(c.arguments, "name", b.Write("f", start))...)
			assert.Equal(t, c.want, b.Read("f"))
		})
	}
}

func TestWhatWouldLoseDataIsRefused(t *testing.T) {
	b := statetest.New(t, file.States())
	inner := b.Write("dir/inner", "precious")
	require.NoError(t, os.Symlink("dir", b.Path("alias")))
	for _, c := range []struct {
		state, message string
		arguments      []any
	}{
		{"file.absent", "not an absolute path", []any{"name", ""}},
		{"file.absent", "refusing", []any{"name", "//."}},
		{"file.directory", "refusing", []any{"name", "/", "clean", true}},
		{"file.copy", "one holds the other", []any{"name", b.Path("dir"), "source", inner, "force", true}},
		{"file.copy", "one holds the other", []any{"name", b.Path("dir/copy"), "source", b.Path("dir")}},
		{"file.rename", "the same", []any{"name", b.Path("alias/inner"), "source", inner, "force", true}},
		{"file.replace", "binary", []any{"name", b.Write("binary", "a\x00"), "pattern", "a", "repl", "b"}},
		{"file.serialize", "cannot merge", []any{"name", inner, "dataset", value.NewDict("a", 1), "merge_if_exists", true}},
	} {
		_, err := b.Look(c.state, c.arguments...) // The first half alone, so that a fault here removes nothing.
		assert.ErrorContains(t, err, c.message, c.state)
	}
}

func TestRecursionStaysInsideTheDirectory(t *testing.T) {
	b := statetest.New(t, file.States())
	outside := b.Write("outside/f", "precious")
	before, err := os.Stat(outside)
	require.NoError(t, err)
	b.Write("dir/sub/own", "")
	require.NoError(t, os.Symlink(outside, b.Path("dir/to-file")))
	require.NoError(t, os.Symlink(b.Path("outside"), b.Path("dir/to-dir")))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
	}

	b.Converge("file.directory", "name", b.Path("dir"), "mode", 711, "user", owner, "recurse", value.NewList("mode", "user"))
	own, err := os.Stat(b.Path("dir/sub/own"))
	require.NoError(t, err)
	assert.Zero(t, disk.Perms{UID: &owner, Mode: new(disk.Mode(0o711))}.Lacking(own))
	b.Converge("file.directory", "name", b.Path("dir"), "clean", true)
	after, err := os.Stat(outside)
	require.NoError(t, err)
	assert.Equal(t, disk.PermsOf(before), disk.PermsOf(after))
}

func TestFunctionsThatWrite(t *testing.T) {
	b := statetest.New(t, nil)
	b.Env.Functions = function.NewTable(file.Functions())
	call := func(name string, positional ...any) any {
		v, err := b.Env.Call(t.Context(), name, positional, nil)
		require.NoError(t, err, name)
		return v
	}
	call("file.makedirs", b.Path("a/b/f"))
	call("file.write", b.Write("a/b/f", "\x00binary"), "two")
	call("file.append", b.Path("a/b/f"), "three", 4)
	call("file.prepend", b.Path("a/b/f"), "one")
	assert.Contains(t, call("file.replace", b.Path("a/b/f"), "4", "four"), "+four")
	call("file.set_mode", b.Path("a/b/f"), 600)
	call("file.copy", b.Path("a/b/f"), b.Path("copy"))
	call("file.rename", b.Path("copy"), b.Path("moved"))
	call("file.symlink", "moved", b.Path("link"))
	assert.Equal(t, "one\ntwo\nthree\nfour\n", b.Read("link"))
	assert.Equal(t, "0600", call("file.get_mode", b.Path("link")))
	assert.Equal(t, true, call("file.contains_regex", b.Path("link"), "^th"))
	assert.Equal(t, []any{true, false}, []any{call("file.remove", b.Path("a")), call("file.remove", b.Path("a"))})
}

func BenchmarkUnchangedTemplate(b *testing.B) {
	bench := statetest.New(b, file.States())
	bench.Tree["t.j2"] = &fstest.MapFile{Data: []byte("port={{ port }}\n{% for i in range(5) %}line {{ i }}\n{% endfor %}")}
	owner := strconv.Itoa(os.Geteuid())
	if owner == "0" {
		owner = "root"
	}
	arguments := []any{"name", bench.Path("f"), "source", "salt://t.j2", "template", "jinja", "context", value.NewDict("port", 80), "user", owner, "mode", 644}
	bench.Converge("file.managed", arguments...)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := bench.Look("file.managed", arguments...); err != nil {
			b.Fatal(err)
		}
	}
}
