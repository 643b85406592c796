package tree

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// OpenOnDisk is [os.Open] without its attempt to add the file to the poller, which takes
// five system calls and always fails for a file on a disk. That is half of what it costs to read a small one.
func OpenOnDisk(name string) (*os.File, error) {
	for {
		descriptor, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(descriptor), name), nil
		} else if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}
