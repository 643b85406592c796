package external_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/external"
	"orch/minion/internal/state"
)

type node struct {
	function.Node
	cache string
}

func (n node) CacheDir() string { return n.cache }

func newEnv(t *testing.T, name string, file *fstest.MapFile) *function.Env {
	return &function.Env{
		ID: "n1", Grains: value.NewDict("os", "Debian"), Pillar: value.NewDict(), Files: fstest.MapFS{name: file},
		Node: node{cache: t.TempDir()}, Missing: external.Function,
	}
}

func script(body string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte("#!/bin/sh\n" + body), Mode: 0o755}
}

func TestAFunctionGetsTheRequest(t *testing.T) {
	env := newEnv(t, "_modules/mirror.sh", script(`printf '{"return": %s}' "$(cat)"`))
	v, err := env.Call(t.Context(), "mirror.show", []any{1}, value.NewDict("k", "é"))
	require.NoError(t, err)
	assert.Equal(t, "{'protocol': 1, 'phase': 'call', 'function': 'show', 'args': [1], 'kwargs': {'k': 'é'}, "+
		"'id': 'n1', 'test': False, 'grains': {'os': 'Debian'}, 'pillar': {}}", value.Repr(v))
}

func TestFaults(t *testing.T) {
	python := []byte("def go():\n    return 1\n")
	for _, c := range []struct {
		name string
		file *fstest.MapFile
		want string
	}{
		{"x", script(`echo '{"error": "no luck"}'`), "_modules/x: no luck"},
		{"x", script("echo oops >&2; exit 3"), "status 3: oops"},
		{"x", script("echo hello"), `must print one JSON object, but printed "hello\n"`},
		{"x", script("echo {}"), `neither "return" nor "error"`},
		{"x", &fstest.MapFile{Data: []byte("#!/bin/sh\r\n"), Mode: 0o755}, "CRLF"},
		{"x", &fstest.MapFile{Data: []byte("#!/bin/sh\n"), Mode: 0o644}, "chmod +x"},
		{"x.py", &fstest.MapFile{Data: python, Mode: 0o644}, "comes from _modules/x.py"},
		{"x.py", &fstest.MapFile{Data: python, Mode: 0o755}, "comes from _modules/x.py"},
		{"other", script(""), `no function "x.go"`},
	} {
		_, err := newEnv(t, "_modules/"+c.name, c.file).Call(t.Context(), "x.go", nil, nil)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAStateLooksAndThenApplies(t *testing.T) {
	flag := filepath.Join(t.TempDir(), "flag")
	t.Setenv("FLAG", flag)
	env := newEnv(t, "_states/flag", script(`case $(cat) in
		*'"watched":true'*) echo '{"pending": true, "comment": "wave the flag"}' ;;
		*'"phase":"apply"'*) touch "$FLAG"; echo '{"comment": "Raised"}' ;;
		*) test -f "$FLAG" && echo '{"pending": false}' || echo '{"pending": true, "changes": {"new": "up"}}' ;;
	esac`))
	f, found, err := external.State(env, "flag.raised")
	require.NoError(t, err)
	require.True(t, found)

	change, err := f.Look(t.Context(), env, value.NewDict("name", "a"))
	require.NoError(t, err)
	assert.NoFileExists(t, flag)
	done := state.Outcome{Changes: change.Changes}
	require.NoError(t, change.Apply(t.Context(), &done))
	assert.Equal(t, "Raised {'new': 'up'}", done.Comment+" "+value.Repr(done.Changes))
	_, err = os.Stat(flag)
	require.NoError(t, err)

	change, err = f.Look(t.Context(), env, value.NewDict("name", "a"))
	require.NoError(t, err)
	assert.Nil(t, change.Apply)
	change, err = f.OnWatch(t.Context(), env, value.NewDict("name", "a"))
	require.NoError(t, err)
	assert.Equal(t, "{'action': 'wave the flag'}", value.Repr(change.Changes))
}
