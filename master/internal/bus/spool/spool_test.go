package spool

import (
	"bytes"
	"context"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatDoesNotFitMemoryIsOnDiskEncryptedAndUnnamed(t *testing.T) {
	dir := t.TempDir()
	s, data := New(dir), bytes.Repeat([]byte("a secret "), inMemory/8)
	body, err := s.Keep(data)
	require.NoError(t, err)
	require.NotNil(t, body.file, "the test needs a disk with room")
	stored, err := io.ReadAll(body.file.file)
	require.NoError(t, err)
	assert.Len(t, stored, len(data))
	assert.False(t, bytes.Contains(stored, []byte("a secret")))
	names, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, names)

	same, err := s.Keep(bytes.Clone(data))
	require.NoError(t, err)
	assert.Same(t, body, same)
	body.Close()
	require.NoError(t, same.Put([]byte("SECRET"), 1001))
	part, err := same.Get(999, 13)
	require.NoError(t, err)
	assert.Equal(t, "a SECRET a se", string(part))
	same.Close()
	assert.Empty(t, s.kept)
}

func TestWithoutADiskMemoryIsStillBounded(t *testing.T) {
	s := New("/no/such/folder")
	first, err := s.Create(inMemoryAtMost)
	require.NoError(t, err)
	_, err = s.Create(1)
	require.ErrorContains(t, err, "no room")
	first.Close()
	_, err = s.Create(1)
	require.NoError(t, err)
}

func TestALargeCallWaitsForRoomAndASmallOneNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New("")
		first, release := s.Scope(t.Context())
		require.NoError(t, Reserve(first, 10*budgetBytes))
		require.NoError(t, Reserve(first, budgetBytes), "a call does not wait for itself")

		request, _ := s.Scope(t.Context())
		require.NoError(t, ReserveRequest(request, budgetBytes), "requests and answers do not wait for each other")

		second, _ := s.Scope(t.Context())
		require.NoError(t, Reserve(second, freeBytes))
		impatient, cancel := context.WithTimeout(second, time.Hour)
		defer cancel()
		require.ErrorIs(t, Reserve(impatient, freeBytes+1), context.DeadlineExceeded)
		release()
		require.NoError(t, Reserve(second, freeBytes+1))
	})
}
