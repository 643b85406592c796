package undo

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// path is how a name stands. No folder above it is a link.
type path struct {
	Name  text
	Scope scope `json:",omitempty"`
	// Mode is as stat gives it, with the type, and 0 if nothing is there.
	Mode     uint32 `json:",omitempty"`
	UID, GID uint32 `json:",omitempty"`
	Size     int64  `json:",omitempty"`
	Modified int64  `json:",omitempty"`
	Device   uint64 `json:",omitempty"`
	Target   text   `json:",omitempty"`
	// Sum is the CRC-32C of a file. One that is kept by a hard link has none, and Inode instead.
	Sum   uint32 `json:",omitempty"`
	Inode uint64 `json:",omitempty"`

	// Before a change: a file's content is in Content, or else under the name Kept in the job's folder.
	Content    []byte            `json:",omitempty"`
	Kept       string            `json:",omitempty"`
	Attributes map[string][]byte `json:",omitempty"`
	// Cached is set for a file of the minion's own.
	Cached bool `json:",omitempty"`
	// Secret is set if the file was known to hold one.
	Secret bool `json:",omitempty"`

	// After a change: Foreign is set if this is not the job's doing.
	Foreign bool `json:",omitempty"`

	changedAt time.Time
	inode     uint64
	links     uint64
}

func (p path) kind() uint32   { return p.Mode & syscall.S_IFMT }
func (p path) exists() bool   { return p.Mode != 0 }
func (p path) isFolder() bool { return p.kind() == syscall.S_IFDIR }
func (p path) isFile() bool   { return p.kind() == syscall.S_IFREG }

// hasContent reports whether it is a file whose content counts.
func (p path) hasContent() bool { return p.isFile() && p.Scope == itself }

// isPrivileged reports whether it is a program that runs with more rights than its caller has.
func (p path) isPrivileged() bool {
	setsID := p.Mode&(syscall.S_ISUID|syscall.S_ISGID) != 0
	return p.isFile() && p.Mode&0o111 != 0 && (setsID || p.Attributes["security.capability"] != nil)
}

// same reports whether two looks found the same, as far as the scope goes.
func (p path) same(other path, within scope) bool {
	perms := p.Mode == other.Mode && p.UID == other.UID && p.GID == other.GID
	switch within {
	case presenceOnly:
		return p.kind() == other.kind()
	case permsOnly:
		return perms
	case permsAndTime:
		return perms && p.Modified == other.Modified
	}
	return perms && p.Size == other.Size && p.Sum == other.Sum && p.Target == other.Target && p.Device == other.Device
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// viewer looks at paths, and remembers which folders are there under their own names.
type viewer struct {
	folders map[string]bool
	buffer  []byte
}

func newViewer() *viewer { return &viewer{folders: map[string]bool{"/": true}} }

func (v *viewer) isFolder(name string) bool {
	is, known := v.folders[name]
	if !known {
		if v.isFolder(filepath.Dir(name)) {
			info, err := os.Lstat(name)
			is = err == nil && info.IsDir()
		}
		v.folders[name] = is
	}
	return is
}

// look follows no link, so what lies behind one is not there.
func (v *viewer) look(name string, within scope) (path, error) {
	p := path{Name: text(name), Scope: within}
	if !v.isFolder(filepath.Dir(name)) {
		return p, nil
	}
	info, err := os.Lstat(name)
	if isMissing(err) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	p.Mode, p.UID, p.GID, p.Device, p.Modified = stat.Mode, stat.Uid, stat.Gid, stat.Rdev, info.ModTime().UnixNano()
	p.inode, p.changedAt = stat.Ino, time.Unix(stat.Ctim.Unix())
	p.links = uint64(stat.Nlink) //nolint:unconvert // Its type differs among machines.
	if p.isFile() {
		p.Size = info.Size()
	} else if p.kind() == syscall.S_IFLNK {
		target, err := os.Readlink(name)
		p.Target = text(target)
		return p, err
	}
	return p, nil
}

// openFile opens the very file that was looked at, whatever the owner of its folder has done since.
func openFile(p path) (*os.File, error) {
	file, err := os.OpenFile(string(p.Name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Ino != p.inode {
		return nil, errors.Join(errors.New(string(p.Name)+" was replaced while it was read"), file.Close())
	}
	return file, nil
}

// read sets a file's size and sum, and passes its content on.
func (v *viewer) read(p *path, to io.Writer) error {
	file, err := openFile(*p)
	if err != nil {
		return err
	}
	defer file.Close()
	if want := min(p.Size+1, 256<<10); int64(len(v.buffer)) < want {
		v.buffer = make([]byte, want)
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	// A file that keeps growing is read as far as it went.
	p.Size, err = io.CopyBuffer(io.MultiWriter(sum, to), io.LimitReader(file, p.Size), v.buffer)
	p.Sum = sum.Sum32()
	return err
}

// walk visits what is inside a folder, each folder before what it holds.
func (v *viewer) walk(folder string, visit func(name string) error) error {
	if !v.isFolder(folder) {
		return nil
	}
	return filepath.WalkDir(folder, func(name string, _ fs.DirEntry, err error) error {
		if isMissing(err) || err == nil && name == folder {
			return nil
		} else if err != nil {
			return err
		}
		return visit(name)
	})
}
