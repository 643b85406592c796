package file_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

// on returns the arguments, which are the inside of a YAML mapping, of a state for the file at path.
func on(t *testing.T, path, arguments string) []any {
	loaded, err := saltyaml.Load("{" + arguments + "}")
	require.NoError(t, err)
	pairs := []any{"name", path}
	for key, v := range loaded.(*value.Dict).All() {
		pairs = append(pairs, key, v)
	}
	return pairs
}

const webBlock = "marker_start: '# BEGIN web', marker_end: '# END web', content: new"

func TestAnEditChangesWhatItNamesOnce(t *testing.T) {
	for _, c := range []struct{ state, arguments, before, want string }{
		{"append", "text: allow 1 0", "allow 10\n", "allow 10\nallow 1 0\n"},
		{"append", "text: [a = 1, b]", "a=1\n", "a=1\nb\n"},
		{"append", "text: allow 1, ignore_whitespace: false", "allow 10\n#allow 1\n", "allow 10\n#allow 1\nallow 1\n"},
		{"append", `text: "a\nb", ignore_whitespace: false`, "x\r\n", "x\r\na\r\nb\r\n"},
		{"replace", `pattern: '\r$', repl: ''`, "a\r\nb\r\n", "a\nb\n"},
		{"replace", `pattern: '^a=[^\r\n]*$', repl: a=2`, "a=1\r\nb\n", "a=2\r\nb\n"},
		{"replace", `pattern: '^a\nb$', repl: 'c\nd\ne'`, "a\r\nb\r\n", "c\r\nd\r\ne\r\n"},
		{"replace", `pattern: '^a\s.*', repl: 'a\t2', append_if_not_found: true`, "b", "b\na\t2\n"},
		{"replace", `pattern: '^z', repl: "a\nb", append_if_not_found: true`, "x\r\n", "x\r\na\r\nb\r\n"},
		{"comment", `regex: '^a|^b'`, "b\nc\n", "#b\nc\n"},
		{"uncomment", `regex: ERROR, char: 'REM '`, "REM ERROR\n", "ERROR\n"},
		{"uncomment", `regex: /usr, char: //`, "///usr\n", "/usr\n"},
		{"keyvalue", `key: a, value: 2`, "[s]\n  a = 1\n  ab = 1", "[s]\n  a=2\n  ab = 1"},
		{"keyvalue", `key_values: {a: 1, b: 2}, separator: ' = '`, "a\t=1\nb=1", "a\t=1\nb = 2"},
		{"keyvalue", `key: A, value: 2, separator: ' '`, "A 1\nMatch x\n  A 3\n", "A 2\nMatch x\n  A 3\n"},
		{"keyvalue", `key: A, value: 2, separator: ' ', uncomment: '#'`, "# A is set below\nA 1\n", "# A is set below\nA 2\n"},
		{"keyvalue", `key: a, value: 2, count: -1, append_if_not_found: true`, "b=1\n", "b=1\na=2\n"},
		{"keyvalue", `key: a, value: 2`, "[s]\na=1\n\n# see:\na=3\n[t] ; why\na=4\n", "[s]\na=2\n\n# see:\n[t] ; why\na=4\n"},
		{"keyvalue", `key: A, value: 2, separator: ' '`, "A 1\nMatch x\nA 3\n", "A 2\nMatch x\nA 3\n"},
		{"keyvalue", `key: a, value: 2, separator: ': '`, "s:\n  a: 1\nt:\n  a: 3\n", "s:\n  a: 2\nt:\n  a: 3\n"},
		{"keyvalue", `key: a, value: 2, count: 0`, "[s]\na=1\n[t]\na=3\n", "[s]\n[t]\n"},
		{"keyvalue", `key_values: {A: no, B: on}, separator: ' '`, "A yes\nB off\n", "A no\nB on\n"},
		{"keyvalue", `key: A, value: 2, separator: ' ', uncomment: '#'`, "# A and B\n#A 1\n", "# A and B\nA 2\n"},
		{"line", `mode: delete, match: 10.0.0.1`, "10.0.0.1 a\n10.0.0.10 b\n110.0.0.1 c\n", "10.0.0.10 b\n110.0.0.1 c\n"},
		{"line", `mode: delete, content: a.b`, "a-b\n a.b\n#a.b\na.b", "a-b\n#a.b\n"},
		{"line", `mode: delete, match: ^a`, "a1\nb \na2\nc ", "b \nc "},
		{"line", `mode: replace, content: allow 1`, "allow 10\n#allow 1\n", "allow 10\nallow 1\n"},
		{"line", `mode: replace, match: ^a, content: "a\nb"`, "a=1\r\nc\r\n", "a\r\nb\r\nc\r\n"},
		{"line", `mode: ensure, after: Port, content: Port 2`, "Port 1 ", "Port 1 \nPort 2"},
		{"line", `mode: ensure, after: allow 1, content: x`, "allow 10\nallow 1\n", "allow 10\nallow 1\nx\n"},
		{"line", `mode: ensure, after: '^\[a', content: x`, "[a]\n[b]\nx\n", "[a]\nx\n[b]\nx\n"},
		{"line", `mode: ensure, after: Host a, content: x`, "Host a\nHost b\nx\n", "Host a\nx\nHost b\nx\n"},
		{"line", `mode: ensure, before: exit, content: "a\nb\n"`, "exit\n", "a\nb\nexit\n"},
		{"line", `mode: insert, location: end, content: b`, "a\n", "a\nb\n"},
		{"line", `mode: insert, location: start, content: b`, "a\n", "b\na\n"},
		{"blockreplace", webBlock, "  # BEGIN web\nold\n  # END web", "  # BEGIN web\nnew\n  # END web"},
		{"blockreplace", webBlock, "see # BEGIN web\nx\n# BEGIN web\n# END web\n", "see # BEGIN web\nx\n# BEGIN web\nnew\n# END web\n"},
		{"blockreplace", webBlock + ", append_if_not_found: true", "# BEGIN web-2\n# END web-2\n", "# BEGIN web-2\n# END web-2\n# BEGIN web\nnew\n# END web\n"},
		{"blockreplace", webBlock + ", append_if_not_found: true", "# BEGIN web old\n# END web old\n", "# BEGIN web old\n# END web old\n# BEGIN web\nnew\n# END web\n"},
		{"blockreplace", webBlock + ", append_if_not_found: true", "# BEGIN web old\nx\n# END web\n", "# BEGIN web old\nx\n# END web\n# BEGIN web\nnew\n# END web\n"},
		{"blockreplace", webBlock + ", append_if_not_found: true", "# BEGIN web (do not edit)\n# END web\n", "# BEGIN web (do not edit)\nnew\n# END web\n"},
		{"blockreplace", "marker_start: BEGIN, marker_end: END, content: new", "<!-- BEGIN -->\n<!-- END -->\n", "<!-- BEGIN -->\nnew\n<!-- END -->\n"},
		{"blockreplace", "marker_start: BEGIN, marker_end: END, content: new, append_newline: false", "BEGIN\noldEND\n", "BEGIN\nnewEND\n"},
		{"blockreplace", "marker_start: '##', marker_end: '##', content: new", "##\nold\n##\n", "##\nnew\n##\n"},
		{"serialize", "dataset: {b: 2}, merge_if_exists: true", "\ufeff# why\r\nz: 1\r\n", "\ufeff# why\r\nz: 1\r\nb: 2\r\n"},
	} {
		t.Run(c.state+" "+c.arguments, func(t *testing.T) {
			b := statetest.New(t, file.States())
			b.Converge("file."+c.state, on(t, b.Write("f", c.before), c.arguments)...)
			assert.Equal(t, c.want, b.Read("f"))
		})
	}
}

