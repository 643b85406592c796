package disk

import (
	"os"
	"strings"
	"syscall"
)

// Pending is a set of files and links that are about to be made, replaced or given other rights.
// It knows them by their inodes, so links, hard links and bind mounts hide none. The zero Pending is empty.
type Pending struct {
	entries map[entry]bool
	files   map[inode]bool
	// folders holds some that are there, and that no pending link leads to.
	folders map[string]inode
}

type inode struct{ device, number uint64 }

func inodeOf(stat *syscall.Stat_t) inode {
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Its type differs among machines.
}

// entry is a name in a folder. It is in lower case, since some file systems ignore that.
type entry struct {
	folder inode
	name   string
}

// Add adds path itself, even if it is a link. It refuses one whose folder is missing, or may be about to change.
func (p *Pending) Add(path string) bool {
	if p.entries == nil {
		p.entries, p.files, p.folders = map[entry]bool{}, map[inode]bool{}, map[string]inode{}
	}
	at, known := p.locate(path, new(MaxLinks))
	if !known {
		return false
	}
	p.entries[at] = true
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) == nil {
		p.files[inodeOf(&stat)] = true
	}
	if stat.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		clear(p.folders)
	}
	return true
}

// Affects reports whether what is at path, or where that leads, may be different afterwards.
func (p *Pending) Affects(path string) bool {
	return len(p.entries) > 0 && p.affects(path, new(MaxLinks))
}

// affects follows at most so many links. Paths are not cleaned, since ".." after a link is not the link's folder.
func (p *Pending) affects(path string, links *int) bool {
	if path = strings.TrimRight(path, "/"); path == "" || path == "." {
		return false
	}
	at, known := p.locate(path, links)
	if !known || p.entries[at] {
		return true
	}
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return false
	} else if p.files[inodeOf(&stat)] || stat.Mode&syscall.S_IFMT != syscall.S_IFLNK {
		return p.files[inodeOf(&stat)]
	}
	target, err := os.Readlink(path)
	if *links--; err != nil || *links < 0 {
		return true
	}
	if !strings.HasPrefix(target, "/") {
		folder, _ := split(path)
		target = folder + target
	}
	return p.affects(target, links)
}

func (p *Pending) locate(path string, links *int) (_ entry, known bool) {
	folder, name := split(path)
	if _, known := p.folders[folder]; !known {
		var stat syscall.Stat_t
		// With its slash, the name of anything but a folder is an error.
		if p.affects(folder, links) || syscall.Stat(folder, &stat) != nil {
			return entry{}, false
		}
		p.folders[folder] = inodeOf(&stat)
	}
	return entry{p.folders[folder], strings.ToLower(name)}, true
}

// split returns a folder that ends in a slash.
func split(path string) (folder, name string) {
	at := strings.LastIndexByte(path, '/') + 1
	if at == 0 {
		return "./", path
	}
	return path[:at], path[at:]
}
