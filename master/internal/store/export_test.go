package store

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnImportThatWasCutShortGoesOnAndKeepsSequences(t *testing.T) {
	conn := jetStream(t)
	source := open(t, conn)
	source.pin = "result"
	require.NoError(t, source.put("early", "e"))
	require.NoError(t, source.put("result", "r"))
	for i := range 9 {
		require.NoError(t, source.put("filler", fmt.Sprint(i, strings.Repeat("x", 1<<20))))
	}
	require.NoError(t, source.stop())
	var export bytes.Buffer
	require.NoError(t, Export(t.Context(), conn, &export, 1))

	fresh, path := jetStream(t), filepath.Join(t.TempDir(), "export")
	require.NoError(t, os.WriteFile(path, export.Bytes()[:export.Len()/2], 0o600))
	require.Error(t, Import(t.Context(), fresh, path, 1))
	require.NoError(t, os.WriteFile(path, export.Bytes(), 0o600))
	require.NoError(t, Import(t.Context(), fresh, path, 1))
	assert.NoFileExists(t, path)

	restored := open(t, fresh)
	assert.True(t, assert.ObjectsAreEqual(source.texts, restored.texts))
	oldest, _ := restored.frames(t)
	assert.EqualValues(t, 2, oldest)
	record, err := restored.Read(t.Context(), source.refs["result"])
	require.NoError(t, err)
	assert.Equal(t, "r", string(record.GetMine().Data))
}

func TestAMasterThatWasReplacedAnswersNotEvenAReadOfItsMemory(t *testing.T) {
	conn := jetStream(t)
	require.NoError(t, open(t, conn).stop())
	old := openWith(t, conn, func(ctx context.Context, conn *nats.Conn) (*Store, error) { return Claim(ctx, conn, 0) })
	read := func(*Tx) error { return nil }
	earlier := old.Fence()
	require.NoError(t, old.Update(read))
	_, err := Claim(t.Context(), conn, 0)
	require.NoError(t, err)
	require.NoError(t, earlier(), "a call that came while it was the master")
	require.Error(t, old.Fence()())
	require.Error(t, old.Update(read))
	assert.ErrorIs(t, old.stop(), ErrFenced)
}
