package content

import (
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/salt/source"
	"orch/internal/salt/tree/stamp"
)

// Nothing tells a reader that a writer is done. So a tree counts as whole once it has been still for a while.
const (
	// Quiet is that while after an edit.
	Quiet = 200 * time.Millisecond
	// restless is that while for a tree that was seen to go on changing, and for a file that looks cut off.
	restless = time.Second
	// rsync writes in large pieces, which a slow link is long in bringing.
	rsyncPause = 5 * time.Second
	// Some file systems keep whole seconds.
	coarsePause = 2 * time.Second

	settlePatience = 20 * time.Second
	writeBuffer    = 4096
)

var (
	digestSeed = sync.OnceValue(maphash.MakeSeed)
	rsyncsOwn  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\..+\.[A-Za-z0-9]{6}$`) })
)

// watch is one caller's wait for the trees to be at rest.
type watch struct {
	trees    *Trees
	chosen   selection
	deadline time.Time
	lull     time.Duration
	waiting  *atomic.Int64 // counts the callers that pause
}

// settle returns a scan of one moment, and its digest. If the trees do not come to rest, the scan has only errors.
func (w *watch) settle(ctx context.Context) (*scan, uint64, error) {
	var earlier uint64
	for again := false; ; again = true {
		s := w.trees.scan(w.chosen)
		digest := s.digest(digestSeed())
		if digest == w.trees.settled.Load() {
			return s, digest, nil
		}
		// This also holds where the file system's clock is ahead of ours.
		unchanged := again && digest == earlier
		if again && !unchanged {
			w.lull = restless
		}
		left, latest, name := s.unrest(w.lull)
		cause := name + " is being written; try again when that is done"
		if lock := s.gitLock(latest); lock != "" {
			left, cause = max(left, Quiet), "git is at work on it; try again when that is done, or if it has died, finish the checkout and delete "+lock
		} else if moved := s.moved(); moved != "" {
			left, cause = max(left, Quiet), moved+" is being written; try again when that is done"
		} else if left <= 0 || unchanged {
			w.trees.settled.Store(digest)
			return s, digest, nil
		}
		if time.Now().After(w.deadline) {
			return w.unsettled(cause), 0, nil
		}
		if err := w.pause(ctx, left); err != nil {
			return nil, 0, err
		}
		earlier = digest
	}
}

func (w *watch) pause(ctx context.Context, duration time.Duration) error {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}

func (w *watch) unsettled(cause string) *scan {
	err := source.Unreadable(fmt.Sprintf("the tree is still changing after %v: %s", settlePatience, cause))
	return &scan{chosen: w.chosen, states: part{err: err}, pillar: part{err: err}}
}

// unrest returns how much longer the trees must stay as they are, and their latest change.
func (s *scan) unrest(lull time.Duration) (left time.Duration, latest time.Time, latestName string) {
	for name, info := range s.all {
		version, _ := stamp.Of(info)
		changed := version.Changed()
		if changed.After(latest) {
			latest, latestName = changed, name
		}
		if age := max(s.began.Sub(changed), 0); age < rsyncPause {
			left = max(left, max(lull, pauseAfter(info, changed))-age)
		}
	}
	return left, latest, latestName
}

// pauseAfter returns how long the writer of a file may be silent and yet not be done, if the file gives a sign of that.
func pauseAfter(info fs.FileInfo, changed time.Time) time.Duration {
	isFile := info.Mode().IsRegular()
	switch {
	case isFile && info.Mode().Perm()&0o077 == 0 && rsyncsOwn().MatchString(info.Name()):
		return rsyncPause
	case changed.Nanosecond() == 0:
		return coarsePause
	case isFile && info.Size()%writeBuffer == 0:
		return restless
	}
	return 0
}
