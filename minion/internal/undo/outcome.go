package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
)

// lookAfter returns how a step has left its subjects.
func (s *Store) lookAfter(ctx context.Context, env *function.Env, done *step) *ending {
	e := &ending{Step: done.Number}
	var err error
	e.Paths, err = changedPaths(ctx, done)
	for _, p := range done.Parts {
		after, failure := s.changedFacts(ctx, env, p)
		e.After, err = append(e.After, after), errors.Join(err, failure)
	}
	if err != nil {
		e.Unknown = env.Secrets.Mask(err.Error())
	}
	return e
}

func (s *Store) kindOf(p part) (*Kind, error) {
	if kind := s.kinds[p.Kind]; kind != nil {
		return kind, nil
	}
	return nil, fmt.Errorf("this minion does not know how to put back a %q", p.Kind)
}

func (s *Store) changedFacts(ctx context.Context, env *function.Env, p part) (map[string]text, error) {
	kind, err := s.kindOf(p)
	if err != nil || kind.Look == nil {
		return nil, err
	}
	now, err := kind.Look(ctx, env, p.Name)
	changed := map[string]text{}
	for key, fact := range now {
		if text(fact) != p.Before[key] {
			changed[key] = text(fact)
		}
	}
	for key, fact := range p.Before {
		if fact != "" && now[key] == "" {
			changed[key] = ""
		}
	}
	return changed, err
}

// left reports whether a step has left anything to undo or to name.
func (s *Store) left(done *step) bool {
	e := done.ended
	if e == nil || e.Unknown != "" || !e.Unchanged || len(e.Paths) > 0 {
		return true
	}
	for i, p := range done.Parts {
		if kind := s.kinds[p.Kind]; len(e.After[i]) > 0 || kind != nil && kind.Reacts != "" {
			return true
		}
	}
	return false
}

// A change that is this much younger than a job's last sign of life is not the job's.
const afterlife = 5 * signOfLife

// Settle records how a job that a crash cut short has left things. It comes before any other job.
func (s *Store) Settle(ctx context.Context, env *function.Env, job string) error {
	s.mu.Lock()
	k, err := s.find(job)
	if mark, _, at := s.ledger.find(job); k == nil && err == nil && mark == markRecorded {
		s.ledger.set(at, markUnchanged)
	}
	s.mu.Unlock()
	if k == nil {
		return err
	}
	r, steps, err := openRecord(s.folder(k) + recordSuffix)
	if err != nil {
		return err
	}
	defer r.close()
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	for _, open := range steps {
		if open.ended != nil {
			continue
		}
		removeDrafts(open)
		e := s.lookAfter(ctx, env, open)
		for i, p := range e.Paths {
			e.Paths[i].Foreign = p.exists() && !p.isFolder() && p.changedAt.After(info.ModTime().Add(afterlife))
		}
		if _, err := r.append(entry{Ended: e}); err != nil {
			return err
		}
		// Or else a file that the step never reached would keep a second hard link.
		if e.Unknown == "" {
			s.mu.Lock()
			s.discard(k, open.Paths, e.Paths)
			s.mu.Unlock()
		}
	}
	return r.sync()
}

// removeDrafts tidies up after a step that was cut short while it wrote.
func removeDrafts(open *step) {
	if open.Whole {
		return // Its draft may be what it was moving.
	}
	var folders []string
	for _, p := range open.Paths {
		folders = append(folders, filepath.Dir(string(p.Name)))
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		root, err := openFolder(folder)
		if err != nil {
			continue
		}
		entries, _ := os.ReadDir(folder) // A draft that stays is named when its folder is to go.
		for _, entry := range entries {
			// A folder under such a name may be a tree that another job was moving.
			if disk.IsSibling(entry.Name()) && !entry.IsDir() {
				_ = root.Remove(entry.Name())
			}
		}
		_ = root.Close()
	}
}

func timeOf(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds) }
