package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLintHoldsAddonsToTheLock(t *testing.T) {
	states, pillar := t.TempDir(), t.TempDir()
	write := func(dir, name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	run := func(build func(*ctl) *cobra.Command, words ...string) (string, error) {
		var out bytes.Buffer
		command := build(&ctl{output: output{format: "text", stdout: &out}})
		command.SilenceErrors, command.SilenceUsage = true, true
		command.SetArgs(append(words, states))
		err := command.ExecuteContext(t.Context())
		return out.String(), err
	}
	passes := func(build func(*ctl) *cobra.Command, words ...string) {
		t.Helper()
		out, err := run(build, words...)
		require.NoError(t, err, out)
	}
	lintFails := func(want string, words ...string) {
		t.Helper()
		out, err := run(newLintCommand, words...)
		assert.Equal(t, exitFailed, err)
		assert.Contains(t, out, want)
	}
	write(states, "a.sls", "a: test.nop\n")
	write(states, "dex.yaml", "kind: One\n")
	write(pillar, "top.sls", "base: {'*': [releases]}\n")
	write(pillar, "releases.sls", "releases: {v1: {addons: {dex: {source: 'salt://dex.yaml'}}}}\n")
	passes(newLintCommand, "--strict", "--pillar", pillar)
	passes(newAddonsCommand, "lock", "--pillar", pillar)
	passes(newLintCommand, "--strict", "--pillar", pillar)
	write(states, "dex.yaml", "\ufeffkind: One\r\n")
	passes(newLintCommand, "--strict")

	write(states, "dex.yaml", "kind: Two\n")
	lintFails("addons.lock: error: the manifest of the add-on dex changed, but neither number was raised", "--pillar", pillar)
	lintFails("dex.yaml has changed since the add-on dex was locked")
	_, err := run(newAddonsCommand, "lock", "--pillar", pillar)
	require.ErrorContains(t, err, "neither number was raised")

	write(pillar, "releases.sls", "releases: {v1: {addons: {dex: {source: 'salt://dex.yaml', manifest_version: 2}}}}\n")
	lintFails("run `orchctl addons lock`", "--pillar", pillar)
	passes(newAddonsCommand, "lock", "--pillar", pillar)
	passes(newLintCommand, "--strict", "--pillar", pillar)

	write(states, "addons.lock", "<<<<<<< HEAD\n")
	lintFails("fix the file")
}
