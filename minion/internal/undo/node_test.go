package undo_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules"
	"orch/minion/internal/runner"
	"orch/minion/internal/undo"
)

// node runs real states in a temporary folder, as jobs that keep the means to undo them.
type node struct {
	function.Node
	t         testing.TB
	dir, data string
	tree      fstest.MapFS
	files     fs.FS // is tree, unless a test needs another
	runner    *runner.Runner
	limit     int64
	store     *undo.Store
	recorder  *undo.Recorder
	strict    bool
	jobs      int
}

func newNode(t testing.TB) *node {
	n := &node{t: t, dir: t.TempDir(), data: t.TempDir(), tree: fstest.MapFS{}, runner: runner.New(), limit: undo.DefaultLimit}
	n.files = n.tree
	n.restart()
	t.Cleanup(func() { n.store.Close() })
	return n
}

func (n *node) restart() {
	if n.store != nil {
		n.store.Close()
	}
	n.store = undo.NewStore(filepath.Join(n.data, "undo"), n.limit, modules.UndoKinds())
}

func (n *node) CacheDir() string             { return filepath.Join(n.data, "cache") }
func (n *node) UndoStore() *undo.Store       { return n.store }
func (n *node) UndoRecorder() *undo.Recorder { return n.recorder }

func (n *node) env() *function.Env { return &function.Env{ID: "n1", Files: n.files, Node: n} }

func (n *node) call(name string, positional []any, keywords ...any) (job string, result runner.Result) {
	n.jobs++
	job = fmt.Sprint("J", n.jobs)
	n.recorder = n.store.Begin(job, name, n.strict)
	result = n.runner.Run(context.Background(), n.env(), name, positional, value.NewDict(keywords...))
	require.NoError(n.t, n.recorder.Close())
	return job, result
}

// try applies an SLS in which @ stands for the node's folder.
func (n *node) try(sls string) (job string, result runner.Result) {
	n.tree["it.sls"] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(sls, "@", n.dir))}
	return n.call("state.apply", []any{"it"})
}

func (n *node) apply(sls string) (job string) {
	n.t.Helper()
	job, result := n.try(sls)
	if !result.OK {
		require.FailNow(n.t, value.Str(result.Value))
	}
	return job
}

// undo returns the report as text.
func (n *node) undo(ok bool, jobs []any, keywords ...any) string {
	n.t.Helper()
	_, result := n.call(undo.Function, jobs, keywords...)
	require.Equal(n.t, ok, result.OK, value.Str(result.Value))
	return value.Str(result.Value)
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) write(name, content string) {
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.path(name)), 0o755))
	require.NoError(n.t, os.WriteFile(n.path(name), []byte(content), 0o644))
}

func (n *node) read(name string) string {
	content, err := os.ReadFile(n.path(name))
	require.NoError(n.t, err)
	return string(content)
}

// picture is all that undo promises of the node's folder.
func (n *node) picture() map[string]string {
	picture := map[string]string{}
	require.NoError(n.t, filepath.Walk(n.dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		target, _ := os.Readlink(name)
		picture[name] = fmt.Sprint(info.Mode(), stat.Uid, stat.Gid, target)
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(name)
			picture[name] += fmt.Sprintf(" %d %.40q", len(content), content)
		}
		return nil
	}))
	return picture
}
