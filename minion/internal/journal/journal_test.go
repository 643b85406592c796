package journal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/proto"
)

func reopen(t *testing.T, path string) (*Journal, string) {
	t.Helper()
	journal, results, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, journal.Close()) })
	var owed []string
	for _, result := range results {
		owed = append(owed, result.Job+":"+result.Status.Word()+":"+string(result.Return))
	}
	return journal, strings.Join(owed, " ")
}

func ok(job, returned string) *proto.Result {
	return &proto.Result{Job: job, Status: proto.NodeStatus_NODE_STATUS_OK, Return: []byte(returned)}
}

func TestACrashAtAnyByteLeavesWhatWasTrueBeforeIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	journal, _ := reopen(t, path)
	require.NoError(t, journal.Started("a"))
	require.NoError(t, journal.Finished(ok("a", "one")))
	require.NoError(t, journal.Started("b"))
	require.NoError(t, journal.Stored("a"))
	require.NoError(t, journal.Finished(ok("b", "two")))
	data, err := os.ReadFile(path)
	require.NoError(t, err)

	var seen []string
	for length := range len(data) + 1 {
		require.NoError(t, os.WriteFile(path, data[:length], 0o600))
		_, owed := reopen(t, path)
		seen = append(seen, owed)
	}
	assert.Equal(t, []string{"", "a:interrupted:", "a:ok:one", "a:ok:one b:interrupted:", "b:interrupted:", "b:ok:two"}, slices.Compact(seen))
}

func TestWritingGoesOnAfterADamagedEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	journal, _ := reopen(t, path)
	require.NoError(t, journal.Started("a"))
	require.NoError(t, journal.Finished(ok("a", "one")))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[len(data)-1]++
	require.NoError(t, os.WriteFile(path, data, 0o600))

	journal, _ = reopen(t, path)
	require.NoError(t, journal.Started("b"))
	journal, owed := reopen(t, path)
	assert.Equal(t, "a:interrupted: b:interrupted:", owed)

	require.NoError(t, journal.Stored("a"))
	require.NoError(t, journal.Stored("b"))
	data, err = os.ReadFile(path)
	require.NoError(t, err)
	assert.Empty(t, data)
}

func TestAFlippedBitNeverChangesAResultAndSparesTheOthers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	journal, _ := reopen(t, path)
	require.NoError(t, journal.Started("a"))
	require.NoError(t, journal.Finished(ok("a", "one")))
	require.NoError(t, journal.Started("b"))
	require.NoError(t, journal.Finished(ok("b", "two")))
	data, err := os.ReadFile(path)
	require.NoError(t, err)

	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		results, _, damaged := replay(flipped)
		assert.Positive(t, damaged, "bit %d", bit)
		for _, result := range results {
			assert.Contains(t, []string{"a:ok:one", "b:ok:two", "a:interrupted:", "b:interrupted:"}, result.Job+":"+result.Status.Word()+":"+string(result.Return))
		}
	}

	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(data), "one", "onf", 1)), 0o600))
	_, pending := reopen(t, path)
	assert.Equal(t, "a:interrupted: b:ok:two", pending)
}
