package content

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/tree"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// host is the disk of one master, whose folders are the default ones.
type host struct {
	t      *testing.T
	dir    string
	shared Shared
}

func newHost(t *testing.T, files map[string]string) host {
	h := host{t: t, dir: t.TempDir()}
	for name, text := range files {
		h.write(name, text)
	}
	return h
}

func (h host) path(name string) string { return filepath.Join(h.dir, name) }

func (h host) write(name, text string) {
	require.NoError(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	require.NoError(h.t, os.WriteFile(h.path(name), []byte(text), 0o644))
}

func (h host) start() *Library {
	folders := []string{h.path("states"), h.path("pillar")}
	trees := &Trees{States: folders[:1], Pillar: folders[1:], Optional: folders, Private: h.path("data")}
	nodes := fleet.New(fleet.Config{}, &store.Store{}, nil, nil)
	l, err := Open(h.t.Context(), Config{Dir: h.path("data/snapshots"), Trees: trees, Shipped: fstest.MapFS{"top.sls": {Data: []byte("shipped")}}, Shared: h.shared}, nodes)
	require.NoError(h.t, err)
	return l
}

func pin(t *testing.T, l *Library) *Snapshot {
	t.Helper()
	snapshot, err := l.Pin(t.Context())
	require.NoError(t, err)
	return snapshot
}

func text(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	data, err := fs.ReadFile(files, name)
	require.NoError(t, err)
	return string(data)
}

func TestADefaultFolderMayBeAbsentOnlyUntilItHasBeenSeen(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil)
	l := h.start()
	assert.Equal(t, "shipped", text(t, pin(t, l).States, "top.sls"))
	h.write("states/top.sls", "own")
	assert.Equal(t, "own", text(t, pin(t, l).States, "top.sls"))

	require.NoError(t, os.Rename(h.path("states"), h.path("away")))
	_, err := h.start().Pin(t.Context())
	require.ErrorContains(t, err, h.path("states")+" is not there")
	require.NoError(t, os.Mkdir(h.path("states"), 0o755))
	_, err = h.start().Pin(t.Context())
	require.ErrorContains(t, err, h.path("states")+" is empty")
	h.write("states/.keep", "")
	assert.Equal(t, "shipped", text(t, pin(t, h.start()).States, "top.sls"))
}

func TestAFileThatChangesAfterTheScanIsNotStored(t *testing.T) {
	t.Parallel()
	h := newHost(t, map[string]string{"pillar/a.sls": "old"})
	l := h.start()
	found := l.config.Trees.scan(l.config.Trees.lastFetched())
	h.write("pillar/a.sls", "newer")
	_, err := l.store(t.Context(), found, 0)
	assert.ErrorIs(t, err, changedError("a.sls"))
}

func TestALinkThatIsSwappedDuringAScanIsNoticed(t *testing.T) {
	t.Parallel()
	h := newHost(t, map[string]string{"a/top.sls": "a", "b/top.sls": "b"})
	require.NoError(t, os.Symlink("a", h.path("states")))
	require.NoError(t, os.Symlink("b", h.path("next")))
	trees := h.start().config.Trees
	found := trees.scan(trees.lastFetched())
	assert.Empty(t, found.moved())
	require.NoError(t, os.Rename(h.path("next"), h.path("states")))
	assert.Equal(t, h.path("states"), found.moved())
}

func TestACheckoutThatStallsIsNotTakenForDone(t *testing.T) {
	t.Parallel()
	h := newHost(t, map[string]string{"states/a.sls": "a"})
	trees := h.start().config.Trees
	settle := func() error {
		w := watch{trees: trees, chosen: trees.lastFetched(), deadline: time.Now().Add(restless), lull: Quiet, waiting: &atomic.Int64{}}
		found, _, err := w.settle(t.Context())
		require.NoError(t, err)
		return found.err()
	}
	require.NoError(t, settle())
	h.write(".git/index.lock", "")
	require.NoError(t, settle(), "git has not touched the tree")
	h.write("states/a.sls", "half")
	require.ErrorContains(t, settle(), "index.lock")
	require.NoError(t, os.Remove(h.path(".git/index.lock")))
	assert.NoError(t, settle())
}

