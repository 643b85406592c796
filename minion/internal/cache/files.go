package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/tree"
	"orch/proto"
)

const (
	// A file that the tree no longer has is kept this long, for a run that is on an older snapshot.
	keptUnused = 24 * time.Hour
	// A file that is no larger is read into memory, and checked each time.
	smallFile = 256 << 10
	hashPoll  = 500 * time.Millisecond
)

func (c *Cache) path(hash string) string { return filepath.Join(c.dir, filepath.Base(hash)) }

// files is a snapshot as one job reads it.
type files struct {
	tree.FS
	cache    *Cache
	ctx      context.Context
	snapshot string
	checked  sync.Map // the hashes of large files that the job has fetched or checked
	ahead    lookahead
}

func (c *Cache) filesOf(ctx context.Context, snapshot string, index *tree.Index) *files {
	f := &files{cache: c, ctx: ctx, snapshot: snapshot}
	f.FS = tree.FS{Index: index, Content: f.content, Await: f.await}
	return f
}

// await returns the hash of a large file, once the master has read it.
func (f *files) await(file *proto.File) (string, error) {
	request := &proto.FileRequest{Snapshot: f.snapshot, Path: file.Path, HashOnly: true}
	for {
		var response proto.FileResponse
		err := f.cache.master.Call(f.ctx, wire.File, request, &response)
		if err != nil || response.Hash != "" {
			return response.Hash, err
		}
		select {
		case <-f.ctx.Done():
			return "", f.ctx.Err()
		case <-time.After(hashPoll):
		}
	}
}

// content returns a file that has its hash. One that is lost or damaged is fetched again.
func (f *files) content(file *proto.File) (io.ReadCloser, error) {
	content, err := f.fromDisk(file)
	if err == nil {
		f.ahead.opened(file)
		return content, nil
	}
	release, err := f.cache.awaitClaim(f.ctx, file.Hash)
	if err != nil {
		return nil, err
	}
	defer release()
	// Another job may have been fetching it.
	if content, err := f.fromDisk(file); err == nil {
		return content, nil
	}
	err = f.fetch(file, f.companions(file))
	// The fault may lie with a companion, or with what was left of an earlier try.
	if errors.Is(err, errDamaged) || wire.IsRefusal(err) {
		err = f.fetch(file, nil)
	}
	if err != nil {
		return nil, err
	}
	f.checked.Store(file.Hash, true)
	return f.fromDisk(file)
}

// fromDisk deletes a file that does not have its hash.
func (f *files) fromDisk(file *proto.File) (io.ReadCloser, error) {
	name := f.cache.path(file.Hash)
	stored, err := tree.OpenOnDisk(name)
	if err != nil {
		return nil, err
	}
	info, err := stored.Stat()
	if err == nil && info.Size() == file.Size {
		if content := f.verified(file, stored); content != nil {
			return content, nil
		}
	}
	return nil, errors.Join(errors.New("its copy on this node's disk is damaged"), stored.Close(), os.RemoveAll(name))
}

// verified takes stored over, unless it returns nil.
func (f *files) verified(file *proto.File, stored *os.File) io.ReadCloser {
	if file.Size <= smallFile {
		data := make([]byte, file.Size)
		if _, err := io.ReadFull(stored, data); err != nil || tree.Sum(data) != file.Hash || stored.Close() != nil {
			return nil
		}
		return io.NopCloser(bytes.NewReader(data))
	}
	if _, checked := f.checked.Load(file.Hash); !checked {
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(stored, 0, file.Size)); err != nil || hex.EncodeToString(sum.Sum(nil)) != file.Hash {
			return nil
		}
		f.checked.Store(file.Hash, true)
	}
	return stored
}

// prune deletes the files that have long been unused, and the beginnings that no download will go on with.
func (c *Cache) prune(manifest *proto.Manifest) error {
	listed := map[string]bool{}
	for _, file := range manifest.Files {
		// Any of them may be the file that is pending, or belong to the tree that is away.
		if file.Pending || file.Path == "." {
			return nil
		}
		listed[file.Hash] = true
	}
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		hash, partial := strings.CutSuffix(entry.Name(), partialSuffix)
		if listed[hash] && !partial {
			continue
		}
		info, statErr := entry.Info()
		old := statErr == nil && time.Since(info.ModTime()) > keptUnused
		whole := len(entry.Name()) == hex.EncodedLen(sha256.Size)
		if !old && (whole || listed[hash]) {
			continue
		}
		if release, _ := c.claim(hash); release != nil {
			err = errors.Join(err, os.RemoveAll(c.path(entry.Name())))
			release()
		}
	}
	return err
}
