package undo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/function"
	"orch/minion/internal/disk"
)

const (
	maxPaths = 100_000
	// About what a path takes in the record, before and after.
	pathSize = 400
	// So much of a step's contents goes into the record itself, which saves a sync.
	maxInline = 128 << 10
)

var errTooMany = fmt.Errorf("it has more than %d paths", maxPaths)

// survey gathers the paths of a step.
type survey struct {
	*viewer
	ctx   context.Context
	step  *step
	index map[string]int
	// resolved holds the names of folders without the links that lead to them.
	resolved map[string]string
}

func (s *survey) add(name string, within scope) error {
	if at, known := s.index[name]; known {
		if within == itself {
			s.step.Paths[at].Scope = itself
		}
		return nil
	} else if len(s.index) == maxPaths {
		return errTooMany
	}
	p, err := s.look(name, within)
	if p.exists() {
		p.Attributes = attributesOf(name)
	}
	// Whoever is given such a program can rewrite it, so its rights come back only with its old content.
	if within == permsOnly && p.isPrivileged() {
		p.Scope = itself
	}
	if p.hasContent() && disk.IsKernelSetting(name) {
		s.step.Lost = append(s.step.Lost, "what the kernel shows in "+name+" need not be what it takes")
		return nil
	}
	s.index[name] = len(s.step.Paths)
	s.step.Paths = append(s.step.Paths, p)
	return errors.Join(err, s.ctx.Err())
}

// resolve follows the links above name, and adds the folders there that a change would have to make.
func (s *survey) resolve(name string) (string, error) {
	folder := filepath.Dir(name)
	if s.isFolder(folder) {
		return name, nil
	}
	actual, known := s.resolved[folder]
	if !known {
		var err error
		if actual, err = filepath.EvalSymlinks(folder); err != nil || !s.isFolder(actual) {
			actual, err = s.addMissing(folder)
		}
		if err != nil {
			return "", err
		}
		s.resolved[folder] = actual
	}
	return filepath.Join(actual, filepath.Base(name)), nil
}

// addMissing adds a folder that is not there, and returns where it would be made, which a dangling link decides.
func (s *survey) addMissing(folder string) (string, error) {
	actual, err := s.resolve(folder)
	if err == nil {
		err = s.add(actual, itself)
	}
	if _, failure := os.Stat(actual); err != nil || !errors.Is(failure, os.ErrNotExist) {
		return actual, err
	}
	s.resolved[folder] = actual // A link may lead through itself.
	target, err := disk.Resolve(actual)
	if err != nil || target == actual {
		return actual, err
	}
	if target, err = s.resolve(filepath.Clean(target)); err != nil {
		return "", err
	}
	return target, s.add(target, itself)
}

func (s *survey) include(subject Subject) error {
	name, err := filepath.Abs(subject.Name)
	if err == nil && (subject.scope == throughLinks || subject.scope == permsAndTime) {
		name, err = disk.Resolve(name)
	}
	if err == nil && subject.scope == inCache {
		err = os.MkdirAll(filepath.Dir(name), 0o700)
	}
	if err == nil {
		name, err = s.resolve(filepath.Clean(name))
	}
	if err != nil {
		return err
	}
	s.step.Whole = s.step.Whole || subject.whole
	switch subject.scope {
	case itself, throughLinks:
		return s.add(name, itself)
	case inCache:
		if err := s.add(name, itself); err != nil {
			return err
		}
		s.step.Paths[s.index[name]].Cached = true
		return nil
	case withAllInside:
		s.step.Trees = append(s.step.Trees, text(name))
		if err := s.add(name, itself); err != nil {
			return err
		}
		return s.walk(name, func(inside string) error { return s.add(inside, itself) })
	}
	return s.add(name, subject.scope)
}

// keepPaths adds paths to a step, with the contents of its files.
func (r *Recorder) keepPaths(ctx context.Context, env *function.Env, s *step, subjects []Subject, v *viewer) error {
	found := survey{viewer: v, ctx: ctx, step: s, index: map[string]int{}, resolved: map[string]string{}}
	for _, subject := range subjects {
		if err := found.include(subject); err != nil {
			return err
		}
	}
	if len(s.Paths) == 0 {
		return nil
	}
	if !slices.ContainsFunc(s.Paths, path.isFolder) {
		maps.DeleteFunc(found.folders, func(_ string, isThere bool) bool { return !isThere })
		s.viewer = found.viewer
	}
	size := int64(len(s.Paths)) * pathSize
	for _, p := range s.Paths {
		if p.hasContent() {
			size += p.Size
		}
	}
	folder, err := r.reserve(size)
	if err != nil {
		return err
	}
	k := keeper{Recorder: r, viewer: found.viewer, folder: folder, inline: maxInline}
	// The record is counted as it is written.
	defer func() { r.release(size - k.stored) }()
	for i := range s.Paths {
		if err := errors.Join(ctx.Err(), k.keep(env, &s.Paths[i])); err != nil {
			return err
		}
	}
	return k.sync()
}

