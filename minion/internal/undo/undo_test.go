package undo_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/undo"
)

func tarOf(t testing.TB, files map[string]string) *fstest.MapFile {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for name, content := range files {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o640, Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return &fstest.MapFile{Data: packed.Bytes()}
}

func furnished(t *testing.T) *node {
	n := newNode(t)
	n.write("conf", "a = 1\n#b = 2\n")
	n.write("large", strings.Repeat("large", 50_000))
	n.write("tree/sub/one", "one\n")
	n.write("tree/large", strings.Repeat("other", 50_000))
	n.write("tree/not \xff text", "odd\n")
	require.NoError(t, syscall.Mkfifo(n.path("tree/sub/pipe"), 0o600))
	require.NoError(t, os.MkdirAll(n.path("empty/inner"), 0o750))
	require.NoError(t, os.Symlink("conf", n.path("link")))
	require.NoError(t, os.Symlink("tree", n.path("shortcut")))
	n.tree["files/sub/one"] = &fstest.MapFile{Data: []byte("uno\n")}
	n.tree["files/new/two"] = &fstest.MapFile{Data: []byte("dos\n")}
	n.tree["app.tar"] = tarOf(t, map[string]string{"tree/large": "small\n", "tree/bin/app": "app\n"})
	n.tree["one.patch"] = &fstest.MapFile{Data: []byte("--- a/sub/one\n+++ b/sub/one\n@@ -1 +1 @@\n-one\n+patched\n")}
	return n
}

// changes each change a furnished node.
func changes() []string {
	return []string{
		"file.managed: [name: @/conf, contents: new]",
		"file.managed: [name: @/large, contents: new, mode: 600]",
		"file.managed: [name: @/large, replace: false, mode: 4711]",
		"file.managed: [name: @/link, contents: through]",
		"file.managed: [name: @/link, contents: instead, follow_symlinks: false]",
		"file.managed: [name: @/shortcut/a/b/c, contents: deep, makedirs: true]",
		"file.serialize: [name: @/data.json, dataset: {a: 1}, serializer: json]",
		"file.directory: [name: @/x/y, makedirs: true, mode: 700]",
		"file.directory: [name: @/tree, dir_mode: 700, file_mode: 400, recurse: [mode]]",
		"file.directory: [name: @/tree, clean: true]",
		"file.directory: [name: @/conf, force: true]",
		"file.directory: [name: @/large, backupname: aside]",
		"file.recurse: [name: @/tree, source: 'salt://files', clean: true]",
		"file.recurse: [name: @/fresh, source: 'salt://files']",
		"file.symlink: [name: @/link, target: large]",
		"file.symlink: [name: @/tree, target: empty, backupname: tree.old]",
		"file.absent: [name: @/tree]",
		"file.absent: [name: @/shortcut]",
		"file.pruned: [name: @/empty, recurse: true]",
		"file.touch: [name: @/a/touched, makedirs: true]",
		"file.copy: [name: @/tree, source: @/empty, force: true]",
		"file.copy: [name: @/copy, source: @/large]",
		"file.rename: [name: @/moved, source: @/tree]",
		"file.rename: [name: @/conf, source: @/large, force: true]",
		"file.replace: [name: @/conf, pattern: '1', repl: '3', backup: .bak]",
		"file.append: [name: @/link, text: more]",
		"file.uncomment: [name: @/conf, regex: b = 2]",
		"file.patch: [name: @/tree, source: 'salt://one.patch', strip: 1]",
		"archive.extracted: [name: @, source: 'salt://app.tar']",
		"archive.extracted: [name: @, source: 'salt://app.tar', clean: true]",
		"archive.extracted: [name: @/opt/app, source: 'salt://app.tar']",
		"mount.fstab_present: [name: /dev/x, fs_file: /x, fs_vfstype: ext4, mount: false, config: @/etc/fstab]",
	}
}

func TestEachChangeIsPutBack(t *testing.T) {
	for _, change := range changes() {
		t.Run(strings.Fields(change)[0], func(t *testing.T) {
			n := furnished(t)
			before := n.picture()
			job := []any{n.apply("it:\n  " + change)}
			after := n.picture()
			require.NotEqual(t, before, after, change)
			n.restart()

			assert.Contains(t, n.undo(true, job, "test", true), "Would undo", change)
			require.Equal(t, after, n.picture(), change)
			n.undo(true, job)
			require.Equal(t, before, n.picture(), change)

			// The same change again is a later one.
			n.apply("it:\n  " + change)
			n.undo(true, job)
			require.Equal(t, after, n.picture(), change)
		})
	}
}

// Many of the states fail on what the earlier ones have left, some of them halfway.
func TestAnyJobsArePutBack(t *testing.T) {
	for seed := range uint64(8) {
		n, random, all := furnished(t), rand.New(rand.NewPCG(seed, 0)), changes()
		before := n.picture()
		var jobs []any
		var applied string
		for range 3 {
			var sls string
			for number := range 3 {
				sls += fmt.Sprintf("s%d:\n  %s\n", number, all[random.IntN(len(all))])
			}
			job, _ := n.try(sls)
			jobs, applied = append(jobs, job), applied+sls
		}
		t.Logf("seed %d:\n%s", seed, applied)
		n.undo(true, jobs, "test", true)
		if seed%2 == 0 {
			n.undo(true, jobs)
		} else {
			for _, job := range slices.Backward(jobs) {
				n.undo(true, []any{job})
			}
		}
		require.Equal(t, before, n.picture())
	}
}

func TestALaterChangeIsLeftAndNamed(t *testing.T) {
	n := furnished(t)
	job := []any{n.apply(`
conf: {file.managed: [name: @/conf, contents: aaa]}
fresh: {file.recurse: [name: @/fresh, source: 'salt://files']}
large: {file.absent: [name: @/large]}
moved: {file.rename: [name: @/moved, source: @/empty]}
`)}
	// Neither its size nor its time gives it away.
	info, err := os.Stat(n.path("conf"))
	require.NoError(t, err)
	n.write("conf", "bbb\n")
	require.NoError(t, os.Chtimes(n.path("conf"), info.ModTime(), info.ModTime()))
	n.write("fresh/new/mine", "mine")
	n.write("large", "again")
	n.write("empty", "in the way")

	report := n.undo(false, job)
	for _, named := range []string{"conf has changed since", "large has changed since", "fresh/new is left, because it holds mine", "empty has changed since"} {
		assert.Contains(t, report, n.path(named))
	}
	assert.Equal(t, []string{"bbb\n", "again", "mine"}, []string{n.read("conf"), n.read("large"), n.read("fresh/new/mine")})
	assert.NoDirExists(t, n.path("fresh/sub"))
	assert.DirExists(t, n.path("moved/inner"))

	n.write("conf", "aaa\n")
	for _, name := range []string{"fresh/new/mine", "large", "empty"} {
		require.NoError(t, os.Remove(n.path(name)))
	}
	n.undo(true, job)
	assert.Equal(t, "a = 1\n#b = 2\n", n.read("conf"))
	assert.NoDirExists(t, n.path("fresh"))
}

func TestOwnersAndAttributesComeBack(t *testing.T) {
	n := furnished(t)
	// Only root can give a file away.
	owner := cmp.Or(os.Geteuid(), 65534)
	require.NoError(t, os.Chown(n.path("large"), owner, -1))
	require.NoError(t, syscall.Setxattr(n.path("large"), "user.note", []byte("kept"), 0))
	before := n.picture()
	n.undo(true, []any{n.apply(fmt.Sprintf("@/large: file.absent\n@/tree: {file.directory: [user: %d, recurse: [user]]}", owner))})
	assert.Equal(t, before, n.picture())
	note := make([]byte, 4)
	_, err := syscall.Getxattr(n.path("large"), "user.note", note)
	require.NoError(t, err)
	assert.Equal(t, "kept", string(note))
}

func TestNothingIsPutBackThroughALink(t *testing.T) {
	n := furnished(t)
	job := n.apply("@/tree/sub/one: file.absent")
	require.NoError(t, os.RemoveAll(n.path("tree/sub")))
	require.NoError(t, os.Symlink(n.path("empty"), n.path("tree/sub")))
	n.undo(false, []any{job})
	assert.NoFileExists(t, n.path("empty/one"))
}

func TestContentThatChangedUnderItsHardLinkIsNotPutBack(t *testing.T) {
	n := furnished(t)
	writer, err := os.OpenFile(n.path("large"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer writer.Close()
	job := n.apply("@/large: {file.managed: [contents: new]}")
	_, err = writer.WriteString("late")
	require.NoError(t, err)
	assert.Contains(t, n.undo(false, []any{job}), "the copy of "+n.path("large"))
	assert.Equal(t, "new\n", n.read("large"))
}

func TestAFileThatHeldASecretStaysOutOfDiffs(t *testing.T) {
	n := furnished(t)
	require.NoError(t, disk.NoteSecret(n.env(), n.path("conf"), true))
	job := n.apply("@/conf: {file.managed: [contents: public]}")
	require.False(t, disk.HeldSecret(n.env(), n.path("conf")))
	n.undo(true, []any{job})
	assert.True(t, disk.HeldSecret(n.env(), n.path("conf")))
}

func TestCommandsGoInReverseButReloadsComeLast(t *testing.T) {
	n := furnished(t)
	job := []any{n.apply(`
conf: {file.managed: [name: @/conf, contents: new]}
reload: {cmd.run: [name: 'true', undo: echo reload $(head -n1 conf) >> log, cwd: @, onchanges: [file: conf]]}
listener: {cmd.wait: [name: 'true', undo: echo listener $(head -n1 conf) >> log, cwd: @, listen: [file: conf]]}
first: {cmd.run: [name: 'true', undo: echo first $(head -n1 conf) >> log, cwd: @]}
second: {cmd.run: [name: 'true', undo: 'echo second >> log; test -e fixed || { echo hush; exit 3; }', cwd: @]}
idle: {cmd.run: [name: echo changed=no, stateful: true, undo: echo idle >> log, cwd: @]}
bare: {cmd.run: [name: 'true']}
other: test.succeed_with_changes
`)}
	report := n.undo(false, job, "partial", true)
	assert.Contains(t, report, "exited with status 3; its output is in")
	n.write("fixed", "")
	report = n.undo(true, job, "partial", true)
	assert.Equal(t, "second\nfirst new\nreload a = 1\nlistener a = 1\nsecond\n", n.read("log"))
	assert.Contains(t, report, "the command has no undo argument")
	assert.Contains(t, report, "it keeps no way back")
	n.undo(false, job)
}

func TestAWatcherReactsOnceItsFileIsBack(t *testing.T) {
	n := furnished(t)
	var seen []string
	refusal := errors.New("not now")
	restart := &undo.Kind{
		Name: "restart", Reacts: "service", Describe: func(undo.Restoration) string { return "restart it" },
		Put: func(context.Context, *function.Env, undo.Restoration) error {
			seen = append(seen, n.read("conf"))
			return refusal
		},
	}
	n.store = undo.NewStore(t.TempDir(), undo.DefaultLimit, []*undo.Kind{restart})
	conf, between := undo.State{ID: "conf"}, undo.State{ID: "between"}
	for _, job := range []string{"one", "two"} {
		n.recorder = n.store.Begin(job, "state.apply", false)
		for _, change := range []undo.Change{
			{State: conf, Subjects: []undo.Subject{undo.Path(n.path("conf"))}},
			{State: between, Watched: []undo.State{conf}},
			{State: undo.State{ID: "app"}, Watched: []undo.State{between}, Subjects: []undo.Subject{{Kind: restart}}},
		} {
			_, err := undo.Around(t.Context(), n.env(), change, func() bool { return disk.WriteText(n.path("conf"), job, 0o644) == nil })
			require.NoError(t, err)
		}
		require.NoError(t, n.recorder.Close())
	}
	jobs := []any{"one", "two"}

	n.write("conf", "by hand")
	n.undo(false, jobs, "partial", true)
	assert.Empty(t, seen)

	n.write("conf", "two")
	assert.Contains(t, n.undo(false, jobs, "partial", true), "cannot restart it: not now")
	seen, refusal = nil, nil
	n.undo(true, jobs, "partial", true)
	n.undo(true, jobs, "partial", true)
	assert.Equal(t, []string{"a = 1\n#b = 2\n"}, seen)
}

func TestAJobThatChangesNothingLeavesNoRecord(t *testing.T) {
	n := furnished(t)
	job := n.apply("@/conf: file.exists\n@/gone: file.absent\necho changed=no: {cmd.run: [stateful: true]}")
	kept, err := filepath.Glob(filepath.Join(n.data, "undo/*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(n.data, "undo/jobs")}, kept)
	n.restart()
	assert.Contains(t, n.undo(true, []any{job}), "changed nothing")
}

func TestOldJobsMakeRoomUnlessTheyAreProtected(t *testing.T) {
	n := newNode(t)
	n.limit = 1 << 20
	n.restart()
	remove := func(name string, size int) (string, string) {
		n.write(name, strings.Repeat("x", size<<10))
		job, result := n.try("@/" + name + ": file.absent")
		return job, value.Str(result.Value)
	}
	n.strict = true
	protected, _ := remove("protected", 400)
	n.strict = false
	oldest, _ := remove("oldest", 400)
	tooLarge, result := remove("too-large", 700)
	assert.Contains(t, result, "this cannot be undone")
	assert.Contains(t, n.undo(false, []any{tooLarge}), "undo-limit")
	n.undo(true, []any{oldest}, "test", true)

	n.restart()
	latest, _ := remove("latest", 400)
	assert.Contains(t, n.undo(false, []any{protected, oldest, latest}), "no longer keeps job "+oldest)
	assert.NoFileExists(t, n.path("latest"))
	n.undo(true, []any{protected, latest})
	assert.FileExists(t, n.path("protected"))
}

func TestAStoreThatCannotBeWritten(t *testing.T) {
	n := furnished(t)
	n.apply("@/conf: file.exists")
	records := filepath.Join(n.data, "undo")
	require.NoError(t, os.Rename(records, records+".away"))
	require.NoError(t, os.WriteFile(records, nil, 0o600))

	n.strict = true
	_, result := n.try("@/conf: file.absent")
	assert.Contains(t, value.Str(result.Value), "nothing was changed")
	assert.FileExists(t, n.path("conf"))
	n.strict = false
	job, result := n.try("@/conf: file.absent")
	assert.Contains(t, value.Str(result.Value), "this cannot be undone")

	require.NoError(t, os.Remove(records))
	require.NoError(t, os.Rename(records+".away", records))
	assert.Contains(t, n.undo(false, []any{job}), "could not write its record")
}

// crashIn begins a change to conf and to large, and leaves the record as a power cut would, with a part of its last line.
func crashIn(t *testing.T, n *node) (record string) {
	n.recorder = n.store.Begin("CRASHED", "state.apply", false)
	env := n.env()
	n.runner.Prepare(env)
	subjects := []undo.Subject{undo.Path(n.path("conf")), undo.Path(n.path("large"))}
	var left []byte
	_, err := undo.Around(t.Context(), env, undo.Change{Subjects: subjects}, func() bool {
		require.NoError(t, disk.WriteText(n.path("conf"), "half\n", 0o644))
		require.NoError(t, disk.WriteText(n.path("large"), "half\n", 0o644))
		require.NoError(t, os.WriteFile(disk.Sibling(n.path("conf")), nil, 0o600))
		records, _ := filepath.Glob(filepath.Join(n.data, "undo/*.record"))
		record = records[0]
		left, _ = os.ReadFile(record)
		return true
	})
	require.NoError(t, err)
	require.NoError(t, n.recorder.Close())
	require.NoError(t, os.WriteFile(record, append(bytes.TrimRight(left, "\x00"), "{\"Ended\x00\x00}}\n"...), 0o600))
	n.restart()
	return record
}

func TestACrashInsideAState(t *testing.T) {
	n := furnished(t)
	before := n.picture()
	crashIn(t, n)
	require.NoError(t, n.store.Settle(t.Context(), n.env(), "CRASHED"))
	n.undo(true, []any{"CRASHED"})
	assert.Equal(t, before, n.picture())
}

func TestWhatChangedAfterACrashIsNotTheJobs(t *testing.T) {
	n := furnished(t)
	longAgo := time.Now().Add(-time.Minute)
	require.NoError(t, os.Chtimes(crashIn(t, n), longAgo, longAgo))
	require.NoError(t, n.store.Settle(t.Context(), n.env(), "CRASHED"))
	assert.Contains(t, n.undo(false, []any{"CRASHED"}), n.path("conf")+" has changed since")
	assert.Equal(t, "half\n", n.read("conf"))
}
