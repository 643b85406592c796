// Package stamp tells that a file has not changed, without reading it.
package stamp

import (
	"fmt"
	"io/fs"
	"syscall"
	"time"
)

// Stamp changes whenever a file does. It goes by the inode's time, which no program can set back.
type Stamp struct {
	device, inode uint64
	size, changed int64
}

// Settling is how long a file must be still before its stamp can be trusted, where times are finer than seconds.
const Settling = 50 * time.Millisecond

// Of also reports whether the file has been still for so long that another write would get another stamp.
// A file that is not on a disk has the zero stamp.
func Of(info fs.FileInfo) (_ Stamp, settled bool) {
	stat, onDisk := info.Sys().(*syscall.Stat_t)
	if !onDisk {
		return Stamp{}, false
	}
	changed, resolution := time.Unix(stat.Ctim.Unix()), Settling
	if changed.Nanosecond() == 0 {
		resolution = 2 * time.Second
	}
	return Stamp{device: stat.Dev, inode: stat.Ino, size: stat.Size, changed: changed.UnixNano()}, time.Since(changed) > resolution
}

// Changed is when the file last changed, by the clock of its file system.
func (s Stamp) Changed() time.Time { return time.Unix(0, s.changed) }

// Device tells one file system from another.
func (s Stamp) Device() uint64 { return s.device }

// Identity names the file, whatever it holds.
func (s Stamp) Identity() string { return fmt.Sprint(s.device, ":", s.inode) }
