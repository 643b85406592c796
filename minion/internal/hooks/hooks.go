// Package hooks is a minion's own record of the migration hooks that have succeeded for its node.
package hooks

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/datadir"
	"orch/proto"
)

// File holds the record after its SHA-256. Many goroutines may use one.
type File struct {
	path string

	mu     sync.Mutex
	record *proto.HookRecord // replaced, and never changed
}

// Open returns the record at path. On a new node nothing can be missing from it. Even
// with an error the file can be used: it is then empty and not whole, and the master fills it.
func Open(path string, newNode bool) (*File, error) {
	f := &File{path: path, record: &proto.HookRecord{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = f.Add(&proto.HookRecord{Whole: newNode})
		return f, err
	} else if err != nil {
		return f, err
	}
	at := min(len(data), sha256.Size)
	sum, stored := sha256.Sum256(data[at:]), &proto.HookRecord{}
	if !bytes.Equal(sum[:], data[:at]) || protobuf.Unmarshal(data[at:], stored) != nil {
		return f, fmt.Errorf("%s is damaged", path)
	}
	f.record = stored
	return f, nil
}

// Record returns what is kept. The caller must not change it.
func (f *File) Record() *proto.HookRecord {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.record
}

// Find returns how a hook came to be done, or nil.
func (f *File) Find(hook *proto.HookRun) *proto.HookRun { return find(f.Record().Done, hook) }

func find(done []*proto.HookRun, hook *proto.HookRun) *proto.HookRun {
	for _, other := range done {
		if other.Migration == hook.Migration && other.Hook == hook.Hook {
			return other
		}
	}
	return nil
}

// Add stores more, and reports whether any of it was new. What cannot be stored is not kept at all,
// or the master would take its absence after a restart for a disk that has gone back.
func (f *File) Add(more *proto.HookRecord) (added bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	record := &proto.HookRecord{Done: slices.Clone(f.record.Done), Whole: f.record.Whole || more.Whole}
	for _, hook := range more.Done {
		if find(record.Done, hook) == nil {
			record.Done = append(record.Done, hook)
		}
	}
	if len(record.Done) == len(f.record.Done) && record.Whole == f.record.Whole {
		return false, nil
	}
	err = f.store(record)
	return err == nil, err
}

// Remove takes a hook out that has not succeeded after all.
func (f *File) Remove(hook *proto.HookRun) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := find(f.record.Done, hook)
	rest := slices.DeleteFunc(slices.Clone(f.record.Done), func(other *proto.HookRun) bool { return other == found })
	return f.store(&proto.HookRecord{Done: rest, Whole: f.record.Whole})
}

func (f *File) store(record *proto.HookRecord) error {
	data, err := protobuf.Marshal(record)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	if err := datadir.WriteFile(f.path, append(sum[:], data...)); err != nil {
		return err
	}
	f.record = record
	return nil
}
