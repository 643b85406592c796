package datadir

import (
	"golang.org/x/sys/unix"

	"orch/proto"
)

// Disk says how full the file system of a folder is.
func Disk(dir string) *proto.Disk {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil {
		return &proto.Disk{Folder: dir}
	}
	block := uint64(disk.Bsize)
	return &proto.Disk{Folder: dir, Size: disk.Blocks * block, Free: disk.Bavail * block, Inodes: disk.Files, FreeInodes: disk.Ffree}
}
