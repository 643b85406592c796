package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	// What is kept free of new jobs, for the results of those under way. A small disk keeps a share of its size.
	reserveBytes = 64 << 20
	reserveShare = 16
	// A return that is no larger is always stored.
	smallReturn = 64 << 10
)

// RoomForJob refuses new work while the log's disk is nearly full, which is kinder than the failed write that would end the master.
func (s *Store) RoomForJob() error {
	if free, reserve := s.space(); free < reserve {
		return s.errFull(free)
	}
	return nil
}

// RoomForReturn refuses a return that would fill the disk. Its minion would send it again at each start of the master.
func (s *Store) RoomForReturn(size int) error {
	if size <= smallReturn {
		return nil
	}
	// A cluster writes it twice: to Raft's log, and to the stream.
	if free, reserve := s.space(); reserve > 0 && free < 2*uint64(size)+reserve/2 {
		return s.errFull(free)
	}
	return nil
}

// RoomIn refuses so many bytes in a folder, if they might leave the log too little.
func RoomIn(dir string, size int) error { return (&Store{Dir: dir}).RoomForReturn(size) }

// space returns no reserve if the disk does not say how large it is.
func (s *Store) space() (free, reserve uint64) {
	var disk unix.Statfs_t
	if unix.Statfs(s.Dir, &disk) != nil {
		return 0, 0
	}
	return disk.Bavail * uint64(disk.Bsize), min(reserveBytes, disk.Blocks*uint64(disk.Bsize)/reserveShare)
}

func (s *Store) errFull(free uint64) error {
	return fmt.Errorf("%w: %s has %d KiB free; make room there", ErrFull, s.Dir, free>>10)
}
