package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// While a job changes paths, its record's time is set this often. After a crash it tells the job's changes from later ones.
const signOfLife = 200 * time.Millisecond

// Node is a [function.Node] that keeps the means to undo.
type Node interface {
	UndoStore() *Store
	// UndoRecorder is nil outside a job that may change things.
	UndoRecorder() *Recorder
}

// Recorder keeps the changes of one job. Many goroutines may use it.
type Recorder struct {
	store *Store
	job   string
	// strict forbids a change whose way back cannot be kept.
	strict bool
	markAt int64

	// The store's mu guards the rest.
	mark     byte
	kept     *kept
	record   *record
	steps    int
	contents int
	// changed is set once a step has left something to undo or to name, and restorable once one may be put back.
	changed, restorable bool
	closed              bool
	// unsynced holds the folders whose changes are to be on disk when the job ends.
	unsynced map[string]bool
	alive    *time.Timer
	listed   sync.Once
	listErr  error
}

// Begin is called before each job that may change things, one job at a time.
func (s *Store) Begin(job, function string, strict bool) *Recorder {
	r := &Recorder{store: s, job: job, strict: strict, mark: markFunction, unsynced: map[string]bool{}}
	if strings.HasPrefix(function, "state.") && function != Function {
		r.mark = markRecorded
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.rotate()
	r.markAt = s.note(r.mark, job, function)
	return r
}

func recorderOf(env *function.Env) *Recorder {
	if node, keeps := env.Node.(Node); keeps {
		return node.UndoRecorder()
	}
	return nil
}

// Accounted says that the job's function makes its changes through [Around] alone.
func Accounted(env *function.Env) {
	if r := recorderOf(env); r != nil {
		r.store.mu.Lock()
		defer r.store.mu.Unlock()
		if r.mark == markFunction {
			r.setMark(markRecorded)
		}
	}
}

func (r *Recorder) setMark(mark byte) {
	r.mark = mark
	r.store.ledger.set(r.markAt, mark)
}

// SyncLater has a folder's changes on disk by the end of the job. The record's sync takes the place
// of the one that each file's folder would get, so that a file costs no more syncs than it would without undo.
func SyncLater(env *function.Env, folder string) error {
	r := recorderOf(env)
	if r == nil {
		return datadir.SyncDir(folder)
	}
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.unsynced[folder] = true
	return nil
}

// Close ends the job. It may be called again. An error means that the job's own changes may not be on disk.
func (r *Recorder) Close() (err error) {
	if r == nil {
		return nil
	}
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	for folder := range r.unsynced {
		if failure := datadir.SyncDir(folder); !isMissing(failure) {
			err = errors.Join(err, failure)
		}
	}
	if r.alive != nil {
		r.alive.Stop()
	}
	if r.record != nil {
		if r.changed && r.restorable && r.record.sync() != nil {
			r.setMark(markIncomplete)
		}
		r.record.close()
		if !r.changed {
			r.store.drop(r.kept)
		}
		r.store.trim()
	}
	if !r.changed && r.mark == markRecorded {
		r.setMark(markUnchanged)
	}
	return err
}

// Unchanged reports whether a job that is closed is known to have changed nothing.
func (r *Recorder) Unchanged() bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	return r.mark == markUnchanged
}

// Change is what a state is about to do.
type Change struct {
	State State
	// Watched are the states whose changes it follows from.
	Watched  []State
	Subjects []Subject

	// begun is set once [Ahead] has the way back on disk.
	begun *step
}

const noWayBack = "it keeps no way back"

func (c Change) lost() (lost []string) {
	if c.Subjects == nil {
		return []string{noWayBack}
	}
	for _, subject := range c.Subjects {
		if subject.lost != "" {
			lost = append(lost, subject.lost)
		}
	}
	return lost
}

// Warnings names what of a change cannot be undone, if the job was asked to be undoable.
func Warnings(env *function.Env, c Change) (warnings []string) {
	if r := recorderOf(env); r != nil && r.strict {
		for _, lost := range c.lost() {
			warnings = append(warnings, "this cannot be undone: "+lost)
		}
	}
	return warnings
}