func TestAnEditThatWouldGoWrongIsRefused(t *testing.T) {
	b := statetest.New(t, file.States())
	for _, c := range []struct{ state, arguments, before, message string }{
		{"replace", `pattern: '^(a=).*', repl: '\g<1>2', append_if_not_found: true`, "b\n", "not_found_content"},
		{"replace", `pattern: '^a.*', repl: a`, "a=1\rb=2\r", "CR alone"},
		{"keyvalue", `key: a, value: "1\n2"`, "a=1\n", "one line"},
		{"replace", `pattern: '', repl: a`, "b\n", "is empty"},
		{"comment", `regex: ''`, "b\n", "is empty"},
		{"blockreplace", `marker_start: null, append_if_not_found: true`, "", "is empty"},
		{"append", `text: [a, null]`, "", "no value"},
		{"managed", `contents: []`, "a\n", "empty list"},
		{"blockreplace", webBlock, "# BEGIN web\nprecious\n# BEGIN web\n# END web\n", "line 1"},
		{"blockreplace", webBlock, "# BEGIN web a\n# END web a\n# BEGIN web b\n# END web b\n", "lines 1 and 3"},
		{"blockreplace", `marker_start: A, marker_end: B, content: "x\nB"`, "A\nB\n", "holds a marker"},
		{"symlink", `target: ./f, force: true`, "", "itself"},
		{"symlink", `target: f/inside, force: true`, "", "itself"},
	} {
		_, err := b.Look("file."+c.state, on(t, b.Write("f", c.before), c.arguments)...)
		assert.ErrorContains(t, err, c.message, c.arguments)
	}
	require.NoError(t, os.Symlink("f", b.Path("link")))
	_, err := b.Look("file.symlink", "name", b.Path("f"), "target", "link", "force", true)
	require.ErrorContains(t, err, "itself")
	_, err = b.Look("file.rename", "name", b.Path("f"), "source", b.Path("link"), "force", true)
	require.ErrorContains(t, err, "the same")
	b.Tree["utf16"] = &fstest.MapFile{Data: []byte("\xff\xfe{\x00{\x00")}
	_, err = b.Look("file.managed", "name", b.Path("f"), "source", "salt://utf16", "template", "jinja")
	require.ErrorContains(t, err, "not UTF-8")
}

