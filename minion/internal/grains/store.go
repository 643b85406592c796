// Package grains finds out the facts about a node, and keeps those that jobs set.
package grains

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"orch/internal/saltyaml"
	"orch/internal/source"
	"orch/internal/value"
)

// Store holds a node's grains. Many goroutines may use one.
type Store struct {
	id string
	// staticFile is the operator's. It is "" when there is no configuration folder.
	staticFile string
	// jobFile holds the grains that jobs have "set", and the static ones that they have
	// "deleted". It is "" when jobs change staticFile itself.
	jobFile string

	machine *Machine

	mu   sync.Mutex
	last look
}

// look is what was last found.
type look struct {
	detected, all *value.Dict
	stored        string
}

// Open returns the grains of the node id. Static ones are in configDir/grains. Those
// that jobs set are kept in dataDir or, when that is "", with the static ones.
func (m *Machine) Open(id, configDir, dataDir string) (*Store, error) {
	s := &Store{id: id, machine: m}
	if configDir != "" {
		s.staticFile = filepath.Join(configDir, "grains")
	}
	if dataDir != "" {
		s.jobFile = filepath.Join(dataDir, "grains.yaml")
	}
	if _, err := s.stored(); err != nil {
		return nil, err
	}
	return s, nil
}

// Gather returns the grains as they are now, in a dict that is the caller's. Static
// grains win over detected ones, and those set by jobs over both. It never asks DNS.
func (s *Store) Gather() (*value.Dict, error) {
	grains, err := s.Recent(0)
	return value.DeepCopy(grains), err
}

// Recent is Gather, but it detects nothing again within age. The dict is shared,
// and is the same one as last time if nothing has changed.
func (s *Store) Recent(age time.Duration) (*value.Dict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.stored()
	if err != nil {
		return nil, err
	}
	now := look{detected: s.machine.look(time.Now().Add(-age)), stored: value.Repr(stored)}
	if now.detected == s.last.detected && now.stored == s.last.stored {
		return s.last.all, nil
	}
	now.all = value.NewDict("id", s.id)
	s.last = now
	s.last.all.Update(now.detected)
	s.last.all.Update(stored)
	s.last.all.Set("id", s.id)
	return s.last.all, nil
}

// Set stores a top-level grain. It is on the disk when Set returns.
func (s *Store) Set(key string, v any) error { return s.change(key, v, false) }

// Delete removes a grain that is static or was set by a job.
func (s *Store) Delete(key string) error { return s.change(key, nil, true) }

func (s *Store) stored() (*value.Dict, error) {
	grains, err := read(s.staticFile)
	if err != nil {
		return nil, err
	}
	set, deleted, err := s.byJobs()
	for _, key := range deleted {
		grains.Delete(key)
	}
	grains.Update(set)
	return grains, err
}

func (s *Store) byJobs() (set *value.Dict, deleted []any, err error) {
	file, err := read(s.jobFile)
	set, _ = file.At("set").(*value.Dict)
	deleted, _ = value.Items(file.At("deleted"))
	return set.Clone(), deleted, err
}

func (s *Store) change(key string, v any, remove bool) error {
	if key == "id" {
		return errors.New(`the grain "id" is the node's ID; change that with --id`)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	apply := func(grains *value.Dict) *value.Dict {
		if grains.Set(key, v); remove {
			grains.Delete(key)
		}
		return grains
	}
	static, err := read(s.staticFile)
	if err != nil {
		return err
	}
	if s.jobFile == "" {
		return write(s.staticFile, apply(static), 0o644)
	}
	set, deleted, err := s.byJobs()
	if err != nil {
		return err
	}
	deleted = slices.DeleteFunc(deleted, func(other any) bool { return value.Equal(other, key) })
	if remove && static.Has(key) {
		deleted = append(deleted, key)
	}
	return write(s.jobFile, value.NewDict("set", apply(set), "deleted", value.NewList(deleted...)), 0o600)
}

// read returns an empty dict for a file that is absent or empty.
func read(path string) (*value.Dict, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, fmt.Errorf("read the grains: %w", err)
	}
	loaded, err := saltyaml.Load(source.Text(data))
	if err != nil {
		return nil, fmt.Errorf("the grains in %s: %w", path, err)
	}
	dict, isDict := loaded.(*value.Dict)
	if !isDict && loaded != nil {
		return nil, fmt.Errorf(`the grains in %s: want lines of "name: value", not a %s`, path, value.TypeName(loaded))
	}
	return dict.Clone(), nil
}

func write(path string, content *value.Dict, mode fs.FileMode) error {
	if path == "" {
		return errors.New("there is nowhere to store a grain; give --config-dir")
	}
	text, err := saltyaml.Dump(content, saltyaml.DumpOptions{})
	if err != nil {
		return err
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, []byte(text), mode, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	// The rename lasts through a power cut only once its folder is synced.
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
