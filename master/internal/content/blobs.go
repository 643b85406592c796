package content

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/datadir"
	"orch/internal/stamp"
	"orch/internal/tree"
	"orch/proto"
)

// Syncs that run together share the file system's journal commits.
const parallelCopies = 32

// blobs is a folder of files named by their hash. Its writers hold Library.pinning.
type blobs struct {
	dir   string
	known sync.Map // version → *proto.File with the hash and size that it had
}

// version is a file as it is at one time.
type version struct {
	onDisk  stamp.Stamp
	shipped string // the path of a file that is built in, and so has no other versions
}

func openBlobs(dir string) (*blobs, error) { return &blobs{dir: dir}, os.MkdirAll(dir, 0o700) }

func (b *blobs) open(hash string) (*os.File, error) {
	if decoded, err := hex.DecodeString(hash); err != nil || len(decoded) != sha256.Size {
		return nil, fs.ErrInvalid
	}
	return os.Open(filepath.Join(b.dir, hash))
}

func (b *blobs) read(hash string, limit int64) ([]byte, error) {
	file, err := b.open(hash)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// versionOf also reports whether another write would make another version.
func versionOf(source tree.Source) (_ version, settled bool) {
	if source.Info.Sys() == nil {
		return version{shipped: source.Path}, true
	}
	onDisk, settled := stamp.Of(source.Info)
	return version{onDisk: onDisk}, settled
}

// putTree stores files and their manifest, and returns the manifest's hash.
func (b *blobs) putTree(ctx context.Context, sources []tree.Source) (string, error) {
	manifest := &proto.Manifest{Files: make([]*proto.File, len(sources))}
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelCopies)
	for i, source := range sources {
		// Built-in files are read-only, and a copy of one on a node should not be.
		file := &proto.File{Path: source.Path, Mode: uint32(source.Info.Mode().Perm())}
		if source.Info.Sys() == nil {
			file.Mode |= 0o200
		}
		manifest.Files[i] = file
		if source.Info.IsDir() {
			continue
		}
		current, settled := versionOf(source)
		if known, ok := b.known.Load(current); ok {
			file.Hash, file.Size = known.(*proto.File).Hash, known.(*proto.File).Size
			continue
		}
		copies.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				file.Hash, file.Size, err = b.put(func() (io.ReadCloser, error) { return source.Layer.Open(source.Path) })
			}
			if err == nil && settled {
				b.known.Store(current, file)
			}
			return err
		})
	}
	if err := copies.Wait(); err != nil {
		return "", err
	}
	return b.putMessage(manifest)
}

// putMessage stores a message that names other blobs.
func (b *blobs) putMessage(message protobuf.Message) (string, error) {
	encoded, err := protobuf.Marshal(message)
	if err != nil {
		return "", err
	}
	if hash := tree.Sum(encoded); b.has(hash) {
		return hash, nil
	}
	// One that is there vouches for them, so their names are made durable first.
	if err := datadir.SyncDir(b.dir); err != nil {
		return "", err
	}
	hash, _, err := b.put(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(encoded)), nil })
	return hash, errors.Join(err, datadir.SyncDir(b.dir))
}

func (b *blobs) has(hash string) bool {
	_, err := os.Stat(filepath.Join(b.dir, hash))
	return err == nil
}

// put stores what open gives, unless it is there. The copy is hashed again, since the file may be changing.
func (b *blobs) put(open func() (io.ReadCloser, error)) (hash string, size int64, err error) {
	if hash, size, err = copyHashed(io.Discard, open); err != nil || b.has(hash) {
		return hash, size, err
	}
	return b.write(open)
}

func (b *blobs) write(open func() (io.ReadCloser, error)) (hash string, size int64, err error) {
	temporary, err := os.CreateTemp(b.dir, "new-")
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(temporary.Name())
	hash, size, err = copyHashed(temporary, open)
	if err = errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return "", 0, err
	}
	return hash, size, os.Rename(temporary.Name(), filepath.Join(b.dir, hash))
}

func copyHashed(to io.Writer, open func() (io.ReadCloser, error)) (string, int64, error) {
	from, err := open()
	if err != nil {
		return "", 0, err
	}
	defer from.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), from)
	return hex.EncodeToString(sum.Sum(nil)), size, err
}

func (b *blobs) keepOnly(keep map[string]bool) error {
	b.known.Range(func(key, file any) bool {
		if !keep[file.(*proto.File).Hash] {
			b.known.Delete(key)
		}
		return true
	})
	entries, err := os.ReadDir(b.dir)
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(b.dir, entry.Name())))
		}
	}
	return err
}
