package content

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
)

const (
	// A blob up to this size is read whole, and checked each time.
	smallBlob = 1 << 20
	// A larger one is checked again for a reader that starts this long after the last check.
	recheckAfter = time.Minute
	// A sync of much more at once would hold up those of the log.
	syncEvery = 32 << 20

	temporaryPrefix = "new-"
)

var errDamaged = errors.New("it does not have its hash")

// blobs is a folder of files named by their hash. It gives out none that it has not checked.
type blobs struct {
	dir      string
	checked  sync.Map // hash → check, for those that are not small
	checking singleflight.Group
}

type check struct {
	version stamp.Stamp
	at      time.Time
}

// blob is one that is open.
type blob struct {
	*io.SectionReader
	io.Closer
}

func openBlobs(dir string) (*blobs, error) { return &blobs{dir: dir}, os.MkdirAll(dir, 0o700) }

func (b *blobs) path(hash string) string { return filepath.Join(b.dir, hash) }

func (b *blobs) stat(hash string) (fs.FileInfo, error) {
	if decoded, err := hex.DecodeString(hash); err != nil || len(decoded) != sha256.Size {
		return nil, fs.ErrInvalid
	}
	return os.Stat(b.path(hash))
}

func (b *blobs) has(hash string) bool {
	_, err := b.stat(hash)
	return err == nil
}

// open returns a blob. resuming says that the reader has had a part of it before.
func (b *blobs) open(hash string, resuming bool) (blob, error) {
	info, err := b.stat(hash)
	if err != nil {
		return blob{}, err
	} else if info.Size() <= smallBlob {
		data, err := b.read(hash)
		return blob{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), io.NopCloser(nil)}, err
	}
	version, _ := stamp.Of(info)
	known, _ := b.checked.Load(hash)
	if last, _ := known.(check); last.version != version || !resuming && time.Since(last.at) > recheckAfter {
		if _, err, _ := b.checking.Do(hash, func() (any, error) { return nil, b.verify(hash, version) }); err != nil {
			return blob{}, err
		}
	}
	file, err := os.Open(b.path(hash))
	return blob{io.NewSectionReader(file, 0, info.Size()), file}, err
}

func (b *blobs) verify(hash string, version stamp.Stamp) error {
	got, err := copyHashed(io.Discard, func() (io.ReadCloser, error) { return os.Open(b.path(hash)) })
	if err != nil {
		return err
	} else if got != hash {
		return errDamaged
	}
	b.checked.Store(hash, check{version, time.Now()})
	return nil
}

func (b *blobs) read(hash string) ([]byte, error) {
	if _, err := b.stat(hash); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(b.path(hash))
	if err == nil && tree.Sum(data) != hash {
		return nil, errDamaged
	}
	return data, err
}

// putMessage stores a message that names other blobs.
func (b *blobs) putMessage(message protobuf.Message) (string, error) {
	encoded, err := protobuf.Marshal(message)
	if err != nil {
		return "", err
	}
	hash := tree.Sum(encoded)
	if b.holds(hash, encoded) {
		return hash, nil
	}
	// One that is there vouches for them, so their names are made durable first.
	if err := datadir.SyncDir(b.dir); err != nil {
		return "", err
	}
	return hash, errors.Join(b.putData(hash, encoded, true), datadir.SyncDir(b.dir))
}

func (b *blobs) holds(hash string, data []byte) bool {
	stored, err := os.ReadFile(b.path(hash))
	return err == nil && bytes.Equal(stored, data)
}

// putData stores data under its hash. Without durable, it may be lost until syncAll.
func (b *blobs) putData(hash string, data []byte, durable bool) error {
	return b.replace(hash, func(file *os.File) error {
		if _, err := file.Write(data); err != nil || !durable {
			return err
		}
		return file.Sync()
	})
}

// putStream stores what open gives, if that has the hash.
func (b *blobs) putStream(hash string, open func() (io.ReadCloser, error)) error {
	err := b.replace(hash, func(file *os.File) error {
		got, err := copyHashed(&syncingWriter{file: file}, open)
		if err != nil {
			return err
		} else if got != hash {
			return errDamaged
		}
		return file.Sync()
	})
	if err != nil {
		return err
	}
	if info, err := b.stat(hash); err == nil && info.Size() > smallBlob {
		version, _ := stamp.Of(info)
		b.checked.Store(hash, check{version, time.Now()})
	}
	return nil
}

func (b *blobs) replace(hash string, fill func(*os.File) error) error {
	temporary, err := os.CreateTemp(b.dir, temporaryPrefix)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(temporary), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), b.path(hash))
	}
	if err != nil {
		_ = os.Remove(temporary.Name()) // or else keepOnly does
	}
	return err
}

type syncingWriter struct {
	file     *os.File
	unsynced int
}

func (w *syncingWriter) Write(data []byte) (int, error) {
	written, err := w.file.Write(data)
	if w.unsynced += written; err == nil && w.unsynced >= syncEvery {
		w.unsynced, err = 0, w.file.Sync()
	}
	return written, err
}

func (b *blobs) syncAll() error {
	dir, err := os.Open(b.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return fmt.Errorf("sync %s: %w", b.dir, err)
	}
	return nil
}

func copyHashed(to io.Writer, open func() (io.ReadCloser, error)) (string, error) {
	from, err := open()
	if err != nil {
		return "", err
	}
	defer from.Close()
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, sum), from)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (b *blobs) keepOnly(keep map[string]bool) error {
	entries, err := os.ReadDir(b.dir)
	for _, entry := range entries {
		if !keep[entry.Name()] && !isBeingWritten(entry) {
			b.checked.Delete(entry.Name())
			err = errors.Join(err, os.Remove(b.path(entry.Name())))
		}
	}
	return err
}

func isBeingWritten(entry fs.DirEntry) bool {
	if !strings.HasPrefix(entry.Name(), temporaryPrefix) {
		return false
	}
	info, err := entry.Info()
	return err != nil || time.Since(info.ModTime()) < pinGrace
}