// keeper stores the contents of one step.
type keeper struct {
	*Recorder
	viewer *viewer
	folder string
	// inline is how much more may go into the record, and stored how much is in the folder.
	inline, stored int64
	used           bool
	copies         []string
}

func (k *keeper) keep(env *function.Env, p *path) error {
	if !p.hasContent() {
		return nil
	}
	p.Secret = disk.HeldSecret(env, string(p.Name))
	if p.Size <= k.inline {
		k.inline -= p.Size
		var content bytes.Buffer
		err := k.viewer.read(p, &content)
		p.Content = content.Bytes()
		return err
	}
	if !k.used {
		if err := os.MkdirAll(k.folder, 0o700); err != nil {
			return err
		}
	}
	k.store.mu.Lock()
	k.contents++
	p.Kept = strconv.Itoa(k.contents)
	k.store.mu.Unlock()
	k.used, k.stored = true, k.stored+p.Size
	name := filepath.Join(k.folder, p.Kept)
	// Through another link, the content could still change. A link to a privileged program would keep its rights.
	if p.links == 1 && !p.isPrivileged() && os.Link(string(p.Name), name) == nil {
		if info, err := os.Lstat(name); err != nil || info.Sys().(*syscall.Stat_t).Ino != p.inode {
			return errors.New(string(p.Name) + " was replaced while it was kept")
		}
		p.Inode = p.inode
		return nil
	}
	k.copies = append(k.copies, name)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(k.viewer.read(p, file), file.Close())
}

func (k *keeper) sync() error {
	if !k.used {
		return nil
	} else if len(k.copies) == 0 {
		return errors.Join(datadir.SyncDir(k.folder), datadir.SyncDir(k.store.dir))
	}
	folder, err := os.Open(k.folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd())) // One sync costs far less than one for each file.
}

// attributesOf returns a path's extended attributes: its ACL, SELinux label and capabilities among them.
func attributesOf(name string) map[string][]byte {
	if size, err := unix.Llistxattr(name, nil); err != nil || size == 0 {
		return nil
	}
	buffer, attributes := make([]byte, 64<<10), map[string][]byte{}
	size, err := unix.Llistxattr(name, buffer)
	if err != nil {
		return nil
	}
	for attribute := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if size, err := unix.Lgetxattr(name, attribute, buffer); err == nil {
			attributes[attribute] = bytes.Clone(buffer[:size])
		}
	}
	return attributes
}

// discard removes the contents that were kept of paths, but for those that a change has replaced. The caller holds mu.
func (s *Store) discard(k *kept, before, changed []path) {
	replaced := map[text]bool{}
	for _, p := range changed {
		replaced[p.Name] = p.Scope == itself
	}
	for _, p := range before {
		if p.Kept != "" && !replaced[p.Name] {
			_ = os.Remove(filepath.Join(s.folder(k), p.Kept)) // It goes with the job at the latest.
			k.size -= p.Size
		}
	}
}

// changedPaths returns how those paths of a step stand that differ from before. Scope says in how much.
func changedPaths(ctx context.Context, s *step) (changed []path, err error) {
	v, known := s.viewer, make(map[text]bool, len(s.Paths))
	if v == nil {
		v = newViewer()
	}
	compare := func(before path) error {
		known[before.Name] = true
		now, err := v.look(string(before.Name), before.Scope)
		sameFile := now.isFile() && before.Inode == now.inode && before.Modified == now.Modified && before.Size == now.Size
		if err == nil && now.hasContent() && !sameFile {
			err = v.read(&now, io.Discard)
			sameFile = before.isFile() && before.Inode == 0 && before.Size == now.Size && before.Sum == now.Sum
		}
		if now.Scope == itself && (sameFile && !before.isPrivileged() || now.isFolder() && before.isFolder()) {
			now.Scope = permsOnly
		}
		// What a hard link keeps has no sum, so another file in its place always counts as a change.
		if !now.same(before, now.Scope) || now.Scope == itself && before.Inode != 0 {
			changed = append(changed, now)
		}
		return errors.Join(err, ctx.Err())
	}
	for _, before := range s.Paths {
		if err := compare(before); err != nil {
			return nil, err
		}
	}
	for _, tree := range s.Trees {
		err := v.walk(string(tree), func(name string) error {
			if known[text(name)] {
				return nil
			} else if len(known) >= 2*maxPaths {
				return errTooMany
			}
			return compare(path{Name: text(name)})
		})
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}
