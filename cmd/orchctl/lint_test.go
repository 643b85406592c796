package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLintFailsForErrorsAndWhenStrictForWarnings(t *testing.T) {
	lint := func(format, sls string, flags ...string) (string, error) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.sls"), []byte(sls), 0o644))
		var out bytes.Buffer
		command := newLintCommand(&ctl{output: output{format: format, stdout: &out}})
		command.SilenceErrors, command.SilenceUsage = true, true
		command.SetArgs(append(flags, dir))
		err := command.ExecuteContext(t.Context())
		return out.String(), err
	}
	const misspelt = "a:\n  file.managed:\n    - makedir: true\n"
	out, err := lint("text", misspelt)
	require.NoError(t, err)
	assert.Contains(t, out, "a.sls:3: warning: file.managed has no argument \"makedir\"; did you mean \"makedirs\"?\n    - makedir: true\n")

	_, err = lint("text", misspelt, "--strict")
	assert.Equal(t, exitFailed, err)

	out, err = lint("json", "a: swarm.joined\n")
	assert.Equal(t, exitFailed, err)
	assert.JSONEq(t, `{"ok": false, "files": 1, "partial": [], "missing": ["swarm.joined"], "findings": [{"file": "a.sls", "line": 1, "severity": "error", "text": "a: swarm.joined",
		"message": "there is no state function \"swarm.joined\""}]}`, out)
}

func TestLintReadsSeveralFoldersAsOneTree(t *testing.T) {
	site, formula := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(site, "web.sls"), []byte("include: [nginx]\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(formula, "web.sls"), []byte("hidden: never.read\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(formula, "nginx.sls"), []byte("a: swarm.joined\n"), 0o644))
	var out bytes.Buffer
	command := newLintCommand(&ctl{output: output{format: "text", stdout: &out}})
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs([]string{site, formula})

	assert.Equal(t, exitFailed, command.ExecuteContext(t.Context()))
	assert.Contains(t, out.String(), "Missing functions: swarm.joined\nSLS files: 2, errors: 1,")
}
