// Package datadir is a daemon's private folder: held by one process, and written durably.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Lock creates dir if need be and takes it for this process, until unlock is called.
func Lock(dir, daemon string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose a folder that you can write with --data-dir", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if held, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("%w; choose a folder that you can write with --data-dir", err)
	} else if !held {
		return nil, fmt.Errorf("the data folder %s is in use by another process; stop it, or give this %s its own --data-dir", dir, daemon)
	}
	return func() { _ = lock.Close() }, nil
}

// WriteFile replaces a file that only its owner may read. After a crash it is either old or new.
func WriteFile(path string, data []byte) error {
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// ReadOrCreate returns a file's content, after writing what create gives if there was no file.
func ReadOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	return data, WriteFile(path, data)
}
