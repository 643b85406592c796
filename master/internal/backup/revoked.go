package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"orch/internal/daemon/datadir"
)

// revokedFile is in the data folder. It is apart from the log, so that it can be read when that cannot.
const revokedFile = "revoked"

// Revoked is the enrolments, operators' keys and IDs of tokens that have ended for good. None of them is a secret.
type Revoked struct {
	dir   string
	mu    sync.Mutex
	names map[string]bool
}

// OpenRevoked reads the list of a data folder, which may have none.
func OpenRevoked(dir string) (*Revoked, error) {
	r := &Revoked{dir: dir, names: map[string]bool{}}
	return r, r.readOwn()
}

// read adds a list, or that of a data folder.
func (r *Revoked) read(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, revokedFile)
	}
	text, err := os.ReadFile(path)
	for name := range strings.FieldsSeq(string(text)) {
		r.names[name] = true
	}
	return err
}

// Has reports whether a name is on the list.
func (r *Revoked) Has(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[name]
}

// Add puts a name on the list, and on disk.
func (r *Revoked) Add(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names[name] {
		return nil
	}
	r.names[name] = true
	file, err := os.OpenFile(filepath.Join(r.dir, revokedFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The line break comes first, in case the last write was cut short.
	_, err = file.WriteString("\n" + name)
	return errors.Join(err, file.Sync(), file.Close(), datadir.SyncDir(r.dir))
}

// GatherRevoked returns what a restore into dir carries over: the lists that are
// given, and those of dir and of any folder that it was moved aside to, such as dir.old.
func GatherRevoked(dir string, given []string) (*Revoked, error) {
	r := &Revoked{dir: dir, names: map[string]bool{}}
	for _, path := range given {
		if err := r.read(path); err != nil {
			return nil, fmt.Errorf("--revoked: %w; give an old data folder, or its file %q", err, revokedFile)
		}
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	beside, _ := os.ReadDir(filepath.Dir(dir)) // one that cannot be listed has none to give
	for _, entry := range beside {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), filepath.Base(dir)) {
			continue
		}
		if err := r.read(filepath.Join(filepath.Dir(dir), entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the revocations of an earlier data folder cannot be read: %w; restore as root, or move that folder away", err)
		}
	}
	return r, r.readOwn()
}

func (r *Revoked) readOwn() error {
	if err := r.read(r.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *Revoked) save() error {
	return datadir.WriteFile(filepath.Join(r.dir, revokedFile), []byte(strings.Join(slices.Sorted(maps.Keys(r.names)), "\n")))
}
