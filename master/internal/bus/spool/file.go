package spool

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// What is left of the disk for the log, whose failure would end the master.
	reserveBytes = 512 << 20
	writeSize    = 256 << 10
)

// File is a file with no name. It may hold pillar, so it is encrypted with a key that only memory has.
type File struct {
	file *os.File
	key  cipher.Block
}

// newFile returns a file with room for size bytes.
func (s *Spool) newFile(size int64) (*File, error) {
	key := make([]byte, 16)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.dir, ".spool-")
	if err != nil {
		return nil, err
	}
	f := &File{file: file, key: block}
	if err := errors.Join(os.Remove(file.Name()), f.allocate(size)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// allocate takes its room at once, so that the next file sees what is really left.
func (f *File) allocate(size int64) error {
	var disk unix.Statfs_t
	descriptor := int(f.file.Fd())
	if err := unix.Fstatfs(descriptor, &disk); err != nil {
		return err
	} else if free := int64(disk.Bavail * uint64(disk.Bsize)); disk.Blocks > 0 && free-size < reserveBytes {
		return fmt.Errorf("its disk has only %d MiB free", free>>20)
	}
	_ = unix.Fallocate(descriptor, 0, 0, size) // not every file system can, and a write then tells
	return nil
}

func (f *File) streamAt(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.key, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return stream
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(data []byte, offset int64) (written int, err error) {
	stream, buffer := f.streamAt(offset), make([]byte, min(len(data), writeSize))
	for written < len(data) && err == nil {
		size := min(len(data)-written, len(buffer))
		stream.XORKeyStream(buffer, data[written:written+size])
		size, err = f.file.WriteAt(buffer[:size], offset+int64(written))
		written += size
	}
	return written, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(data []byte, offset int64) (int, error) {
	size, err := f.file.ReadAt(data, offset)
	f.streamAt(offset).XORKeyStream(data, data[:size])
	return size, err
}

// Close gives the room back.
func (f *File) Close() {
	_ = f.file.Close() // nothing in it is wanted
}
