package cmd_test

import (
	"errors"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/cmd"
	"orch/minion/internal/state/statetest"
)

func TestAFailureReportsItsOutput(t *testing.T) {
	b := statetest.New(t, cmd.States())
	changes, err := b.Try("cmd.run", "name", `echo out; printf 'caf\351\n' >&2; exit 3`)
	require.EqualError(t, err, "the command exited with status 3")
	changes.Delete("pid")
	assert.Equal(t, "{'retcode': 3, 'stdout': 'out', 'stderr': 'caf\ufffd'}", value.Repr(changes))

	changes, err = b.Try("cmd.run", "name", "echo secret", "hide_output", true)
	require.NoError(t, err)
	assert.Empty(t, changes.At("stdout"))
}

func TestABackgroundScriptOutlivesTheStateAndThenGoes(t *testing.T) {
	b := statetest.New(t, cmd.States())
	b.Tree["s.sh"] = &fstest.MapFile{Data: []byte("#!/bin/sh\nfor i in $(seq 3000); do rm go 2>/dev/null && break; sleep 0.01; done\necho \"$1\" > out\n")}
	_, err := b.Try("cmd.script", "name", "salt://s.sh", "args", value.NewList("$HOME; a"), "bg", true, "cwd", b.Path("."))
	require.NoError(t, err)
	require.NoFileExists(t, b.Path("out"))
	b.Write("go", "")
	require.Eventually(t, func() bool {
		entries, _ := os.ReadDir(b.Path("."))
		return len(entries) == 1 && entries[0].Name() == "out"
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "$HOME; a\n", b.Read("out"))
}

func TestFunctions(t *testing.T) {
	env := statetest.New(t, nil).Env
	env.Functions = function.NewTable(cmd.Functions())
	for _, c := range []struct {
		name     string
		command  any
		keywords *value.Dict
		want     any
		failed   bool
	}{
		{"cmd.shell", "echo a; echo b >&2; exit 1", nil, "a\nb", true},
		{"cmd.run", "echo 'a  b' | $c", nil, "a  b | $c", false},
		{"cmd.run", value.NewList("echo", "$HOME"), nil, "$HOME", false},
		{"cmd.run_stderr", "echo a; echo b >&2", value.NewDict("python_shell", true), "b", false},
		{"cmd.retcode", false, nil, 1, true},
		{"cmd.retcode", "false", value.NewDict("ignore_retcode", true), 1, false},
		{"cmd.retcode", "sleep 60", value.NewDict("timeout", 0.05, "ignore_retcode", true), 1, true},
	} {
		got, err := env.Call(t.Context(), c.name, []any{c.command}, c.keywords)
		failure, failed := errors.AsType[*function.Failed](err)
		if assert.Equal(t, c.failed, failed, c.command); failed {
			got, err = failure.Value, nil
			assert.Equal(t, c.keywords.Has("timeout"), failure.Unfinished, c.command)
		}
		require.NoError(t, err)
		assert.Equal(t, c.want, got, c.command)
	}
}

func TestOutputThatWasCutIsNoAnswer(t *testing.T) {
	env := statetest.New(t, nil).Env
	env.Functions = function.NewTable(cmd.Functions())
	command := []any{"head -c 17M /dev/zero"}
	_, err := function.Lenient(env.Call(t.Context(), "cmd.run", command, nil))
	require.ErrorContains(t, err, "more than the 16 MiB")
	status, err := env.Call(t.Context(), "cmd.retcode", command, nil)
	require.NoError(t, err)
	assert.Equal(t, 0, status)
}

func TestACommandWithAUserNeverRunsAsAnother(t *testing.T) {
	b := statetest.New(t, cmd.States())
	b.Tree["s.sh"] = &fstest.MapFile{Data: []byte("#!/bin/sh\necho {{ user }}\n")}
	for name, line := range map[string]string{"cmd.run": "true", "cmd.script": "salt://s.sh"} {
		_, err := b.Try(name, "name", line, "user", "no-such-account")
		assert.ErrorContains(t, err, "no-such-account", name)
	}
	changes, err := b.Try("cmd.script", "name", "salt://s.sh", "template", "jinja", "user", "root")
	require.NoError(t, err)
	assert.Equal(t, "root", changes.At("stdout"))
}
