package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"orch/internal/salt/source"
)

// Dir is a folder on disk. Unlike os.DirFS, it says that something does not exist
// only where that is certain. Its other errors are [source.Unreadable].
type Dir struct {
	Path string
	// Optional makes it empty while nothing is at Path.
	Optional bool
}

// Locate returns where a name is on disk.
func (d Dir) Locate(name string) string { return filepath.Join(d.Path, name) }

// Open implements fs.FS.
func (d Dir) Open(name string) (fs.File, error) {
	return try(d, name, func(name string) (fs.File, error) {
		if !fs.ValidPath(name) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
		}
		file, err := OpenOnDisk(d.Path + "/" + name)
		if err != nil {
			return nil, err
		}
		return file, nil
	})
}

// Stat implements fs.StatFS.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	return try(d, name, os.DirFS(d.Path).(fs.StatFS).Stat)
}

// ReadDir implements fs.ReadDirFS.
func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	return try(d, name, os.DirFS(d.Path).(fs.ReadDirFS).ReadDir)
}

// Lstat implements fs.ReadLinkFS.
func (d Dir) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(os.DirFS(d.Path), name) }

// ReadLink implements fs.ReadLinkFS.
func (d Dir) ReadLink(name string) (string, error) { return fs.ReadLink(os.DirFS(d.Path), name) }

func try[T any](d Dir, name string, access func(string) (T, error)) (result T, err error) {
	if d.Path == "" {
		return result, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if result, err = access(name); err == nil || !fs.ValidPath(name) {
		return result, err
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENAMETOOLONG) {
		return result, CannotRead(d.Locate(name), err)
	}
	if err := d.checkAbsent(name); err != nil {
		return result, err
	}
	return result, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// checkAbsent looks at the last thing that is there on the way to name.
func (d Dir) checkAbsent(name string) error {
	for ; ; name = path.Dir(name) {
		place := d.Locate(name)
		if _, err := os.Lstat(place); err != nil && name != "." {
			continue
		}
		info, err := os.Stat(place)
		target, notLink := os.Readlink(place)
		switch {
		case err != nil && notLink == nil:
			return unreadable("%s is a link to %s, which is not there; fix the link or delete it", place, target)
		case name != "." || err != nil && d.Optional:
			return nil
		case err != nil:
			return unreadable("the folder %s is not there; bring it back, or create it if it is to be empty", place)
		case !info.IsDir():
			return unreadable("%s is a file, and must be a folder", place)
		}
		return nil
	}
}

// CannotRead returns the error of a file or folder as a [source.Unreadable].
func CannotRead(name string, err error) error {
	if source.IsUnreadable(err) {
		return err
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return unreadable("%s cannot be read: %v", name, err)
}

func unreadable(format string, a ...any) error {
	return source.Unreadable(strings.ToValidUTF8(fmt.Sprintf(format, a...), "?"))
}

// Without returns the folder less what is ignored.
func (d Dir) Without(ignore Ignore) fs.FS { return tidyDir{d, ignore.orLitter()} }

type tidyDir struct {
	Dir
	ignore Ignore
}

func (t tidyDir) Open(name string) (fs.File, error) {
	if t.ignore.Has(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return t.Dir.Open(name)
}

func (t tidyDir) Stat(name string) (fs.FileInfo, error) {
	if t.ignore.Has(name) {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return t.Dir.Stat(name)
}

func (t tidyDir) ReadDir(name string) ([]fs.DirEntry, error) {
	if t.ignore.Has(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	entries, err := t.Dir.ReadDir(name)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return t.ignore.Has(entry.Name()) })
	return entries, err
}
