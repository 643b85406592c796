package minion_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/tree"
	"orch/minion"
)

func TestCall(t *testing.T) {
	root := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", root)
	for name, text := range map[string]string{
		"top.sls": "base: {'*': [keys]}", "keys.sls": "key: !secret hunter2", "bad.sls": "x: test.fail_without_changes",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	for _, c := range []struct {
		format, words, stdout, stderr string
		status                        int
	}{
		{"json", "test.ping", "{\n    \"local\": true\n}\n", "", 0},
		{"yaml", "pillar.items", "local:\n  key: '**********'\n", "", 0},
		{"text", "grains.get id", "local:\n    n1\n", "", 0},
		{"text", "state.apply bad", "local:\n    failed  test.fail_without_changes  x\n      Failure!\n", "", 1},
		{"json", "test.exception oops", "", "orch-minion: oops\n", 1},
		{"json", "test.pnig", "", "orch-minion: there is no function \"test.pnig\"; did you mean \"test.ping\"?\n", 255},
		{"xml", "test.ping", "", "orch-minion: --out is text, json or yaml, not \"xml\"\n", 2},
	} {
		var stdout, stderr strings.Builder
		words := strings.Fields(c.words)
		config := minion.CallConfig{ID: "n1", ConfigDir: root, FileRoot: tree.Dir{Path: root}, PillarRoot: tree.Dir{Path: root}, Format: c.format, Stdout: &stdout, Stderr: &stderr}
		assert.Equal(t, c.status, minion.Call(t.Context(), config, words[0], words[1:]), c.words)
		beforeSummary, _, _ := strings.Cut(stdout.String(), "    1 state in ")
		assert.Equal(t, c.stdout, beforeSummary)
		assert.Equal(t, c.stderr, stderr.String())
	}
}

func TestCallSharesTheMinionsIDAndGrains(t *testing.T) {
	root := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", root)
	require.NoError(t, os.WriteFile(filepath.Join(root, "id"), []byte("w1\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(root, "grains.yaml"), []byte("set: {release: v2}"), 0o600))
	var output strings.Builder
	config := minion.CallConfig{ConfigDir: t.TempDir(), DataDir: root, FileRoot: tree.Dir{Path: root}, PillarRoot: tree.Dir{Path: root}, Format: "yaml", Stdout: &output, Stderr: &output}
	assert.Zero(t, minion.Call(t.Context(), config, "grains.item", []string{"id", "release"}))
	assert.Equal(t, "local:\n  id: w1\n  release: v2\n", output.String())
}
