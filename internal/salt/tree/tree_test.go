package tree

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/proto"
)

// layer holds files whose content is label.
func layer(label, names string) fs.FS {
	files := fstest.MapFS{}
	for name := range strings.FieldsSeq(names) {
		files[name] = &fstest.MapFile{Data: []byte(label), Mode: 0o644}
	}
	return files
}

func walk(t *testing.T, layers ...fs.FS) []Source {
	t.Helper()
	listing, err := Walker{}.Walk(layers...)
	require.NoError(t, err)
	return listing.Sources
}

func files(t *testing.T, sources []Source) (listed []string) {
	t.Helper()
	for _, source := range sources {
		if source.Fault != nil {
			listed = append(listed, source.Path+"!")
		} else if !source.Info.IsDir() {
			data, err := fs.ReadFile(source.Layer, source.Path)
			require.NoError(t, err)
			listed = append(listed, source.Path+"="+string(data))
		}
	}
	return listed
}

func TestAnOperatorsEntryReplacesTheShippedOneWhole(t *testing.T) {
	own := walk(t, layer("first", "linux/init.sls migrations/mine/init.sls orch/migrate/init.sls .git/config"),
		layer("second", "linux/init.sls linux/more.sls migrations/v1-v2/pre-reboot.sls"))
	shipped := walk(t, layer("shipped", "linux/init.sls linux/map.jinja ntp/init.sls migrations/v1-v2/init.sls migrations/v2-v3/init.sls orch/migrate.sls orch/update/init.sls"))
	assert.Equal(t, []string{
		"linux/init.sls=first", "linux/more.sls=second",
		"migrations/mine/init.sls=first", "migrations/v1-v2/pre-reboot.sls=second", "migrations/v2-v3/init.sls=shipped",
		"ntp/init.sls=shipped", "orch/migrate/init.sls=first", "orch/update/init.sls=shipped",
	}, files(t, Over(own, shipped)))
}

func TestWalkFollowsLinksButNotIntoLoopsOrHiddenFolders(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, layer("x", "states/a.sls states/pillar/secret.sls formula/b.sls")))
	for link, to := range map[string]string{"formula": "../formula", "loop": ".", "dangling": "nowhere", "back-door": "pillar", "one-secret": "pillar/secret.sls"} {
		require.NoError(t, os.Symlink(to, filepath.Join(dir, "states", link)))
	}
	pillar, err := os.Stat(filepath.Join(dir, "states/pillar"))
	require.NoError(t, err)
	listing, err := Walker{Hidden: []fs.FileInfo{pillar}}.Walk(Dir{Path: filepath.Join(dir, "states")})
	require.NoError(t, err)
	// A link to one file is the operator's own word.
	assert.Equal(t, []string{"a.sls=x", "dangling!", "formula/b.sls=x", "one-secret=x"}, files(t, listing.Sources))
}

func TestWalkRefusesALayerThatIsItselfHidden(t *testing.T) {
	dir := t.TempDir()
	pillar, err := os.Stat(dir)
	require.NoError(t, err)
	_, err = Walker{Hidden: []fs.FileInfo{pillar}}.Walk(Dir{Path: dir})
	assert.ErrorContains(t, err, "a folder of its own")
}

func indexOf(contents map[string]string) FS {
	manifest := &proto.Manifest{Files: []*proto.File{{Path: "web", Mode: 0o755}}}
	for _, name := range []string{"top.sls", "web/a", "web/b"} {
		if text, there := contents[name]; there {
			manifest.Files = append(manifest.Files, &proto.File{Path: name, Hash: Sum([]byte(text)), Size: int64(len(text)), Mode: 0o644})
		}
	}
	return FS{Index: NewIndex(manifest), Content: func(file *proto.File) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(contents[file.Path])), nil
	}}
}

func TestASnapshotIsAFileSystem(t *testing.T) {
	assert.NoError(t, fstest.TestFS(indexOf(map[string]string{"top.sls": "t", "web/a": "", "web/b": "bb"}), "top.sls", "web/a", "web/b"))
}

func TestChanges(t *testing.T) {
	from, to := indexOf(map[string]string{"top.sls": "1", "web/a": "1"}), indexOf(map[string]string{"top.sls": "2", "web/b": "1"})
	assert.Equal(t, []string{"changed s/top.sls", "removed s/web/a", "added s/web/b"}, Changes("s/", from.Index, to.Index))
	assert.Empty(t, Changes("s/", from.Index, from.Index))
}
