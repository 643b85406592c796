package fetch_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state/statetest"
)

func TestARememberedHashHidesNoChange(t *testing.T) {
	text := strings.Repeat("a", 1<<20)
	source, copied := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.WriteFile(source, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(copied, []byte(text), 0o600))
	env := statetest.New(t, nil).Env
	env.Sums, _ = lru.New[function.SumKey, string](8)
	file, err := fetch.Find(t.Context(), env, fetch.Request{Source: []any{source}, Hash: sum(text)})
	require.NoError(t, err)
	same := func() bool {
		same, err := file.SameAs(t.Context(), copied)
		return err == nil && same
	}
	require.Eventually(t, func() bool { return same() && env.Sums.Len() == 1 }, time.Minute, 20*time.Millisecond)
	before, err := os.Stat(copied)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(copied, []byte("b"+text[1:]), 0o600))
	require.NoError(t, os.Chtimes(copied, before.ModTime(), before.ModTime()))

	assert.False(t, same())
	require.Eventually(t, func() bool { return !same() && env.Sums.Len() == 2 }, time.Minute, 20*time.Millisecond)
}

func TestAWrittenFileIsRememberedAsItIsOnDisk(t *testing.T) {
	text := strings.Repeat("a", 1<<20)
	written := filepath.Join(t.TempDir(), "written")
	require.NoError(t, os.WriteFile(written, []byte("b"+text), 0o600))
	env := statetest.New(t, nil).Env
	env.Sums, _ = lru.New[function.SumKey, string](8)
	file, err := fetch.Find(t.Context(), env, fetch.Request{Source: []any{"/source"}, Hash: sum(text)})
	require.NoError(t, err)

	require.Eventually(t, func() bool {
		file.WrittenTo(written)
		return env.Sums.Len() == 1
	}, time.Minute, 200*time.Millisecond)

	same, err := file.SameAs(t.Context(), written)
	require.NoError(t, err)
	assert.False(t, same)
}
