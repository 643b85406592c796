package content

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// A node waits this long for its master to fetch a snapshot. Meanwhile the active master can serve it.
	fetchPatience = 2 * time.Second
	fetchAgain    = 10 * time.Second
	knownFetches  = 64
)

var (
	errNotFetched = errors.New("this master does not have the whole snapshot yet")
	errPending    = errors.New("the active master is still storing a large file of the snapshot")
)

// Follower serves the snapshots that the active master of a cluster has pinned. It pins none, and shares nothing.
type Follower struct {
	library *Library
	fetches *lru.Cache[string, *snapshotFetch]

	mu    sync.Mutex
	nodes map[string]grantedNode
	// lastGrains are those that came last, with which the next node's share what is the same.
	lastGrains *value.Dict
}

// snapshotFetch is the copying of a snapshot to this master. Its err is set once done is closed.
type snapshotFetch struct {
	began time.Time
	done  chan struct{}
	err   error
}

// grantedNode keeps a node's grains at one address for as long as they are the same, which its cached pillar depends on.
type grantedNode struct {
	node      *fleet.Node
	grains    [sha256.Size]byte
	selfNamed bool
}

// Follow returns a follower. open gives the cluster's snapshots, and is called when they are first needed.
func Follow(lifetime context.Context, config Config, nodes fleet.Config, open func(context.Context) (Shared, error)) (*Follower, error) {
	config.Shared = &readOnly{open: open}
	library, err := newLibrary(lifetime, config, fleet.New(nodes, nil, nil, nil))
	if err != nil {
		return nil, err
	}
	fetches, err := lru.New[string, *snapshotFetch](knownFetches)
	return &Follower{library: library, fetches: fetches, nodes: map[string]grantedNode{}}, err
}

// Expect has a snapshot fetched, whose ID the active master has vouched for.
func (f *Follower) Expect(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last, known := f.fetches.Get(id); known && !last.isDue() {
		return
	}
	fetch := &snapshotFetch{began: time.Now(), done: make(chan struct{})}
	f.fetches.Add(id, fetch)
	f.library.pinned.Store(id, fetch.began)
	go func() {
		defer close(fetch.done)
		fetch.err = f.fetch(id)
	}()
}

// isDue reports whether it has failed, and is to be tried again.
func (s *snapshotFetch) isDue() bool {
	select {
	case <-s.done:
		return s.err != nil && time.Since(s.began) > fetchAgain
	default:
		return false
	}
}

// fetch takes all of it, so that no template meets a file that is merely not here yet.
func (f *Follower) fetch(id string) error {
	l := f.library
	snapshot, err := l.load(id)
	if err != nil {
		return err
	} else if len(snapshot.pending) > 0 {
		return errPending
	}
	lacking := 0
	for _, file := range snapshot.files {
		if file.Hash != "" && !l.blobs.has(file.Hash) {
			lacking += int(file.Size)
		}
	}
	if err := store.RoomIn(l.config.Dir, lacking); err != nil {
		return err
	}
	return inParallel(snapshot.hashes(), l.blobs.has, func(hash string) error { return l.restore(l.lifetime, snapshot, hash) })
}

// snapshot returns one that is expected, once it is whole.
func (f *Follower) snapshot(ctx context.Context, id string) (*Snapshot, error) {
	fetch, known := f.fetches.Get(id)
	if !known {
		return nil, errNotFetched
	}
	ctx, cancel := context.WithDeadline(ctx, fetch.began.Add(fetchPatience))
	defer cancel()
	select {
	case <-fetch.done:
	case <-ctx.Done():
	}
	select {
	case <-fetch.done:
	default:
		return nil, errNotFetched
	}
	if fetch.err != nil {
		return nil, fetch.err
	}
	f.library.pinned.Store(id, time.Now())
	return f.library.load(id)
}

// File is Library.File.
func (f *Follower) File(ctx context.Context, request *proto.FileRequest) (*proto.FileResponse, error) {
	if err := checkFileRequest(request); err != nil {
		return nil, err
	}
	snapshot, err := f.snapshot(ctx, request.Snapshot)
	if err != nil {
		return nil, err
	}
	return f.library.fileOf(snapshot, request)
}

// Forget drops what is held for a node that has left.
func (f *Follower) Forget(id string) {
	f.library.pillars.forget(id)
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.nodes, id)
}

// Prune deletes the snapshots that it has not served lately. The active master has its own library for that.
func (f *Follower) Prune(ctx context.Context) error {
	defer f.fetches.Purge()
	return f.library.Prune(ctx, nil)
}

// readOnly is the cluster's snapshots for a master that leaves them as they are.
type readOnly struct {
	open func(context.Context) (Shared, error)

	mu     sync.Mutex
	opened Shared
}

func (*readOnly) Has(string) bool                                      { return true }
func (*readOnly) Put(context.Context, string, *io.SectionReader) error { return nil }
func (*readOnly) KeepOnly(context.Context, map[string]bool) error      { return nil }

func (r *readOnly) Get(ctx context.Context, hash string, to io.Writer) error {
	shared, err := r.shared(ctx)
	if err != nil {
		return err
	}
	return shared.Get(ctx, hash, to)
}

func (r *readOnly) shared(ctx context.Context) (Shared, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened == nil {
		opened, err := r.open(ctx)
		if err != nil {
			return nil, err
		}
		r.opened = opened
	}
	return r.opened, nil
}
