package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function/catalog"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const remedy = "%s is stale; run: go generate ./minion/..."
	files, err := generate()
	require.NoError(t, err)
	for name, want := range files {
		got, _ := os.ReadFile(filepath.Join(root, name))
		assert.True(t, want == string(got), remedy, name)
	}
	pages, err := os.ReadDir(filepath.Join(root, pagesFolder))
	require.NoError(t, err)
	assert.Equal(t, len(files)-1, len(pages), remedy, pagesFolder)
}

func TestTheCatalogLoads(t *testing.T) {
	all, err := catalog.Load()
	require.NoError(t, err)
	assert.True(t, all.States["cmd.wait"].Watches)
	assert.Equal(t, "key", all.Functions["pillar.get"].Params[0].Name)
	for _, entries := range []map[string]catalog.Entry{all.States, all.Functions} {
		for name, entry := range entries {
			assert.NotEmpty(t, entry.Doc, name)
		}
	}
}
