package content

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/wire"
	"orch/proto"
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
func (l *Library) share(ctx context.Context, snapshot *Snapshot) error {
	shared := l.config.Shared
	if shared == nil {
		return nil
	}
	err := inParallel(snapshot.hashes(), shared.Has, func(hash string) error {
		file, err := l.blobs.open(hash)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return shared.Put(ctx, hash, io.NewSectionReader(file, 0, info.Size()))
	})
	if err != nil {
		return wire.Unavailable("the other masters did not take the snapshot: %v", err)
	}
	return nil
}

// TakeOver fetches what this master lacks of the snapshots that are in use, and shares
// what it alone has of them, which is so after a restore.
func (l *Library) TakeOver(ctx context.Context, inUse []string) error {
	if l.config.Shared == nil {
		return nil
	}
	l.pinning.Lock()
	defer l.pinning.Unlock()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(inUse))) {
		// One that is lost must fail only its own jobs, and not keep every master from serving.
		if err := l.takeOver(ctx, id); errors.Is(err, fs.ErrNotExist) {
			l.config.Log.Error().Err(err).Str("snapshot", id).Msg("the cluster has lost a file of a snapshot; the jobs that need it will fail")
		} else if err != nil {
			return fmt.Errorf("take over the snapshot %s: %w", id, err)
		}
	}
	return nil
}

func (l *Library) takeOver(ctx context.Context, id string) error {
	var root proto.Snapshot
	if err := l.fetch(ctx, id); err != nil {
		return err
	} else if encoded, err := l.blobs.read(id, math.MaxInt64); err != nil {
		return err
	} else if err := protobuf.Unmarshal(encoded, &root); err != nil {
		return err
	} else if err := l.fetch(ctx, root.States, root.Pillar); err != nil {
		return err
	}
	snapshot, err := l.Snapshot(id)
	if err != nil {
		return err
	} else if err := l.fetch(ctx, snapshot.hashes()...); err != nil {
		return err
	}
	return l.share(ctx, snapshot)
}

func (l *Library) fetch(ctx context.Context, hashes ...string) error {
	return inParallel(hashes, l.blobs.has, func(hash string) error {
		got, _, err := l.blobs.write(func() (io.ReadCloser, error) {
			reader, writer := io.Pipe()
			go func() { writer.CloseWithError(l.config.Shared.Get(ctx, hash, writer)) }()
			return reader, nil
		})
		if err == nil && got != hash {
			return fmt.Errorf("the cluster's copy of %s is damaged", hash)
		}
		return err
	})
}