// Around keeps the way back, and then calls apply, which reports whether it changed anything.
// If the way back cannot be kept it warns, or in a job that must be undoable fails without calling apply.
func Around(ctx context.Context, env *function.Env, c Change, apply func() (changed bool)) (warnings []string, err error) {
	r := recorderOf(env)
	if r == nil || c.Subjects != nil && len(c.Subjects) == 0 {
		apply()
		return nil, nil
	}
	s := c.begun
	if s == nil {
		s, err = r.begin(ctx, env, c)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("nothing was changed: %w", context.Cause(ctx))
	}
	if err != nil && r.strict {
		return nil, fmt.Errorf("nothing was changed, because its undo record cannot be kept: %w", err)
	} else if err != nil {
		why := "the means could not be kept: " + env.Secrets.Mask(err.Error())
		warnings = append(warnings, "this cannot be undone, because "+why)
		s = &step{State: masked(env, c.State), Lost: []string{why}}
		if r.write(s) != nil {
			r.giveUp()
			apply()
			return warnings, nil
		}
	}
	changed := true
	// Also after a panic.
	defer func() {
		if err := r.end(context.WithoutCancel(ctx), env, s, changed); err != nil {
			warnings = append(warnings, "this cannot be undone, because its outcome could not be kept: "+err.Error())
		}
	}()
	changed = apply()
	return warnings, nil
}

func (r *Recorder) giveUp() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.changed = true
	r.setMark(markIncomplete)
}

func masked(env *function.Env, s State) State {
	s.ID, s.Name = env.Secrets.Mask(s.ID), env.Secrets.Mask(s.Name)
	return s
}

// Ahead keeps the ways back of changes to different files and links, with one sync. Each is then passed to [Around],
// in order. That begins anew with one for which this has failed, and so reports why.
func Ahead(ctx context.Context, env *function.Env, changes []Change) {
	r := recorderOf(env)
	if r == nil {
		return
	}
	var steps []*step
	folders := newViewer()
	for _, c := range changes {
		s, err := r.describe(ctx, env, c, folders)
		if err != nil {
			break
		}
		steps = append(steps, s)
	}
	if len(steps) == 0 || r.sync(steps...) != nil {
		return
	}
	for i, s := range steps {
		changes[i].begun = s
	}
}

// begin looks at the subjects, and returns once that is on disk.
func (r *Recorder) begin(ctx context.Context, env *function.Env, c Change) (*step, error) {
	s, err := r.describe(ctx, env, c, newViewer())
	if err != nil || len(s.Parts) == 0 && makesOnlyFolders(s, c) {
		return s, err
	}
	return s, r.sync(s)
}

// describe looks at the subjects, and appends that to the record.
func (r *Recorder) describe(ctx context.Context, env *function.Env, c Change, v *viewer) (*step, error) {
	s := &step{State: masked(env, c.State), Lost: c.lost()}
	for _, watched := range c.Watched {
		s.Watched = append(s.Watched, masked(env, watched))
	}
	texts := value.NewList()
	var paths []Subject
	for _, subject := range c.Subjects {
		texts.Append(subject.Name)
		if subject.Kind != nil {
			p, err := r.lookAt(ctx, env, subject)
			if err != nil {
				return nil, err
			}
			s.Parts = append(s.Parts, p)
		} else if subject.lost == "" {
			paths = append(paths, subject)
		}
	}
	s.Secrets = env.Secrets.Within(texts)
	err := r.keepPaths(ctx, env, s, paths, v)
	if err == nil {
		err = r.write(s)
	}
	if err != nil {
		r.discard(s.Paths, nil)
		return nil, err
	}
	return s, nil
}

// makesOnlyFolders is for a step that is not worth a sync of its own. It has nothing to
// put back, or at worst a power cut leaves an empty folder; the next step's sync covers it.
func makesOnlyFolders(s *step, c Change) bool {
	return len(s.Paths) == 0 || c.State.Module == "file" && c.State.Function == "directory" && len(s.Trees) == 0 &&
		!slices.ContainsFunc(s.Paths, path.exists)
}

