package undo_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/undo"
)

func (n *node) stat(name string) *syscall.Stat_t {
	var stat syscall.Stat_t
	require.NoError(n.t, syscall.Lstat(n.path(name), &stat))
	return &stat
}

func TestAJobThatIsKilledWhileItKeepsChangesNothing(t *testing.T) {
	n := furnished(t)
	n.recorder = n.store.Begin("KILLED", "state.apply", false)
	defer n.recorder.Close()
	ctx, kill := context.WithCancel(t.Context())
	kill()
	_, err := undo.Around(ctx, n.env(), undo.Change{Subjects: []undo.Subject{undo.Tree(n.path("tree"))}}, func() bool {
		return os.RemoveAll(n.path("tree")) == nil
	})
	require.ErrorContains(t, err, "nothing was changed")
	assert.DirExists(t, n.path("tree"))
}

func TestASetIDBitComesBackOnlyWithItsProgram(t *testing.T) {
	n := furnished(t)
	require.NoError(t, os.Chmod(n.path("large"), 0o755|fs.ModeSetuid))
	before, program := n.picture(), n.read("large")
	job := []any{n.apply("@/large: {file.managed: [replace: false, mode: 755]}")}

	n.write("large", "another program")
	assert.Contains(t, n.undo(false, job), n.path("large")+" has changed since")
	assert.Zero(t, n.stat("large").Mode&syscall.S_ISUID)

	n.write("large", program)
	n.undo(true, job)
	assert.Equal(t, before, n.picture())
}

func TestASetIDProgramIsKeptWithoutItsRights(t *testing.T) {
	n := furnished(t)
	require.NoError(t, os.Chmod(n.path("large"), 0o755|fs.ModeSetuid))
	n.apply("@/large: file.absent")
	kept, err := filepath.Glob(filepath.Join(n.data, "undo/*/*"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	info, err := os.Stat(kept[0])
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestACrashLeavesNoLinkToALiveFile(t *testing.T) {
	n := furnished(t)
	n.recorder = n.store.Begin("CRASHED", "state.apply", false)
	defer n.recorder.Close()
	_, err := undo.Around(t.Context(), n.env(), undo.Change{Subjects: []undo.Subject{undo.Path(n.path("large"))}}, func() bool {
		require.EqualValues(t, 2, n.stat("large").Nlink)
		restarted := undo.NewStore(filepath.Join(n.data, "undo"), n.limit, nil)
		defer restarted.Close()
		require.NoError(t, restarted.Settle(t.Context(), n.env(), "CRASHED"))
		assert.EqualValues(t, 1, n.stat("large").Nlink)
		return false
	})
	require.NoError(t, err)
}

func TestAWatcherThatWasStoppedSinceIsStartedOnlyByARollback(t *testing.T) {
	n, restarts := furnished(t), 0
	restart := &undo.Kind{
		Name: "restart", Reacts: "service", Describe: func(undo.Restoration) string { return "restart it" },
		Stopped: func(context.Context, string) bool { return true },
		Put: func(context.Context, *function.Env, undo.Restoration) error {
			restarts++
			return nil
		},
	}
	n.store = undo.NewStore(t.TempDir(), undo.DefaultLimit, []*undo.Kind{restart})
	n.recorder = n.store.Begin("one", "state.apply", false)
	conf := undo.State{ID: "conf"}
	for _, change := range []undo.Change{
		{State: conf, Subjects: []undo.Subject{undo.Path(n.path("conf"))}},
		{State: undo.State{ID: "app"}, Watched: []undo.State{conf}, Subjects: []undo.Subject{{Kind: restart, Name: "app"}}},
	} {
		_, err := undo.Around(t.Context(), n.env(), change, func() bool { return disk.WriteText(n.path("conf"), "new", 0o644) == nil })
		require.NoError(t, err)
	}
	require.NoError(t, n.recorder.Close())

	assert.Contains(t, n.undo(false, []any{"one"}), "app has been stopped since")
	assert.Equal(t, "a = 1\n#b = 2\n", n.read("conf"))
	assert.Zero(t, restarts)
	n.undo(true, []any{"one"}, "partial", true)
	assert.Equal(t, 1, restarts)
}

func TestWhatIsMadeThroughADanglingLinkIsRemoved(t *testing.T) {
	n := newNode(t)
	require.NoError(t, os.Symlink("elsewhere", n.path("current")))
	n.tree["app.tar"] = tarOf(t, map[string]string{"current/bin/app": "app\n"})
	before := n.picture()
	job := n.apply("@: {archive.extracted: [source: 'salt://app.tar']}")
	require.FileExists(t, n.path("elsewhere/bin/app"))
	n.undo(true, []any{job})
	assert.Equal(t, before, n.picture())
}