func TestEditsLeaveEveryOtherByte(t *testing.T) {
	others := []string{"", " ", "port2=1", "xport=1", "#port2=1", "caf\xe9 \xff", "größe\t", "\tkey = v ", "# BEGIN web2", "# END web2", "a\rb"}
	random := rand.New(rand.NewPCG(1, 2))
	ending := func() string { return []string{"\n", "\r\n"}[random.IntN(2)] }
	filler := func() (text string) {
		for range random.IntN(5) {
			text += others[random.IntN(len(others))] + ending()
		}
		return text
	}
	b := statetest.New(t, file.States())
	b.Tree["patch"] = &fstest.MapFile{Data: []byte("--- f\n+++ f\n@@ -1 +1 @@\n-port=1\n+port=2\n")}
	for _, c := range []struct{ state, arguments, before, after string }{
		{"replace", `pattern: '^port=\d+$', repl: port=2, backup: false`, "port=1\n", "port=2\n"},
		{"replace", `pattern: '^port=.*\n', repl: '', backup: false`, "port=1\n", ""},
		{"keyvalue", `key: port, value: 2`, "port = 1\n", "port=2\n"},
		{"line", `mode: replace, match: '^port=\d$', content: port=2`, "port=1\n", "port=2\n"},
		{"line", `mode: delete, content: port=1`, "port=1\n", ""},
		{"comment", `regex: ^port=1$, backup: false`, "port=1\n", "#port=1\n"},
		{"uncomment", `regex: ^port=1$, backup: false`, "#port=1\n", "port=1\n"},
		{"blockreplace", webBlock + ", backup: false", "# BEGIN web\nold\n# END web\n", "# BEGIN web\nnew\n# END web\n"},
		{"patch", `source: 'salt://patch'`, "port=1\n", "port=2\n"},
	} {
		for range 20 {
			head := []string{"", "\ufeff"}[random.IntN(2)] + filler()
			tail, newline := filler()+[]string{"", "last "}[random.IntN(2)], ending()
			around := func(text string) string { return head + strings.ReplaceAll(text, "\n", newline) + tail }
			b.Converge("file."+c.state, on(t, b.Write("f", around(c.before)), c.arguments)...)
			require.Equal(t, around(c.after), b.Read("f"), "%s of %q", c.state, around(c.before))
		}
	}
}

