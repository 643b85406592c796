package cache

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/tree"
	"orch/proto"
)

// fakeMaster serves a tree in parts of an odd size, and counts what it is asked.
type fakeMaster struct {
	tree                    map[string]string
	downloads, bytes, polls int
}

func (*fakeMaster) Window() int64 { return 256 << 10 }

func (m *fakeMaster) Download(_ context.Context, size int64, ask func(offset, length int64) *proto.FileRequest, to io.Writer) error {
	const part = 777
	m.downloads++
	for offset := int64(0); offset < size; offset += part {
		request, data := ask(offset, min(part, size-offset)), ""
		for _, name := range append([]string{request.Path}, request.Further...) {
			content, found := m.tree[name]
			if !found {
				return &wire.Refusal{Message: "no " + name}
			}
			data += content
		}
		m.bytes += int(request.Size)
		if _, err := io.WriteString(to, data[request.Offset:][:request.Size]); err != nil {
			return err
		}
	}
	return nil
}

// Call gives the hash of a file that is pending, the second time that it is asked.
func (m *fakeMaster) Call(_ context.Context, _ wire.Method, request, response protobuf.Message) error {
	if m.polls++; m.polls > 1 {
		response.(*proto.FileResponse).Hash = tree.Sum([]byte(m.tree[request.(*proto.FileRequest).Path]))
	}
	return nil
}

func job(t *testing.T, contents map[string]string) (*files, *fakeMaster) {
	t.Helper()
	entries := map[string]*proto.File{}
	for name, content := range contents {
		entries[name] = &proto.File{Path: name, Hash: tree.Sum([]byte(content)), Size: int64(len(content))}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			entries[dir] = &proto.File{Path: dir}
		}
	}
	var manifest proto.Manifest
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		manifest.Files = append(manifest.Files, entries[name])
	}
	master := &fakeMaster{tree: maps.Clone(contents)}
	c, err := Open(t.TempDir(), master)
	require.NoError(t, err)
	return c.filesOf(t.Context(), "snapshot", tree.NewIndex(&manifest)), master
}

func requireRead(t *testing.T, f *files, name, want string) {
	t.Helper()
	data, err := fs.ReadFile(f, name)
	require.NoError(t, err)
	require.Equal(t, want, string(data))
}

func TestSmallFilesComeTogetherAndTheRestOfTheTreeDoesNot(t *testing.T) {
	const size, needed = 100, 200
	contents := map[string]string{}
	for i := range 3000 {
		for _, name := range []string{fmt.Sprintf("app%04d/map.jinja", i), fmt.Sprintf("folder%d/%04d", min(i/needed, 1), i)} {
			contents[name] = fmt.Sprintf("%*s", size, name)
		}
	}
	for name, c := range map[string]struct {
		pattern          string
		step             int
		expect           func(names []string) []string
		downloads, files int
	}{
		"expected":           {"app%04d/map.jinja", 13, func(names []string) []string { return names }, 1, needed},
		"an expected folder": {"folder0/%04d", 1, func([]string) []string { return []string{"folder0"} }, 1, needed},
		"guessed by folder":  {"folder0/%04d", 1, nil, 4, needed},
		"guessed by name":    {"app%04d/map.jinja", 1, nil, 4, 2 * needed},
	} {
		t.Run(name, func(t *testing.T) {
			f, master := job(t, contents)
			var names []string
			for i := range needed {
				names = append(names, fmt.Sprintf(c.pattern, i*c.step))
			}
			if c.expect != nil {
				f.Expect(c.expect(names)...)
			}
			for _, name := range names {
				requireRead(t, f, name, contents[name])
			}
			assert.LessOrEqual(t, master.downloads, c.downloads)
			assert.LessOrEqual(t, master.bytes, c.files*size)
		})
	}
}

func TestAFaultyCompanionFailsOnlyItsOwnReader(t *testing.T) {
	f, master := job(t, map[string]string{"a": "first", "empty": "", "gone": "second", "same": "first", "wrong": "third"})
	delete(master.tree, "gone")
	master.tree["wrong"] = "THIRD"
	f.Expect("empty", "a", "same", "gone", "wrong")
	requireRead(t, f, "empty", "")
	requireRead(t, f, "a", "first")
	requireRead(t, f, "same", "first")
	_, err := f.Open("gone")
	require.ErrorContains(t, err, "no gone")
	_, err = f.Open("wrong")
	require.ErrorIs(t, err, errDamaged)
}

func TestADownloadGoesOnFromItsBeginningOnlyIfThatIsRight(t *testing.T) {
	content := strings.Repeat("0123456789", 1000)
	for beginning, bytes := range map[string]int{content[:4000]: 6000, content: 0, "x" + content[1:4000]: 16_000, content + "x": 10_000} {
		f, master := job(t, map[string]string{"a": content})
		require.NoError(t, os.WriteFile(f.cache.path(tree.Sum([]byte(content)))+partialSuffix, []byte(beginning), 0o600))
		requireRead(t, f, "a", content)
		assert.Equal(t, bytes, master.bytes)
		left, err := os.ReadDir(f.cache.dir)
		require.NoError(t, err)
		assert.Len(t, left, 1)
	}
}

func TestAPendingFileIsAwaitedAndKeepsItsBeginning(t *testing.T) {
	content := strings.Repeat("0123456789", 1000)
	f, master := job(t, map[string]string{"a": content})
	require.NoError(t, os.WriteFile(f.cache.path(tree.Sum([]byte(content)))+partialSuffix, []byte(content[:4000]), 0o600))
	manifest := &proto.Manifest{Files: []*proto.File{{Path: "a", Hash: "a ticket", Size: int64(len(content)), Pending: true}}}
	require.NoError(t, f.cache.prune(manifest))
	requireRead(t, f.cache.filesOf(t.Context(), "snapshot", tree.NewIndex(manifest)), "a", content)
	assert.Equal(t, 2, master.polls)
	assert.Equal(t, 6000, master.bytes)
}
