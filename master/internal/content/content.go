// Package content pins the state and pillar trees in snapshots, and renders pillar from them.
package content

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/function"
	"orch/internal/salt/jinja"
	"orch/internal/salt/python"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/tree"
	"orch/master/internal/fleet"
	"orch/master/internal/stores"
	"orch/proto"
)

const (
	openSnapshots = 16
	// A snapshot is kept this long after it was pinned, whether or not a job holds it.
	pinGrace = time.Hour
	// largestRoot leaves a proto.Snapshot room for the commits of a thousand repositories.
	largestRoot = 256 << 10
)

var errNoSnapshot = errors.New("the master no longer holds that snapshot of the tree")

// Config says where the trees are.
type Config struct {
	Dir     string // where snapshots are kept
	Trees   *Trees
	Shipped fs.FS
	Keyring *Keyring
	// Stores may be nil if there are no settings for any.
	Stores *stores.Stores
	// SecretEnvs holds the patterns of the environments whose pillar may have secrets. Nil is base alone.
	SecretEnvs []string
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
	// Environment is nil where the master has only plain folders.
	Environment *proto.Environment

	commits    []*proto.Commit
	pillarHash string
	files      []*proto.File // of both trees
	pending    []*proto.File
	// modules returns the digest of the Python that the pillar's templates may call.
	modules func() string
}

// Library holds the snapshots.
type Library struct {
	upkeep    upkeepLooks
	config    Config
	fleet     *fleet.Fleet
	blobs     *blobs
	shipped   []tree.Source
	open      *lru.Cache[string, *Snapshot]
	functions function.Table
	templates *jinja.Cache
	pillars   pillarCache
	rendering renderLimits
	// standInKey makes the words that templates see in place of encrypted values.
	standInKey []byte

	lifetime   context.Context
	progress   progress
	pinned     sync.Map // a snapshot's ID → when it was last pinned
	known      sync.Map // version → stored
	large      sync.Map // ticket → *largeCopy
	largeSlots chan struct{}
	restoring  singleflight.Group

	// pinning is a lock. It keeps Prune from running beside a Pin, and guards the rest.
	pinning    chan struct{}
	lastDigest uint64
	lastID     string
	reported   map[string]bool
}

// Open returns the library in config.Dir. What it does in the background ends with lifetime.
func Open(lifetime context.Context, config Config, nodes *fleet.Fleet) (*Library, error) {
	config.Trees.awaitFirstFetch(lifetime)
	if err := config.Trees.Check(); err != nil {
		config.Log.Warn().Err(err).Msg("the jobs that need the tree are refused for now")
	}
	return newLibrary(lifetime, config, nodes)
}

func newLibrary(lifetime context.Context, config Config, nodes *fleet.Fleet) (*Library, error) {
	blobs, err := openBlobs(config.Dir)
	if err != nil {
		return nil, err
	}
	shipped, err := tree.Walker{}.Walk(config.Shipped)
	if err != nil {
		return nil, err
	}
	if config.Stores == nil {
		config.Stores, _ = stores.Open(stores.Config{}, config.Log) // it refuses only settings
	}
	open, err := lru.New[string, *Snapshot](openSnapshots)
	library := &Library{
		config: config, fleet: nodes, blobs: blobs, shipped: shipped.Sources, open: open,
		templates: jinja.NewCache(), lifetime: lifetime, pinning: make(chan struct{}, 1), largeSlots: make(chan struct{}, parallelLargeCopies),
	}
	library.functions = library.masterFunctions()
	library.rendering = newRenderLimits()
	library.standInKey = []byte(rand.Text())
	return library, err
}

// hashes returns the blobs that it is made of.
func (s *Snapshot) hashes() []string {
	all := []string{s.ID, s.ManifestHash, s.pillarHash}
	for _, file := range s.files {
		if file.Hash != "" && !lacksContent(file) {
			all = append(all, file.Hash)
		}
	}
	return all
}

