// Package tree is a snapshot of files, known by their content.
package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"path"
	"time"

	"orch/internal/salt/source"
	"orch/proto"
)

// Sum returns the name that data has in a snapshot.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Index finds the files of a manifest. Nothing changes it once it is made.
type Index struct {
	files    map[string]*proto.File
	children map[string][]fs.DirEntry
}

// NewIndex indexes a manifest.
func NewIndex(manifest *proto.Manifest) *Index {
	index := &Index{files: map[string]*proto.File{".": {Path: ".", Mode: 0o755}}, children: map[string][]fs.DirEntry{}}
	for _, file := range manifest.GetFiles() {
		index.files[file.Path] = file
		if parent := path.Dir(file.Path); file.Path != "." {
			index.children[parent] = append(index.children[parent], fs.FileInfoToDirEntry(info{file}))
		}
	}
	return index
}

// Find returns the entry at name. For one that is withheld, or may be in a folder that is, the error is a [source.Unreadable].
func (x *Index) Find(name string) (*proto.File, error) {
	file := x.files[name]
	if file != nil && file.Fault == "" {
		return file, nil
	}
	for at := name; file == nil && fs.ValidPath(at); {
		at = path.Dir(at)
		file = x.files[at]
	}
	if file.GetFault() != "" {
		return nil, source.Unreadable(file.Fault)
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// FS serves an index, and calls Content only for the files that are opened.
type FS struct {
	*Index
	Content func(*proto.File) (io.ReadCloser, error)
	// Await returns the hash of a file that is pending. It may be nil if none is.
	Await func(*proto.File) (string, error)
}

// whole is Find, and waits for a file that is pending.
func (f FS) whole(name string) (*proto.File, error) {
	file, err := f.Find(name)
	if err != nil || !file.Pending {
		return file, err
	}
	hash, err := f.Await(file)
	return &proto.File{Path: file.Path, Hash: hash, Size: file.Size, Mode: file.Mode}, err
}

// Hash returns a file's SHA-256 without reading it.
func (f FS) Hash(name string) (string, error) {
	file, err := f.whole(name)
	if err == nil && file.Hash == "" {
		err = &fs.PathError{Op: "hash", Path: name, Err: fs.ErrInvalid}
	}
	return file.GetHash(), err
}

// Stat implements fs.StatFS.
func (f FS) Stat(name string) (fs.FileInfo, error) {
	file, err := f.Find(name)
	if err != nil {
		return nil, err
	}
	return info{file}, nil
}

// Open implements fs.FS.
func (f FS) Open(name string) (fs.File, error) {
	file, err := f.whole(name)
	if err != nil {
		return nil, err
	}
	if file.Hash == "" {
		return &openDir{info: info{file}, unread: f.children[name]}, nil
	}
	content, err := f.Content(file)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return openFile{content, info{file}}, nil
}

type info struct{ file *proto.File }

func (i info) Name() string               { return path.Base(i.file.Path) }
func (i info) Size() int64                { return i.file.Size }
func (i info) ModTime() time.Time         { return time.Time{} }
func (i info) IsDir() bool                { return i.file.Hash == "" || i.file.Folder }
func (i info) Sys() any                   { return nil }
func (i info) Stat() (fs.FileInfo, error) { return i, nil }

func (i info) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.FileMode(i.file.Mode).Perm() | fs.ModeDir
	}
	return fs.FileMode(i.file.Mode).Perm()
}

type openFile struct {
	io.ReadCloser
	info
}

type openDir struct {
	info
	unread []fs.DirEntry
}

func (d *openDir) Close() error { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.file.Path, Err: fs.ErrInvalid}
}

func (d *openDir) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.unread) {
		count = len(d.unread)
	}
	entries := append([]fs.DirEntry(nil), d.unread[:count]...)
	d.unread = d.unread[count:]
	return entries, nil
}
