package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"orch/internal/daemon/datadir"
)

// Timer is a job that is to be undone, unless the node reaches its master in time.
type Timer struct {
	Job    string
	Window time.Duration
	// Deadline is zero while the job runs.
	Deadline time.Time
	// Expired is set once the undo has begun.
	Expired bool
}

func (s *Store) timerFile() string { return filepath.Join(s.dir, "confirm") }

// Arm puts the timer on disk. There is one at a time.
func (s *Store) Arm(t Timer) error {
	data, err := json.Marshal(t)
	if err = errors.Join(err, os.MkdirAll(s.dir, 0o700), datadir.SyncDir(filepath.Dir(s.dir))); err != nil {
		return err
	}
	return datadir.WriteFile(s.timerFile(), data)
}

// Disarm removes the timer.
func (s *Store) Disarm() error {
	if err := os.Remove(s.timerFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return datadir.SyncDir(s.dir)
}

// Armed returns the timer, or nil.
func (s *Store) Armed() (*Timer, error) {
	data, err := os.ReadFile(s.timerFile())
	if isMissing(err) {
		return nil, nil
	}
	var t Timer
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	if err != nil {
		return nil, fmt.Errorf("the timer in %s cannot be read: %w", s.timerFile(), err)
	}
	return &t, nil
}