func TestLinesThatShareAPlaceAreEachAddedOnce(t *testing.T) {
	for _, place := range []string{
		"mode: ensure, after: top", "mode: ensure, before: end", "mode: ensure, after: top, before: end",
		"mode: insert, after: top, before: end", "mode: insert, location: end",
	} {
		b := statetest.New(t, file.States())
		path := b.Write("f", "top\nend\n")
		for _, content := range slices.Repeat([]string{"one", "two", "three"}, 2) {
			_, err := b.Try("file.line", on(t, path, place+", content: "+content)...)
			require.NoError(t, err)
		}
		assert.ElementsMatch(t, []string{"top", "one", "two", "three", "end"}, strings.Fields(b.Read("f")), place)
	}
}

func TestCleanSparesWhatIsExcluded(t *testing.T) {
	for _, pattern := range []string{"a/up", "a/up/", "./a/up", "a/up/*", "*/photo", "E@up$", "DIR/a/up"} {
		for _, state := range []string{"file.directory", "file.recurse"} {
			b := statetest.New(t, file.States())
			b.Tree["d/index"] = &fstest.MapFile{}
			spared, stale := b.Write("d/a/up/photo", ""), b.Write("d/a/stale/x", "")
			b.Converge(state, "name", b.Path("d"), "source", "salt://d", "clean", true, "exclude_pat", strings.Replace(pattern, "DIR", b.Path("d"), 1))
			assert.FileExists(t, spared, pattern)
			assert.NoDirExists(t, strings.TrimSuffix(stale, "/x"), pattern)
		}
	}
}

func TestAForcedCopyIsMadeOnce(t *testing.T) {
	b := statetest.New(t, file.States())
	b.Converge("file.copy", "name", b.Write("to", "old"), "source", b.Write("from", "new"), "force", true)
	assert.Equal(t, "new", b.Read("to"))
}

func TestPatch(t *testing.T) {
	b := statetest.New(t, file.States())
	b.Tree["adds"] = &fstest.MapFile{Data: []byte("--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n a\n+new\n b\n")}
	b.Tree["drops"] = &fstest.MapFile{Data: []byte("--- a/f\n+++ b/f\n@@ -1,3 +1,2 @@\n a\n-new\n b\n")}
	b.Write("d/f", "moved\na\nb\n")
	b.Converge("file.patch", "name", b.Path("d"), "source", "salt://adds", "strip", 1)
	assert.Equal(t, "moved\na\nnew\nb\n", b.Read("d/f"))
	b.Converge("file.patch", "name", b.Path("d/f"), "source", "salt://drops")
	assert.Equal(t, "moved\na\nb\n", b.Read("d/f"))

	b.Tree["other"] = &fstest.MapFile{Data: []byte("--- f\n+++ f\n@@ -1 +1 @@\n-x\n+y\n")}
	_, err := b.Try("file.patch", "name", b.Path("d"), "source", "salt://other")
	require.ErrorContains(t, err, "does not apply")
	_, err = b.Try("file.patch", "name", b.Path("d"), "source", "salt://adds", "options", "-p1 -o elsewhere")
	require.ErrorContains(t, err, "not supported")
	left, err := os.ReadDir(b.Path("d"))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestPrunedRemovesOnlyEmptyDirectories(t *testing.T) {
	b := statetest.New(t, file.States())
	kept := b.Write("d/full/f", "")
	require.NoError(t, os.MkdirAll(b.Path("d/a/b"), 0o755))
	_, err := b.Try("file.pruned", "name", b.Path("d"))
	require.ErrorContains(t, err, "not empty")
	changes, err := b.Try("file.pruned", on(t, b.Path("d"), "recurse: true, ignore_errors: true, older_than: 1")...)
	require.NoError(t, err)
	assert.Zero(t, changes.Len())
	b.Converge("file.pruned", on(t, b.Path("d"), "recurse: true, ignore_errors: true")...)
	assert.NoDirExists(t, b.Path("d/a"))
	assert.FileExists(t, kept)
}
