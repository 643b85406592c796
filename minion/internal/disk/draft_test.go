package disk_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/disk"
)

func TestLaterDraftsDoNotTakeTheRoomOfAnEarlierOne(t *testing.T) {
	t.Chdir(t.TempDir())
	var drafts []*disk.Draft
	for _, name := range []string{"first", "large", "last"} {
		drafts = append(drafts, &disk.Draft{Path: name, Open: func(context.Context) (io.ReadCloser, error) {
			if others, _ := filepath.Glob(".orch-*"); name == "large" && len(others) > 0 {
				return nil, syscall.ENOSPC
			}
			return io.NopCloser(strings.NewReader(name)), nil
		}})
	}
	sync := func(string) error { return nil }
	assert.Empty(t, disk.Together(t.Context(), drafts, func() {
		for _, draft := range drafts {
			assert.NoError(t, draft.Place(t.Context(), sync))
		}
	}, sync))
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "large", "last"}, names)
}

func TestALinkThatGoesUpFromAnotherLeadsWhereTheKernelSays(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	require.NoError(t, os.MkdirAll("releases/1", 0o755))
	require.NoError(t, os.Symlink("releases/1", "current"))
	for name, target := range map[string]string{"relative": "current/../conf", "absolute": folder + "/current/../conf"} {
		require.NoError(t, os.Symlink(target, name))
		require.NoError(t, disk.WriteText(filepath.Join(folder, name), name, 0o644))
		text, err := disk.Read(name)
		require.NoError(t, err)
		assert.Equal(t, name, text)
		assert.NoFileExists(t, "conf")
	}
}
