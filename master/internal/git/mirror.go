package git

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// A fetch is silent while git checks what it got, so it may be for longer than a remote.
	fetchPatience = 2 * time.Minute
	// localPatience is for what needs no remote.
	localPatience = time.Minute

	cachedCommits = 8
)

// Mirrors holds one mirror for each remote, in a folder.
type Mirrors struct {
	dir      string
	timeout  time.Duration
	lifetime context.Context
	end      context.CancelFunc
	byName   map[string]*Mirror
}

// NewMirrors touches nothing yet. timeout is how long a remote may take to answer.
func NewMirrors(dir string, timeout time.Duration) *Mirrors {
	lifetime, end := context.WithCancel(context.Background())
	return &Mirrors{dir: dir, timeout: timeout, lifetime: lifetime, end: end, byName: map[string]*Mirror{}}
}

// Add returns the mirror of an address. All are added before any is used.
func (all *Mirrors) Add(address Address) *Mirror {
	sum := sha256.Sum256([]byte(address.URL))
	name := hex.EncodeToString(sum[:8]) + ".git"
	known := all.byName[name]
	if known == nil {
		known = &Mirror{address: address, dir: filepath.Join(all.dir, name), timeout: all.timeout, lifetime: all.lifetime}
		known.commits, _ = lru.New[string, *entry](cachedCommits) // it refuses only a size below 1
		known.small, _ = lru.New[Object, []byte](cachedObjects)
		all.byName[name] = known
	} else if known.address.user == "" {
		known.address = address
	}
	return known
}

// All yields each mirror.
func (all *Mirrors) All(yield func(*Mirror) bool) { maps.Values(all.byName)(yield) }

// Close ends every git that is running.
func (all *Mirrors) Close() {
	all.end()
	for m := range all.All {
		m.mu.Lock()
		latest := m.latest
		m.mu.Unlock()
		if latest != nil {
			<-latest.done
		}
		m.objects.close()
	}
}

// Mirror is a bare copy of a remote's branches and tags.
type Mirror struct {
	address  Address
	dir      string
	timeout  time.Duration
	lifetime context.Context

	refs    atomic.Pointer[Refs]
	loading sync.Once
	// failing is set from a failure until the next success.
	failing atomic.Bool

	mu     sync.Mutex
	latest *attempt

	listing sync.Mutex
	commits *lru.Cache[string, *entry]
	small   *lru.Cache[Object, []byte]
	objects objectReader
}

// attempt is one look at the remote. Its err is set once done is closed.
type attempt struct {
	began time.Time
	done  chan struct{}
	err   error
}

// URL returns the remote's, without credentials.
func (m *Mirror) URL() string { return m.address.URL }

// Failing reports whether the last look at the remote failed.
func (m *Mirror) Failing() bool { return m.failing.Load() }

// Refs returns the branches and tags as they were last fetched, also by an earlier process. It is nil if they never were.
func (m *Mirror) Refs() *Refs {
	m.loading.Do(func() {
		if _, err := os.Stat(m.dir); err != nil {
			return
		}
		// A mirror that cannot be read says so when it is fetched into.
		if refs, err := m.listRefs(m.dir, localPatience); err == nil && len(refs.hashes) > 0 {
			m.refs.Store(refs)
		}
	})
	return m.refs.Load()
}

// Refresh brings the mirror up to the remote as it was at some time from since on. Callers share the work, and it goes on when they give up.
func (m *Mirror) Refresh(ctx context.Context, since time.Time) error {
	for {
		a := m.attemptFor(since)
		select {
		case <-a.done:
		case <-ctx.Done():
			return fmt.Errorf("it did not answer, or was not fetched, within %v", m.timeout)
		}
		if !a.began.Before(since) {
			return a.err
		}
	}
}

// attemptFor returns the attempt that is under way, or one that is late enough.
func (m *Mirror) attemptFor(since time.Time) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest != nil && (!m.latest.began.Before(since) || !isClosed(m.latest.done)) {
		return m.latest
	}
	a := &attempt{began: time.Now(), done: make(chan struct{})}
	m.latest = a
	go func() {
		defer close(a.done)
		a.err = m.update()
		m.failing.Store(a.err != nil)
	}()
	return a
}

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (m *Mirror) update() error {
	held := m.Refs()
	remote, err := m.listRefs(m.address.URL, m.timeout)
	if err != nil {
		return err
	}
	if _, err := os.Stat(m.dir); err == nil && held.equal(remote) {
		return nil
	}
	if err := m.fetch(remote.head); err != nil {
		return fmt.Errorf("%w (if the mirror is damaged, delete %s)", err, m.dir)
	}
	fetched, err := m.listRefs(m.dir, localPatience)
	if err == nil {
		m.refs.Store(fetched)
	}
	return err
}

func (m *Mirror) fetch(head string) error {
	if err := errors.Join(os.MkdirAll(m.dir, 0o700), m.unlock()); err != nil {
		return err
	}
	if _, err := m.run(localPatience, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	_, err := m.run(max(m.timeout, fetchPatience), "fetch", "--progress", "--prune", "--no-tags", "--no-write-fetch-head",
		"--", m.address.URL, "+"+branches+"*:"+branches+"*", "+"+tags+"*:"+tags+"*")
	if err != nil {
		return err
	}
	if !strings.HasPrefix(head, branches) {
		head = "refs/unborn/head"
	}
	// The remote chose this word, but its start makes it no option.
	_, err = m.run(localPatience, "symbolic-ref", "HEAD", head)
	return err
}

// unlock deletes the locks of a git that was killed. Nothing else writes to the mirror.
func (m *Mirror) unlock() error {
	return filepath.WalkDir(m.dir, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, ".lock") {
			return os.Remove(name)
		}
		return err
	})
}
