package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"slices"

	"orch/proto"
)

// A download that is cut short leaves its beginning under the file's hash with this suffix, and the next goes on from there.
const partialSuffix = ".part"

var errDamaged = errors.New("what the master sent does not have the hash that it listed")

// claim makes its caller the only one to write a file. If another is, it returns what is closed when that one is done.
func (c *Cache) claim(hash string) (release func(), busy <-chan struct{}) {
	done := make(chan struct{})
	if other, taken := c.claims.LoadOrStore(hash, done); taken {
		return nil, other.(chan struct{})
	}
	return func() {
		c.claims.Delete(hash)
		close(done)
	}, nil
}

func (c *Cache) awaitClaim(ctx context.Context, hash string) (release func(), err error) {
	for {
		release, busy := c.claim(hash)
		if release != nil {
			return release, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// download is files that come as one run of bytes. It is an io.Writer for those.
type download struct {
	cache *Cache
	files []*proto.File
	// starts holds where each file begins in the run. The first is negative if its beginning is on disk.
	starts []int64

	// The file that is being written.
	at      int
	partial *os.File
	sum     hash.Hash
	written int64
}

// fetch gets a file that the caller has claimed, and with it those companions that nobody else is fetching.
func (f *files) fetch(wanted *proto.File, companions []*proto.File) error {
	d := &download{cache: f.cache, files: []*proto.File{wanted}}
	if err := os.MkdirAll(f.cache.dir, 0o700); err != nil {
		return err
	} else if err := d.begin(); err != nil {
		return err
	}
	defer d.close()
	d.starts = []int64{-d.written}
	size := wanted.Size - d.written
	for _, file := range companions {
		if release, _ := f.cache.claim(file.Hash); release != nil {
			defer release()
			d.files, d.starts = append(d.files, file), append(d.starts, size)
			size += file.Size
		}
	}
	if err := d.advance(); err != nil {
		return err
	}
	err := f.cache.master.Download(f.ctx, size, func(offset, length int64) *proto.FileRequest {
		return d.request(f.snapshot, offset, length)
	}, d)
	if d.at > 0 && f.ctx.Err() == nil {
		return nil // Nobody has asked for the rest yet.
	}
	return err
}

func (d *download) request(snapshot string, offset, length int64) *proto.FileRequest {
	next, _ := slices.BinarySearch(d.starts, offset+1)
	request := &proto.FileRequest{Snapshot: snapshot, Path: d.files[next-1].Path, Offset: offset - d.starts[next-1], Size: length}
	for ; next < len(d.files) && d.starts[next] < offset+length; next++ {
		request.Further = append(request.Further, d.files[next].Path)
	}
	return request
}

// begin opens the file at d.at. Only the first goes on with what an earlier download left.
func (d *download) begin() (err error) {
	file := d.files[d.at]
	d.sum, d.written = sha256.New(), 0
	flags := os.O_RDWR | os.O_CREATE
	if d.at > 0 {
		flags |= os.O_TRUNC
	}
	if d.partial, err = os.OpenFile(d.cache.path(file.Hash)+partialSuffix, flags, 0o600); err != nil || d.at > 0 {
		return err
	}
	if d.written, err = io.Copy(d.sum, d.partial); err != nil || d.written > file.Size {
		d.close()
		return errors.Join(errDamaged, os.Remove(d.partial.Name()))
	}
	return nil
}

func (d *download) close() {
	_ = d.partial.Close() // what it holds is checked before it is used
}

// advance puts the current file in its place if it is whole, and begins the next.
func (d *download) advance() error {
	file := d.files[d.at]
	if d.written < file.Size {
		return nil
	} else if err := d.partial.Close(); err != nil {
		return err
	} else if hex.EncodeToString(d.sum.Sum(nil)) != file.Hash {
		return errors.Join(errDamaged, os.Remove(d.partial.Name()))
	} else if err := os.Rename(d.partial.Name(), d.cache.path(file.Hash)); err != nil {
		return err
	}
	if d.at++; d.at == len(d.files) {
		return nil
	}
	return d.begin()
}

func (d *download) Write(data []byte) (done int, err error) {
	for done < len(data) && err == nil {
		piece := data[done:]
		piece = piece[:min(int64(len(piece)), d.files[d.at].Size-d.written)]
		if _, err := io.MultiWriter(d.partial, d.sum).Write(piece); err != nil {
			return done, err
		}
		done += len(piece)
		d.written += int64(len(piece))
		err = d.advance()
	}
	return done, err
}
