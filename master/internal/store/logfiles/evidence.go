package logfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"orch/internal/daemon/datadir"
	"orch/master/internal/store"
)

const (
	asidePrefix = Folder + ".damaged-"
	// A disk that goes on failing must not be filled with copies as well.
	mostCopies = 3
)

// DamagedCopies returns the folders that have been set aside, oldest first.
func (f *Files) DamagedCopies() (paths []string) {
	// What cannot be listed cannot be counted or read either.
	entries, _ := os.ReadDir(f.dataDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), asidePrefix) {
			paths = append(paths, filepath.Join(f.dataDir, entry.Name()))
		}
	}
	return paths
}

// SetAside moves the files out of JetStream's way, or only those of the streams, and returns where they now are.
func (f *Files) SetAside(onlyStreams bool) (string, error) {
	if len(f.DamagedCopies()) >= mostCopies {
		return "", fmt.Errorf("its log has been damaged %d times before; replace its disk, or delete %s*", mostCopies, filepath.Join(f.dataDir, asidePrefix))
	}
	aside := filepath.Join(f.dataDir, asidePrefix+time.Now().UTC().Format("20060102T150405.000"))
	from, to := f.Path(), aside
	if onlyStreams {
		from, to = streamsPath(from), streamsPath(to)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(from, to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	// The mark must not forget the damage before the folder has.
	if err := datadir.SyncDir(filepath.Dir(from)); err != nil {
		return "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, promised := range f.mark.Groups {
		promised.Applied = 0
		f.mark.Groups[name] = promised
	}
	if !onlyStreams {
		clear(f.mark.Groups)
	}
	return aside, f.replaceMark()
}

// Rescued is every frame that can be read, in the log and in its damaged copies.
type Rescued struct {
	places map[uint64]*block
	// The block that was read last, and its messages.
	path     string
	messages map[uint64][]byte
}

// Rescue finds them. A stream holds only what was committed, so all copies agree on a sequence.
func (f *Files) Rescue() (*Rescued, error) {
	r := &Rescued{places: map[uint64]*block{}}
	for _, dir := range append(f.DamagedCopies(), f.Path()) {
		blocks, err := streamFolder(dir, store.LogStream).blocks()
		if err != nil {
			return nil, err
		}
		for _, b := range blocks {
			if err := r.load(b); err != nil {
				return nil, err
			}
			for sequence := range r.messages {
				r.places[sequence] = &b
			}
		}
	}
	return r, nil
}

func (r *Rescued) load(b block) error {
	if r.path == b.path {
		return nil
	}
	raw, err := os.ReadFile(b.path)
	r.path, r.messages = b.path, map[uint64][]byte{}
	b.rescue(raw, func(found record) {
		if found.live {
			r.messages[found.sequence] = found.data
		}
	})
	// Of a block that the disk gives only in part, that part is saved.
	if errors.Is(err, syscall.EIO) {
		return nil
	}
	return err
}

// Sequences returns those of the frames, in order.
func (r *Rescued) Sequences() []uint64 { return slices.Sorted(maps.Keys(r.places)) }

// Read returns an encoded frame, or nil if it is lost.
func (r *Rescued) Read(sequence uint64) ([]byte, error) {
	at, found := r.places[sequence]
	if !found {
		return nil, nil
	}
	err := r.load(*at)
	return r.messages[sequence], err
}
