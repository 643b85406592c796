package file_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

func withSecret(t *testing.T) *statetest.Bench {
	b := statetest.New(t, file.States())
	b.Env.Functions = function.NewTable(file.Functions())
	b.Env.Secrets.Add("old-horse")
	return b
}

func modeOf(t *testing.T, path string) string {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return disk.ModeOf(info.Mode()).String()
}

func TestANewFileWithASecretIsPrivate(t *testing.T) {
	b := withSecret(t)
	open := b.Write("open", "old-horse\n")
	for i, c := range [][2]string{
		{"managed", "contents: old-horse"},
		{"managed", "source: " + open},
		{"copy", "source: " + open},
		{"serialize", "dataset: {a: old-horse}"},
		{"append", "text: old-horse"},
		{"prepend", "text: old-horse"},
		{"keyvalue", "key: a, value: old-horse, create_if_missing: true"},
		{"line", "mode: insert, location: end, content: old-horse, create: true"},
	} {
		path := b.Path(value.Str(i))
		b.Converge("file."+c[0], on(t, path, c[1])...)
		assert.Equal(t, "0600", modeOf(t, path), c)
	}
	for _, call := range [][]any{{"write", b.Path("write"), "old-horse"}, {"append", b.Path("append"), "old-horse"}, {"copy", open, b.Path("copy")}} {
		_, err := b.Env.Call(t.Context(), "file."+value.Str(call[0]), call[1:], nil)
		require.NoError(t, err)
		assert.Equal(t, "0600", modeOf(t, b.Path(value.Str(call[0]))), call)
	}
	b.Converge("file.replace", on(t, open, "pattern: old, repl: new")...)
	assert.Equal(t, "0600", modeOf(t, open+".bak"))

	b.Tree["d/sub/secret"], b.Tree["d/plain"] = &fstest.MapFile{Data: []byte("{{ s }}")}, &fstest.MapFile{}
	b.Converge("file.recurse", on(t, b.Path("d"), "source: 'salt://d', template: jinja, context: {s: old-horse}")...)
	assert.Equal(t, "0600", modeOf(t, b.Path("d/sub/secret")))
	b.Converge("file.managed", "name", b.Path("usual"))
	assert.Equal(t, modeOf(t, b.Path("usual")), modeOf(t, b.Path("d/plain")))
	b.Converge("file.managed", on(t, b.Path("given"), "contents: old-horse, mode: 640")...)
	assert.Equal(t, "0640", modeOf(t, b.Path("given")))
}

func TestAnExistingFileKeepsItsModeWithAWarning(t *testing.T) {
	for state, arguments := range map[string]string{"file.managed": "contents: old-horse", "file.append": "text: old-horse"} {
		b := withSecret(t)
		require.NoError(t, os.Chmod(b.Write("f", ""), 0o644))
		b.Converge(state, on(t, b.Path("f"), arguments)...)
		assert.Equal(t, "0644", modeOf(t, b.Path("f")))
		change, err := b.Look(state, on(t, b.Path("f"), arguments)...)
		require.NoError(t, err)
		require.Len(t, change.Warnings, 1)
		assert.Contains(t, change.Warnings[0], "every user can read it")
	}
}

func TestNoDiffShowsASecretThatIsNoLongerMarked(t *testing.T) {
	b := withSecret(t)
	path := b.Write("f", "public\n")
	diff := func(state, arguments string) any { return b.Converge(state, on(t, path, arguments)...).At("diff") }
	assert.Contains(t, diff("file.append", "text: more"), "+more")
	assert.Equal(t, disk.Withheld, diff("file.append", "text: old-horse"))

	b.Env.Secrets = &secret.Set{}
	assert.Equal(t, disk.Withheld, diff("file.append", "text: beside it"))
	assert.Equal(t, disk.Withheld, diff("file.managed", "contents: none now"))
	assert.Contains(t, diff("file.managed", "contents: still none"), "-none now")
}

func TestNoDiffShowsAKeyOrAPasswordHash(t *testing.T) {
	b := statetest.New(t, file.States())
	for _, text := range []string{"-----BEGIN EC PRIVATE KEY-----\nAAAA\n", "root:$y$j9T$salt$hash:1::::::\n"} {
		assert.Equal(t, disk.Withheld, b.Converge("file.append", "name", b.Write("f", text), "text", "x").At("diff"))
	}
}
