package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// BlobStream names the files of snapshots in JetStream.
const BlobStream = "BLOBS"

const (
	blobPrefix = "blob."
	retryAfter = 250 * time.Millisecond
)

// Blobs is the files of snapshots, by hash, in a replicated stream. JetStream's own
// object store is no use here: it may answer from a replica that is behind.
//
// A file is in parts, which are written last to first, so its part 0 vouches for it.
type Blobs struct {
	js     jetstream.JetStream
	stream jetstream.Stream

	mu    sync.Mutex
	whole map[string]bool // by hash; false for one that was cut short
}

// OpenBlobs lists the stream. It creates it if there is none.
func OpenBlobs(ctx context.Context, conn *nats.Conn, replicas int) (*Blobs, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(askAgainAfter))
	if err != nil {
		return nil, err
	}
	b := &Blobs{js: js, whole: map[string]bool{}}
	var info *jetstream.StreamInfo
	err = persist(ctx, func(ctx context.Context) (err error) {
		if b.stream, err = js.Stream(ctx, BlobStream); errors.Is(err, jetstream.ErrStreamNotFound) {
			b.stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
				Name: BlobStream, Subjects: []string{blobPrefix + ">"}, Storage: jetstream.FileStorage, Replicas: replicas, MaxMsgsPerSubject: 1,
			})
		}
		if err != nil {
			return err
		}
		if info, err = b.stream.Info(ctx, jetstream.WithSubjectFilter(blobPrefix+">")); err != nil {
			return err
		}
		return checkFromLeader(info)
	})
	if err != nil {
		return nil, fmt.Errorf("list the cluster's snapshots: %w", err)
	}
	for subject := range info.State.Subjects {
		hash, part, _ := strings.Cut(strings.TrimPrefix(subject, blobPrefix), ".")
		b.whole[hash] = b.whole[hash] || part == "0"
	}
	return b, nil
}

// persist repeats a request through an election. Each stream has its own, and so has the list of streams.
func persist(ctx context.Context, request func(context.Context) error) error {
	for deadline, patience := time.Now().Add(2*ClusterTimeout), askAgainAfter; ; patience += time.Second {
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := request(attempt)
		cancel()
		if err == nil || errors.Is(err, jetstream.ErrMsgNotFound) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryAfter):
		}
	}
}

func partSubject(hash string, part any) string { return fmt.Sprint(blobPrefix, hash, ".", part) }

// Has reports whether the whole of a file is there.
func (b *Blobs) Has(hash string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.whole[hash]
}

// Hashes returns those of the files, whole or not.
func (b *Blobs) Hashes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.whole))
}

func (b *Blobs) mark(hash string, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole[hash] = whole
}

// Put returns once a majority of the masters have the file on disk.
func (b *Blobs) Put(ctx context.Context, hash string, file *io.SectionReader) error {
	b.mark(hash, false)
	// The last part is short, if need be empty, which is how Get knows it.
	for part := file.Size() / frameSize; part >= 0; part-- {
		data, err := io.ReadAll(io.NewSectionReader(file, part*frameSize, frameSize))
		if err != nil {
			return err
		}
		if err := persist(ctx, func(ctx context.Context) error {
			_, err := b.js.Publish(ctx, partSubject(hash, part), data)
			return err
		}); err != nil {
			return err
		}
	}
	b.mark(hash, true)
	return nil
}

// Get copies a file. Its error wraps fs.ErrNotExist if the cluster does not have it.
func (b *Blobs) Get(ctx context.Context, hash string, to io.Writer) error {
	for part := 0; ; part++ {
		var message *jetstream.RawStreamMsg
		if err := persist(ctx, func(ctx context.Context) (err error) {
			message, err = b.stream.GetLastMsgForSubject(ctx, partSubject(hash, part))
			return err
		}); errors.Is(err, jetstream.ErrMsgNotFound) {
			return fmt.Errorf("%s: %w", hash, fs.ErrNotExist)
		} else if err != nil {
			return err
		}
		if _, err := to.Write(message.Data); err != nil || len(message.Data) < frameSize {
			return err
		}
	}
}

// KeepOnly deletes every other file.
func (b *Blobs) KeepOnly(ctx context.Context, keep map[string]bool) error {
	for _, hash := range b.Hashes() {
		if keep[hash] {
			continue
		}
		b.mark(hash, false)
		if err := b.stream.Purge(ctx, jetstream.WithPurgeSubject(partSubject(hash, "*"))); err != nil {
			return err
		}
		b.mu.Lock()
		delete(b.whole, hash)
		b.mu.Unlock()
	}
	return nil
}