func TestADamagedCopyIsReplacedOrNamed(t *testing.T) {
	t.Parallel()
	big := string(bytes.Repeat([]byte("x"), smallBlob+1))
	h := newHost(t, map[string]string{"pillar/a.sls": "port: 8080", "states/big": big})
	id := pin(t, h.start()).ID
	damage := func() *Snapshot {
		h.write("data/snapshots/"+tree.Sum([]byte("port: 8080")), "port: 9080")
		h.write("data/snapshots/"+tree.Sum([]byte(big)), "y"+big[1:])
		snapshot, err := h.start().Snapshot(id)
		require.NoError(t, err)
		return snapshot
	}
	h.write("data/snapshots/"+id, "no list")
	snapshot := damage()
	assert.Equal(t, "port: 8080", text(t, snapshot.Pillar, "a.sls"))
	assert.Equal(t, tree.Sum([]byte(big)), tree.Sum([]byte(text(t, snapshot.States, "big"))))

	h.write("pillar/a.sls", "port: 8081")
	_, err := fs.ReadFile(damage().Pillar, "a.sls")
	require.ErrorContains(t, err, "has lost a.sls")
	assert.NotErrorIs(t, err, fs.ErrNotExist)
}

// memory is a Shared.
type memory struct{ sync.Map }

func (m *memory) Has(hash string) bool {
	_, has := m.Load(hash)
	return has
}

func (m *memory) Put(_ context.Context, hash string, file *io.SectionReader) error {
	data, err := io.ReadAll(file)
	m.Store(hash, data)
	return err
}

func (m *memory) Get(_ context.Context, hash string, to io.Writer) error {
	data, has := m.Load(hash)
	if !has {
		return fs.ErrNotExist
	}
	_, err := to.Write(data.([]byte))
	return err
}

func (m *memory) KeepOnly(context.Context, map[string]bool) error { return nil }

func TestTheMastersAndTheClusterRepairEachOther(t *testing.T) {
	t.Parallel()
	shared := &memory{}
	first := newHost(t, map[string]string{"states/a": "a", "states/b": "b", "states/c": "c"})
	second := newHost(t, map[string]string{"states/a": "a"})
	first.shared, second.shared = shared, shared
	id := pin(t, first.start()).ID
	shared.Store(tree.Sum([]byte("a")), []byte("damaged"))
	shared.Store(tree.Sum([]byte("c")), []byte("damaged"))
	second.write("data/snapshots/"+tree.Sum([]byte("b")), "damaged")

	l := second.start()
	require.NoError(t, l.TakeOver(t.Context(), []string{id}))
	snapshot, err := l.Snapshot(id)
	require.NoError(t, err)
	assert.Equal(t, "ab", text(t, snapshot.States, "a")+text(t, snapshot.States, "b"))
	repaired, _ := shared.Load(tree.Sum([]byte("a")))
	assert.Equal(t, []byte("a"), repaired)
	_, err = fs.ReadFile(snapshot.States, "c")
	assert.ErrorContains(t, err, "has lost c")
}

func TestOnlyThoseWhoOpenALargeFileWaitForIt(t *testing.T) {
	t.Parallel()
	large := bytes.Repeat([]byte("x"), largeFile+1)
	h := newHost(t, map[string]string{"states/large": string(large), "states/small": "small"})
	l := h.start()
	for range parallelLargeCopies {
		l.largeSlots <- struct{}{}
	}
	snapshot, err := l.PinFor(t.Context(), Highstate)
	require.NoError(t, err)
	require.Len(t, snapshot.pending, 1)
	assert.Equal(t, "small", text(t, snapshot.States, "small"))
	askHash := func() string {
		response, err := l.File(&proto.FileRequest{Snapshot: snapshot.ID, Path: "large", HashOnly: true})
		require.NoError(t, err)
		return response.Hash
	}
	assert.Empty(t, askHash())
	_, err = l.Context(t.Context(), snapshot, newNode("w1"), nil, &proto.ContextRequest{TakesPending: true})
	require.NoError(t, err)
	require.NoError(t, l.Prune(t.Context(), nil))
	<-l.largeSlots

	hash, err := snapshot.States.Hash("large")
	require.NoError(t, err)
	assert.Equal(t, tree.Sum(large), hash)
	assert.Equal(t, hash, askHash())
	assert.Empty(t, pin(t, l).pending)

	// After a restart, and for a minion that knows nothing of pending files.
	l = h.start()
	snapshot, err = l.Snapshot(snapshot.ID)
	require.NoError(t, err)
	whole, err := l.Context(t.Context(), snapshot, newNode("w1"), nil, &proto.ContextRequest{})
	require.NoError(t, err)
	var manifest proto.Manifest
	require.NoError(t, protobuf.Unmarshal(whole.Manifest, &manifest))
	assert.Equal(t, hash, manifest.Files[0].Hash)
	part, err := l.File(&proto.FileRequest{Snapshot: snapshot.ID, Path: "large", Offset: largeFile - 1})
	require.NoError(t, err)
	assert.Equal(t, "xx", string(part.Data))
}
