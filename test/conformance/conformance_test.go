// Package conformance holds orch to what Salt does. See README.md for the format of a case.
package conformance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const (
	expectedFile = "expected.json"
	scratchMark  = "@TMP@"
	stepTimeout  = 2 * time.Minute
)

var saltCall = flag.String("record", "", "rewrite what the cases expect with what this salt-call `program` does")

func TestCases(t *testing.T) {
	umask := syscall.Umask(0o022)
	t.Cleanup(func() { syscall.Umask(umask) })
	program := []string{*saltCall}
	if *saltCall == "" {
		harness.DependOnSources()
		program = []string{filepath.Join(t.TempDir(), "orch-minion"), "call"}
		output, err := exec.Command("go", "build", "-o", program[0], "orch/cmd/orch-minion").CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runCase(t, program, path)
		})
	}
}

func runCase(t *testing.T, program []string, path string) {
	archive, err := txtar.ParseFile(path)
	require.NoError(t, err)
	if *saltCall != "" && bytes.Contains(archive.Comment, []byte("model-written")) {
		t.Skip("Salt gets this case wrong")
	}
	take := func(name string) string {
		at := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == name })
		require.GreaterOrEqual(t, at, 0, "the case has no %s", name)
		return string(archive.Files[at].Data)
	}
	isPython := func(f txtar.File) bool {
		return strings.HasSuffix(f.Name, ".py") || bytes.HasPrefix(f.Data, []byte("#!py"))
	}
	if slices.ContainsFunc(archive.Files, isPython) {
		harness.Need(t, "python3")
	}
	if slices.ContainsFunc(archive.Files, func(f txtar.File) bool { return bytes.Contains(f.Data, []byte("git.cloned")) }) {
		harness.Need(t, "git")
	}
	root := unpack(t, archive)
	var results []map[string]any
	for step := range strings.Lines(strings.TrimSpace(take("steps"))) {
		results = append(results, runStep(t, program, root, step))
	}
	got, err := json.MarshalIndent(results, "", " ")
	require.NoError(t, err)
	got = bytes.ReplaceAll(got, []byte(filepath.Join(root, "scratch")), []byte(scratchMark))
	if *saltCall == "" {
		assert.JSONEq(t, take(expectedFile), string(got))
		return
	}
	archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return f.Name == expectedFile })
	archive.Files = append(archive.Files, txtar.File{Name: expectedFile, Data: got})
	require.NoError(t, os.WriteFile(path, txtar.Format(archive), 0o644))
}

// runStep returns what is compared of one call. The step is quoted as in a shell, so a shell splits it.
func runStep(t *testing.T, program []string, root, step string) map[string]any {
	scratch := filepath.Join(root, "scratch")
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", slices.Concat(
		[]string{"-fc", `exec "$@" ` + strings.ReplaceAll(step, scratchMark, scratch), "sh"}, program,
		[]string{"--local", "--id", "node1", "--config-dir", root + "/conf", "--file-root", root + "/states", "--pillar-root", root + "/pillar", "--out", "json"},
	)...)
	command.Env = append(os.Environ(), "XDG_CACHE_HOME="+root+"/var")
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	_, exitedBadly := errors.AsType[*exec.ExitError](err)
	var document struct{ Local json.RawMessage }
	require.NoError(t, json.Unmarshal(stdout, &document), "%s: %v\n%s", step, err, &stderr)

	function := strings.Fields(step)[0]
	result := map[string]any{}
	var messages []string
	isRun := slices.Contains([]string{"state.apply", "state.sls", "state.sls_id", "state.highstate", "state.single"}, function)
	switch {
	case strings.HasPrefix(function, "state.") && json.Unmarshal(document.Local, &messages) == nil && len(messages) > 0:
		assert.True(t, exitedBadly, "%s: exit status 0 after %q", step, messages)
		result["error"] = true
	case isRun:
		rows := stateRows(t, document.Local)
		assert.Equal(t, slices.ContainsFunc(rows, func(row []any) bool { return row[3] == false }), exitedBadly, "%s: exit status", step)
		result["states"] = rows
	case function == "state.show_lowstate":
		result["chunks"] = lowChunks(t, document.Local)
	default:
		result["value"] = document.Local
	}
	if isRun {
		result["files"] = snapshot(t, scratch)
	}
	t.Logf("%s\n%s", step, stdout)
	return result
}

// stateRows returns the ID, name, function, result and whether it changed of each state, in the order that they ran.
func stateRows(t *testing.T, document []byte) [][]any {
	var states map[string]struct {
		Result  any
		Changes map[string]any
		Number  int `json:"__run_num__"`
	}
	require.NoError(t, json.Unmarshal(document, &states))
	keys := slices.SortedFunc(maps.Keys(states), func(a, b string) int { return states[a].Number - states[b].Number })
	rows := [][]any{}
	for _, key := range keys {
		parts := strings.Split(key, "_|-")
		require.Len(t, parts, 4)
		rows = append(rows, []any{parts[1], parts[2], parts[0] + "." + parts[3], states[key].Result, len(states[key].Changes) > 0})
	}
	return rows
}

// lowChunks sorts a lowstate, and leaves out what is only the compiler's bookkeeping.
func lowChunks(t *testing.T, document []byte) []map[string]any {
	var chunks []map[string]any
	require.NoError(t, json.Unmarshal(document, &chunks))
	for _, chunk := range chunks {
		maps.DeleteFunc(chunk, func(key string, _ any) bool {
			return key == "order" || strings.HasPrefix(key, "__") && key != "__id__" && key != "__sls__"
		})
	}
	slices.SortStableFunc(chunks, func(a, b map[string]any) int {
		by := func(key string) int { return strings.Compare(fmt.Sprint(a[key]), fmt.Sprint(b[key])) }
		return cmp.Or(by("__id__"), by("name"), by("state"))
	})
	return chunks
}
