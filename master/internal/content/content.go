// Package content pins the state and pillar trees in snapshots, and renders pillar from them.
package content

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/function"
	"orch/internal/jinja"
	"orch/internal/tree"
	"orch/master/internal/fleet"
	"orch/proto"
)

const (
	openSnapshots = 16
	// A snapshot is kept this long after it was pinned, whether or not a job holds it.
	pinGrace = time.Hour
)

var errNoSnapshot = errors.New("the master no longer holds that snapshot of the tree")

// Config says where the trees are.
type Config struct {
	Dir     string // where snapshots are kept
	Private string // a folder that no tree may expose, even if it lies inside one
	States  []string
	Pillar  []string
	Shipped fs.FS
	Keyring *Keyring
	// Shared is where the other masters of a cluster find snapshots. It is nil for a single master.
	Shared Shared
	Log    zerolog.Logger
}

// Snapshot is the state tree and the pillar sources at one moment.
type Snapshot struct {
	ID     string
	States tree.FS
	Pillar tree.FS
	// Manifest is that of States, encoded, and ManifestHash its hash.
	Manifest     []byte
	ManifestHash string

	pillarHash string
	files      []*proto.File // of both trees
}

// Library holds the snapshots.
type Library struct {
	config    Config
	fleet     *fleet.Fleet
	blobs     *blobs
	shipped   []tree.Source
	open      *lru.Cache[string, *Snapshot]
	functions function.Table
	templates *jinja.Cache
	pillars   pillarCache
	// standInKey makes the words that templates see in place of encrypted values.
	standInKey []byte

	pinning sync.Mutex // also keeps Prune from running beside a Pin
	pinned  map[string]time.Time
}

// Open returns the library in config.Dir.
func Open(config Config, nodes *fleet.Fleet) (*Library, error) {
	blobs, err := openBlobs(config.Dir)
	if err != nil {
		return nil, err
	}
	shipped, err := tree.Walk([]fs.FS{config.Shipped}, nil)
	if err != nil {
		return nil, err
	}
	open, err := lru.New[string, *Snapshot](openSnapshots)
	library := &Library{
		config: config, fleet: nodes, blobs: blobs, shipped: shipped, open: open,
		templates: jinja.NewCache(), pinned: map[string]time.Time{},
	}
	library.functions = library.masterFunctions()
	library.pillars.init()
	library.standInKey = []byte(rand.Text())
	return library, err
}

// Pin returns the trees as they are on disk now, stored so that no later edit or crash changes them.
func (l *Library) Pin(ctx context.Context) (*Snapshot, error) {
	l.pinning.Lock()
	defer l.pinning.Unlock()
	own, pillar, err := l.config.walk()
	if err != nil {
		return nil, err
	}
	var root proto.Snapshot
	if root.States, err = l.blobs.putTree(ctx, tree.Over(own, l.shipped)); err == nil {
		root.Pillar, err = l.blobs.putTree(ctx, pillar)
	}
	var id string
	if err == nil {
		id, err = l.blobs.putMessage(&root)
	}
	if err != nil {
		return nil, fmt.Errorf("take a snapshot of the tree: %w", err)
	}
	l.pinned[id] = time.Now()
	snapshot, err := l.Snapshot(id)
	if err != nil {
		return nil, err
	}
	return snapshot, l.share(ctx, snapshot)
}

func (c Config) walk() (states, pillar []tree.Source, err error) {
	// Every minion can read the states, so pillar and keys must never be among them.
	if states, err = tree.Walk(layers(c.States), existing(append(slices.Clip(c.Pillar), c.Private))); err != nil {
		return nil, nil, err
	}
	pillar, err = tree.Walk(layers(c.Pillar), existing([]string{c.Private}))
	return states, pillar, err
}

// hashes returns the blobs that it is made of.
func (s *Snapshot) hashes() []string {
	all := []string{s.ID, s.ManifestHash, s.pillarHash}
	for _, file := range s.files {
		if file.Hash != "" {
			all = append(all, file.Hash)
		}
	}
	return all
}