// Snapshot returns one that was pinned. Its ID is the hash of a proto.Snapshot.
func (l *Library) Snapshot(id string) (*Snapshot, error) {
	snapshot, err := l.load(id)
	if !isLost(err) {
		return snapshot, err
	}
	// If the tree is still the same, this writes its lists again.
	if _, err := l.Glance(l.lifetime); err != nil {
		return nil, err
	}
	return l.load(id)
}

func (l *Library) load(id string) (*Snapshot, error) {
	if snapshot, ok := l.open.Get(id); ok {
		return snapshot, nil
	}
	// The ID may come from a node, and name nothing or a large file.
	if _, ours := l.pinned.Load(id); !ours {
		if info, err := l.blobs.stat(id); err != nil || info.Size() > largestRoot {
			return nil, errNoSnapshot
		}
	}
	var root proto.Snapshot
	_, err := l.readList(id, &root)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{ID: id, ManifestHash: root.States, pillarHash: root.Pillar, Environment: root.Environment, commits: root.Commits}
	if snapshot.States, snapshot.Manifest, err = l.loadTree(snapshot, snapshot.ManifestHash); err != nil {
		return nil, err
	}
	if snapshot.Pillar, _, err = l.loadTree(snapshot, snapshot.pillarHash); err != nil {
		return nil, err
	}
	snapshot.modules = sync.OnceValue(func() string { return python.Digest(snapshot.States, outline.Modules) })
	l.open.Add(id, snapshot)
	return snapshot, nil
}

// readList reads a blob that names others.
func (l *Library) readList(hash string, into protobuf.Message) ([]byte, error) {
	content, err := l.openBlob(l.lifetime, &Snapshot{}, hash, false)
	if errors.Is(err, fs.ErrInvalid) {
		return nil, errNoSnapshot
	} else if err != nil {
		return nil, err
	}
	defer content.Close()
	encoded, err := io.ReadAll(content)
	if err == nil && protobuf.Unmarshal(encoded, into) != nil {
		err = errNoSnapshot
	}
	return encoded, err
}

func (l *Library) loadTree(snapshot *Snapshot, hash string) (tree.FS, []byte, error) {
	var manifest proto.Manifest
	encoded, err := l.readList(hash, &manifest)
	if err != nil {
		return tree.FS{}, nil, err
	}
	snapshot.files = append(snapshot.files, manifest.Files...)
	for _, file := range manifest.Files {
		if file.Pending {
			snapshot.pending = append(snapshot.pending, file)
		}
	}
	return tree.FS{
		Index: tree.NewIndex(&manifest),
		Content: func(file *proto.File) (io.ReadCloser, error) {
			return l.openBlob(l.lifetime, snapshot, file.Hash, false)
		},
		Await: func(file *proto.File) (string, error) { return l.await(l.lifetime, file) },
	}, encoded, nil
}

// Changes lists the files that differ between two snapshots, such as "changed states/web/init.sls".
func Changes(from, to *Snapshot) []string {
	return append(tree.Changes("states/", from.States.Index, to.States.Index), tree.Changes("pillar/", from.Pillar.Index, to.Pillar.Index)...)
}

// Prune deletes what belongs neither to a snapshot in use nor to a recent one.
func (l *Library) Prune(ctx context.Context, inUse []string) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	if l.copying() {
		return nil
	}
	for id, when := range l.pinned.Range {
		if time.Since(when.(time.Time)) <= pinGrace {
			inUse = append(inUse, id.(string))
		} else if !slices.Contains(inUse, id.(string)) {
			l.pinned.Delete(id)
		}
	}
	keep := map[string]bool{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(inUse))) {
		snapshot, err := l.load(id)
		if isLost(err) || errors.Is(err, errNoSnapshot) {
			continue // it fails its own jobs, and must not fill the disk too
		} else if err != nil {
			return err
		}
		for _, hash := range snapshot.hashes() {
			keep[hash] = true
		}
		for _, file := range snapshot.pending {
			keep[file.Hash] = true
		}
	}
	l.pruneLarge(keep)
	for version, copied := range l.known.Range {
		if !keep[copied.(stored).hash] {
			l.known.Delete(version)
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