func (r *Recorder) lookAt(ctx context.Context, env *function.Env, subject Subject) (part, error) {
	p := part{Kind: subject.Kind.Name, Name: subject.Name, Data: text(subject.Data)}
	if subject.Save != nil {
		if err := subject.Save(ctx, r.keepFile); err != nil {
			return p, err
		}
	}
	if subject.Kind.Look == nil {
		return p, nil
	}
	facts, err := subject.Kind.Look(ctx, env, subject.Name)
	p.Before = map[string]text{}
	for key, fact := range facts {
		p.Before[key] = text(fact)
	}
	return p, err
}

// open starts the record, if this is the job's first change. The caller holds mu.
func (r *Recorder) open() (err error) {
	if r.record == nil {
		r.kept, r.record, err = r.store.add(r.job, r.strict)
	}
	return err
}

// reserve makes room for contents, and returns the folder for them.
func (r *Recorder) reserve(size int64) (string, error) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return "", err
	}
	return r.store.folder(r.kept), r.store.reserve(r.kept, size)
}

func (r *Recorder) release(size int64) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.kept.size -= size
}

func (r *Recorder) discard(before, changed []path) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.store.discard(r.kept, before, changed)
}

// keepFile is a [Keep].
func (r *Recorder) keepFile(name string, size int64, write func(*os.File) error) error {
	folder, err := r.reserve(size)
	if err != nil {
		return err
	}
	if err = os.MkdirAll(folder, 0o700); err == nil {
		err = writeSynced(filepath.Join(folder, name), write)
	}
	if err != nil {
		r.release(size)
		return err
	}
	if info, err := os.Stat(filepath.Join(folder, name)); err == nil {
		r.release(size - info.Size())
	}
	return errors.Join(datadir.SyncDir(folder), datadir.SyncDir(r.store.dir))
}

func writeSynced(name string, write func(*os.File) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// write gives a step its number, and appends it.
func (r *Recorder) write(s *step) error {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if err := r.open(); err != nil {
		return err
	}
	s.Number = r.steps
	written, err := r.record.append(entry{Begun: s})
	if err != nil {
		return err
	}
	r.steps++
	r.kept.size += written
	r.restorable = r.restorable || len(s.Paths)+len(s.Parts) > 0
	if len(s.Paths) > 0 && r.alive == nil {
		r.alive = time.AfterFunc(signOfLife, r.showLife)
	}
	return nil
}

func (r *Recorder) showLife() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if !r.closed {
		_ = os.Chtimes(r.record.file.Name(), time.Time{}, time.Now()) // Without it, undo only leaves more alone.
		r.alive.Reset(signOfLife)
	}
}

// sync puts steps on disk. If it cannot, they are ended as ones that did nothing.
func (r *Recorder) sync(steps ...*step) error {
	r.listed.Do(func() { r.listErr = datadir.SyncDir(r.store.dir) })
	err := errors.Join(r.listErr, r.record.sync())
	if err == nil {
		return nil
	}
	for _, s := range steps {
		_ = r.finish(&ending{Step: s.Number, Unchanged: true, After: make([]map[string]text, len(s.Parts))}, false)
	}
	return err
}

func (r *Recorder) end(ctx context.Context, env *function.Env, s *step, changed bool) error {
	e := r.store.lookAfter(ctx, env, s)
	e.Unchanged = !changed
	if e.Unknown == "" {
		r.discard(s.Paths, e.Paths)
	}
	s.ended = e
	if err := r.finish(e, r.store.left(s)); err != nil {
		r.giveUp()
		return err
	}
	if e.Unknown != "" {
		return errors.New(e.Unknown)
	}
	return nil
}

func (r *Recorder) finish(e *ending, left bool) error {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	written, err := r.record.append(entry{Ended: e})
	r.kept.size += written
	r.changed = r.changed || left
	return err
}
