package content

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"orch/internal/rpc/wire"
)

// Each holds a part of a file in a queue between two masters, in front of their heartbeats.
const parallelTransfers = 8

// Shared holds files by hash for all the masters of a cluster.
type Shared interface {
	Has(hash string) bool
	Put(ctx context.Context, hash string, file *io.SectionReader) error
	Get(ctx context.Context, hash string, to io.Writer) error
	KeepOnly(ctx context.Context, keep map[string]bool) error
}

// inParallel calls transfer once for each hash that is not done.
func inParallel(hashes []string, done func(string) bool, transfer func(string) error) error {
	var transfers errgroup.Group
	transfers.SetLimit(parallelTransfers)
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(hashes, done)))) {
		transfers.Go(func() error { return transfer(hash) })
	}
	return transfers.Wait()
}

// share comes before any job names the snapshot, so whichever master takes over finds it.
func (l *Library) share(ctx context.Context, snapshot *Snapshot, hashes ...string) error {
	if l.config.Shared == nil {
		return nil
	}
	err := inParallel(hashes, l.config.Shared.Has, func(hash string) error {
		content, err := l.openBlob(ctx, snapshot, hash, false)
		if err != nil {
			return err
		}
		defer content.Close()
		return l.config.Shared.Put(ctx, hash, content.SectionReader)
	})
	if err != nil && !isLost(err) {
		return wire.Unavailable("the other masters did not take the snapshot: %v", err)
	}
	return err
}

// replaceShared writes a blob over the cluster's copy.
func (l *Library) replaceShared(ctx context.Context, hash string) error {
	if l.config.Shared == nil {
		return nil
	}
	content, err := l.blobs.open(hash, false)
	if err != nil {
		return err
	}
	defer content.Close()
	return l.config.Shared.Put(ctx, hash, content.SectionReader)
}

// TakeOver fetches what this master lacks of the snapshots that are in use, and shares
// what it alone has of them, which is so after a restore.
func (l *Library) TakeOver(ctx context.Context, inUse []string) error {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(inUse))) {
		l.pinned.Store(id, time.Now())
		if l.config.Shared == nil {
			continue
		}
		// One that is lost must fail only its own jobs, and not keep every master from serving.
		if err := l.takeOver(ctx, id); isLost(err) || errors.Is(err, errNoSnapshot) {
			l.config.Log.Error().Err(err).Str("snapshot", id).Msg("the cluster has lost a file of a snapshot; the jobs that need it will fail")
		} else if err != nil {
			return fmt.Errorf("take over the snapshot %s: %w", id, err)
		}
	}
	return nil
}

func (l *Library) takeOver(ctx context.Context, id string) error {
	snapshot, err := l.Snapshot(id)
	if err != nil {
		return err
	}
	if err := inParallel(snapshot.hashes(), l.blobs.has, func(hash string) error { return l.restore(ctx, snapshot, hash) }); err != nil {
		return err
	}
	return l.share(ctx, snapshot, snapshot.hashes()...)
}

// fetch writes a blob from the cluster's copy, if that has the hash.
func (l *Library) fetch(ctx context.Context, hash string) error {
	if l.config.Shared == nil {
		return fs.ErrNotExist
	}
	return l.blobs.putStream(hash, func() (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(l.config.Shared.Get(ctx, hash, writer)) }()
		return reader, nil
	})
}
