// Package grains finds out the facts about a node, and keeps those that jobs set.
package grains

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"orch/internal/salt/value"
)

// noMaster is what Salt calls the master of a node that was given none.
const noMaster = "salt"

// Store holds a node's grains. Many goroutines may use one.
type Store struct {
	// Master is the grain of that name. It is set before the store is used.
	Master string

	id string
	// staticFile is the operator's. It is "" when there is no configuration folder.
	staticFile string
	// jobFile holds the grains that jobs have "set", and the static ones that they have
	// "deleted". It is "" when jobs change staticFile itself.
	jobFile string

	machine *Machine

	mu             sync.Mutex
	static, byJobs lastRead
	last           look
	tree           fromTree
}

// look is what was last found.
type look struct {
	detected, tree, all *value.Dict
	files               stored
}

// Open returns the grains of the node id. Static ones are in configDir/grains. Those
// that jobs set are kept in dataDir or, when that is "", with the static ones.
func (m *Machine) Open(id, configDir, dataDir string) (*Store, error) {
	s := &Store{Master: noMaster, id: id, machine: m}
	if configDir != "" {
		s.staticFile = filepath.Join(configDir, "grains")
	}
	if dataDir != "" {
		s.jobFile = filepath.Join(dataDir, "grains.yaml")
		s.tree = s.readTreeFile()
	}
	files, err := s.readFiles()
	if err == nil {
		_, err = files.grains()
	}
	return s, err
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
	files, err := s.readFiles()
	if err != nil {
		return nil, err
	}
	now := look{detected: s.machine.look(time.Now().Add(-age)), tree: s.tree.grains, all: s.last.all, files: files}
	if now == s.last {
		return s.last.all, nil
	}
	if now.all, err = s.combine(now); err != nil {
		return nil, err
	}
	s.last = now
	return now.all, nil
}

func (s *Store) combine(found look) (*value.Dict, error) {
	own, err := found.files.grains()
	if err != nil {
		return nil, err
	}
	all := value.NewDict("id", s.id, "server_id", serverID(s.id), "master", s.Master)
	all.Update(found.detected)
	all.Update(found.tree)
	all.Update(own)
	all.Set("id", s.id)
	return all, nil
}

// Set stores a top-level grain. It is on the disk when Set returns.
func (s *Store) Set(key string, v any) error { return s.change(key, v, false) }

// Delete removes a grain that is static or was set by a job.
func (s *Store) Delete(key string) error { return s.change(key, nil, true) }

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
	files, err := s.readFiles()
	if err != nil {
		return err
	}
	static, err := files.static.parse()
	if err != nil {
		return err
	}
	if s.jobFile == "" {
		return writeStatic(s.staticFile, apply(static))
	}
	set, deleted, err := files.jobChanges()
	if err != nil {
		return err
	}
	deleted = slices.DeleteFunc(deleted, func(other any) bool { return value.Equal(other, key) })
	if remove && static.Has(key) {
		deleted = append(deleted, key)
	}
	return writeJobFile(s.jobFile, value.NewDict("set", apply(set), "deleted", value.NewList(deleted...)))
}
