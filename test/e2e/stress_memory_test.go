//go:build chaos

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func joinMany(f *harness.Fleet, count int) {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint("w", i)
	}
	f.Join("pool", ids...)
}

func assertMasterStayedSmall(t *testing.T, f *harness.Fleet) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.Master.PID()))
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	t.Logf("the master peaked at %d MiB", kib>>10)
	assert.Less(t, kib>>10, 512)
}

func TestStressLargeReturnsTakeBoundedMemory(t *testing.T) {
	const nodes, size = 30, 10_000_000
	f := harness.New(t, "")
	joinMany(f, nodes)
	f.WriteFile("text", noise(size))
	printed := f.StartCtl("exec", "*", "cmd.run", "cat "+f.Path("text")).WaitFor(slowPatience).Exits(0).Stdout
	assert.Greater(t, len(printed), nodes*size)
	assertMasterStayedSmall(t, f)
}

func TestStressALargePillarTakesBoundedMemory(t *testing.T) {
	f := harness.New(t, "-- pillar/top.sls --\nbase: {'*': [large, own]}\n-- pillar/own.sls --\nown: I am {{ grains.id }}\n")
	joinMany(f, 10)
	var pillar strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&pillar, "key%06d: %s\n", i, noise(88))
	}
	f.WriteFile("pillar/large.sls", pillar.String())
	job := f.StartCtl("-o", "json", "exec", "*", "pillar.get", "own").WaitFor(slowPatience).Exits(0).Job()
	require.Len(t, job.Nodes, 10)
	for id, outcome := range job.Nodes {
		assert.Equal(t, "I am "+id, outcome.Return)
	}
	assertMasterStayedSmall(t, f)
}