func layers(dirs []string) []fs.FS {
	var all []fs.FS
	for _, dir := range dirs {
		all = append(all, os.DirFS(dir))
	}
	return all
}

func existing(dirs []string) []fs.FileInfo {
	var found []fs.FileInfo
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil {
			found = append(found, info)
		}
	}
	return found
}

// Snapshot returns one that was pinned. Its ID is the hash of a proto.Snapshot.
func (l *Library) Snapshot(id string) (*Snapshot, error) {
	if snapshot, ok := l.open.Get(id); ok {
		return snapshot, nil
	}
	var root proto.Snapshot
	// The ID may come from a node, and name a large file.
	encoded, err := l.blobs.read(id, 1<<10)
	if err != nil || protobuf.Unmarshal(encoded, &root) != nil {
		return nil, errNoSnapshot
	}
	snapshot := &Snapshot{ID: id, ManifestHash: root.States, pillarHash: root.Pillar}
	if snapshot.States, snapshot.Manifest, err = l.loadTree(snapshot, snapshot.ManifestHash); err != nil {
		return nil, err
	}
	if snapshot.Pillar, _, err = l.loadTree(snapshot, snapshot.pillarHash); err != nil {
		return nil, err
	}
	l.open.Add(id, snapshot)
	return snapshot, nil
}

func (l *Library) loadTree(snapshot *Snapshot, hash string) (tree.FS, []byte, error) {
	encoded, err := l.blobs.read(hash, math.MaxInt64)
	if err != nil {
		return tree.FS{}, nil, errNoSnapshot
	}
	var manifest proto.Manifest
	if err := protobuf.Unmarshal(encoded, &manifest); err != nil {
		return tree.FS{}, nil, err
	}
	snapshot.files = append(snapshot.files, manifest.Files...)
	open := func(file *proto.File) (io.ReadCloser, error) { return l.blobs.open(file.Hash) }
	return tree.FS{Index: tree.NewIndex(&manifest), Content: open}, encoded, nil
}

// ReadState returns up to size bytes of a file of a snapshot's state tree. Pillar sources are out of its reach.
func (l *Library) ReadState(request *proto.FileRequest, size int64) ([]byte, error) {
	snapshot, err := l.Snapshot(request.Snapshot)
	if err != nil {
		return nil, err
	}
	file, err := snapshot.States.Find(request.Path)
	if err != nil {
		return nil, err
	} else if request.Offset < 0 || request.Offset > file.Size {
		return nil, fmt.Errorf("%s has no offset %d", file.Path, request.Offset)
	}
	content, err := l.blobs.open(file.Hash)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, min(size, file.Size-request.Offset))
	_, err = content.ReadAt(data, request.Offset)
	return data, err
}

// Changes lists the files that differ between two snapshots, such as "changed states/web/init.sls".
func Changes(from, to *Snapshot) []string {
	return append(tree.Changes("states/", from.States.Index, to.States.Index), tree.Changes("pillar/", from.Pillar.Index, to.Pillar.Index)...)
}

// Prune deletes what belongs neither to a snapshot in use nor to a recent one.
func (l *Library) Prune(ctx context.Context, inUse []string) error {
	l.pinning.Lock()
	defer l.pinning.Unlock()
	for id, when := range l.pinned {
		if time.Since(when) > pinGrace {
			delete(l.pinned, id)
		} else {
			inUse = append(inUse, id)
		}
	}
	keep := map[string]bool{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(inUse))) {
		snapshot, err := l.Snapshot(id)
		if err != nil {
			return err
		}
		for _, hash := range snapshot.hashes() {
			keep[hash] = true
		}
	}
	l.open.Purge()
	if l.config.Shared != nil {
		if err := l.config.Shared.KeepOnly(ctx, keep); err != nil {
			return err
		}
	}
	return l.blobs.keepOnly(keep)
}
