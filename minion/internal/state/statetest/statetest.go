// Package statetest runs state functions in tests, on a temporary directory.
package statetest

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// Bench is a node that is only a directory, with a state tree in memory.
type Bench struct {
	Env  *function.Env
	Tree fstest.MapFS

	t      testing.TB
	dir    string
	states []state.Func
}

type node struct {
	function.Node
	cache string
}

func (n node) CacheDir() string { return n.cache }

// New returns a bench that knows these states.
func New(t testing.TB, states []state.Func) *Bench {
	tree := fstest.MapFS{}
	return &Bench{t: t, dir: t.TempDir(), states: states, Tree: tree, Env: &function.Env{
		Files: tree, Memo: &sync.Map{}, Secrets: &secret.Set{}, Templates: jinja.NewCache(), Node: node{cache: t.TempDir()},
	}}
}

// Path returns the absolute path of a name in the bench's directory.
func (b *Bench) Path(name string) string { return filepath.Join(b.dir, name) }

// Write creates a file and its parents, and returns its absolute path.
func (b *Bench) Write(name, content string) string {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(filepath.Dir(b.Path(name)), 0o755))
	require.NoError(b.t, os.WriteFile(b.Path(name), []byte(content), 0o644))
	return b.Path(name)
}

// Read returns a file's content.
func (b *Bench) Read(name string) string {
	b.t.Helper()
	data, err := os.ReadFile(b.Path(name))
	require.NoError(b.t, err)
	return string(data)
}

// Look runs the first half of a state, with alternating keywords and values.
func (b *Bench) Look(name string, pairs ...any) (state.Change, error) {
	at := slices.IndexFunc(b.states, func(f state.Func) bool { return f.Name == name })
	return b.states[at].Look(b.t.Context(), b.Env, value.NewDict(pairs...))
}

// Try runs both halves of a state, and returns its changes.
func (b *Bench) Try(name string, pairs ...any) (*value.Dict, error) {
	change, err := b.Look(name, pairs...)
	if err != nil || change.Apply == nil {
		return nil, err
	}
	done := state.Outcome{Changes: change.Changes}
	err = change.Apply(b.t.Context(), &done)
	return done.Changes, err
}

// Converge runs a state that must change something, and then find nothing to do. It returns the changes.
func (b *Bench) Converge(name string, pairs ...any) *value.Dict {
	b.t.Helper()
	changes, err := b.Try(name, pairs...)
	require.NoError(b.t, err)
	require.NotZero(b.t, changes.Len(), "%s changed nothing", name)
	again, err := b.Look(name, pairs...)
	require.NoError(b.t, err)
	require.Nil(b.t, again.Apply, "%s would %s again", name, again.Summary)
	return changes
}
