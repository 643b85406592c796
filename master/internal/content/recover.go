package content

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"orch/internal/salt/source"
	"orch/proto"
)

// lostError is for a blob that is damaged or gone, and that nothing else has.
type lostError struct{ source.Unreadable }

func (e lostError) Unwrap() error { return e.Unreadable }

func isLost(err error) bool {
	_, lost := errors.AsType[lostError](err)
	return lost
}

// openBlob opens one of a snapshot's blobs, after fetching it again if it is damaged or gone.
func (l *Library) openBlob(ctx context.Context, snapshot *Snapshot, hash string, resuming bool) (blob, error) {
	opened, err := l.blobs.open(hash, resuming)
	if err == nil || errors.Is(err, fs.ErrInvalid) {
		return opened, err
	}
	// A master that takes over lacks them as a matter of course.
	if l.config.Shared == nil || !errors.Is(err, fs.ErrNotExist) {
		l.config.Log.Warn().Err(err).Str("file", l.blobs.path(hash)).Msg("a file of a snapshot is damaged or gone; looking for another copy")
	}
	if err := l.restore(ctx, snapshot, hash); err != nil {
		return blob{}, err
	}
	return l.blobs.open(hash, resuming)
}

// restore writes a blob from the cluster's copy, or else from the tree. Then it replaces the cluster's.
func (l *Library) restore(ctx context.Context, snapshot *Snapshot, hash string) error {
	_, err, _ := l.restoring.Do(hash, func() (any, error) {
		err := l.fetch(ctx, hash)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged) {
			return nil, err
		}
		name := "a list of its files"
		for _, file := range snapshot.files {
			if file.Hash != hash {
				continue
			} else if name = file.Path; l.restoreFromTree(file) {
				return nil, l.replaceShared(ctx, hash)
			}
		}
		return nil, lostError{source.Unreadable(fmt.Sprintf(
			"the master's snapshot of the tree has lost %s (%s is damaged or gone), and the tree no longer has that version; start again", name, l.blobs.path(hash)))}
	})
	return err
}

func (l *Library) restoreFromTree(file *proto.File) bool {
	// A tree that is away has nothing to give.
	base := l.config.Trees.lastFetched()
	states, _ := l.config.Trees.layers(base.states)
	pillar, _ := l.config.Trees.layers(base.pillar)
	return slices.ContainsFunc(slices.Concat(states, pillar, []fs.FS{l.config.Shipped}), func(layer fs.FS) bool {
		if info, err := fs.Stat(layer, file.Path); err != nil || !info.Mode().IsRegular() || info.Size() != file.Size {
			return false
		}
		return l.blobs.putStream(file.Hash, func() (io.ReadCloser, error) { return layer.Open(file.Path) }) == nil
	})
}
