package undo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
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

// draftName is the minion's own, since others may undo in a folder that they share.
// It is the same each time, so that an undo which is repeated removes what a crash left.
func (s *Store) draftName(node string) string {
	sum := sha256.Sum256([]byte(node + "\x00" + s.dir))
	return fmt.Sprintf(".orch-undo-%x", sum[:8])
}

// reversal is a path that is to be put back.
type reversal struct {
	before, now path
	within      scope
	// source is the file that has its content, if that is not in the record.
	source string
	// draftName is what it is called in its folder until it is whole.
	draftName string
}

func (r reversal) name() string { return string(r.before.Name) }

func (r reversal) String() string {
	switch {
	case !r.before.exists():
		return "remove " + r.name()
	case r.within == permsOnly:
		return "restore the owner and mode of " + r.name()
	case r.within == permsAndTime:
		return "restore the time of " + r.name()
	}
	return "restore " + r.name()
}

func changedSince(name string) string { return name + " has changed since, and is left as it is" }

// reversals returns the paths of a step that are still as it left them, folders first, and names the others.
func (u *undoing) reversals(s *step, folder string) (due []reversal, left []string, err error) {
	befores := make(map[text]path, len(s.Paths))
	for _, p := range s.Paths {
		befores[p.Name] = p
	}
	v, going := newViewer(), map[string]bool{}
	for _, after := range s.ended.Paths {
		r := reversal{before: befores[after.Name], within: after.Scope, draftName: u.draftName}
		r.before.Name = after.Name
		if r.now, err = u.see(v, r.name(), r.within); err != nil {
			return nil, nil, err
		}
		if r.within == itself && r.before.Kept != "" {
			if err := r.verify(v, folder); err != nil {
				return nil, nil, err
			}
		}
		switch {
		case r.now.same(r.before, r.within):
		case r.before.Cached && !r.now.same(after, r.within):
		case after.Foreign || !r.now.same(after, r.within):
			left = append(left, changedSince(r.name()))
		default:
			due = append(due, r)
			going[r.name()] = true
		}
	}
	slices.SortFunc(due, func(a, b reversal) int { return strings.Compare(a.name(), b.name()) })
	for _, r := range slices.Backward(due) {
		if other := u.obstacle(r, going); other != "" {
			going[r.name()] = false
			left = append(left, fmt.Sprintf("%s is left, because it holds %s", r.name(), other))
		}
	}
	due = slices.DeleteFunc(due, func(r reversal) bool {
		above := filepath.Dir(r.name())
		pretended, isPretended := u.pretended[above]
		if r.before.exists() && going[r.name()] && !going[above] && !cmp.Or(isPretended && pretended.isFolder(), v.isFolder(above)) {
			going[r.name()] = false
			left = append(left, fmt.Sprintf("%s is not put back, because the folder %s is gone", r.name(), above))
		}
		return !going[r.name()]
	})
	if s.Whole && len(left) > 0 {
		return nil, left, nil
	}
	return due, left, nil
}

// see looks at a path as it is, or under test as the undo would have left it so far.
func (u *undoing) see(v *viewer, name string, within scope) (path, error) {
	p, err := v.look(name, within)
	if err == nil && p.hasContent() {
		err = v.read(&p, io.Discard)
	}
	pretended, isPretended := u.pretended[name]
	switch {
	case !isPretended:
		return p, err
	case pretended.Scope == itself || pretended.Scope == presenceOnly:
		return pretended, nil
	}
	p.Mode, p.UID, p.GID, p.Modified = pretended.Mode, pretended.UID, pretended.GID, pretended.Modified
	return p, err
}

func (u *undoing) pretend(r reversal) {
	p := r.before
	p.Scope = r.within
	if earlier, known := u.pretended[r.name()]; known && earlier.Scope == itself && r.within != itself {
		p.Scope, p.Size, p.Sum = itself, earlier.Size, earlier.Sum
	}
	u.pretended[r.name()] = p
}

// verify checks the content that was kept in the job's folder, and works out its sum if it has none.
func (r *reversal) verify(v *viewer, folder string) error {
	actual, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return fmt.Errorf("the copy of %s is lost: %w", r.name(), err)
	}
	r.source = filepath.Join(actual, r.before.Kept)
	copied, err := v.look(r.source, itself)
	if err == nil && copied.isFile() {
		err = v.read(&copied, io.Discard)
	}
	intact := copied.Sum == r.before.Sum
	if r.before.Inode != 0 {
		intact, r.before.Sum = copied.Modified == r.before.Modified, copied.Sum
	}
	if err == nil && (!intact || !copied.isFile() || copied.Size != r.before.Size) {
		err = fmt.Errorf("the copy of %s in %s has changed, so nothing of this state is put back", r.name(), r.source)
	}
	return err
}

// obstacle returns something that would stay in a folder that is to go, or "".
func (u *undoing) obstacle(r reversal, going map[string]bool) string {
	if !r.now.isFolder() || r.before.isFolder() || r.within == presenceOnly && u.env.Test {
		return ""
	}
	entries, _ := os.ReadDir(r.name()) // Its removal says why it cannot be read.
	for _, entry := range entries {
		name := filepath.Join(r.name(), entry.Name())
		pretended, isPretended := u.pretended[name]
		if !going[name] && entry.Name() != r.draftName && (!isPretended || pretended.exists()) {
			return entry.Name()
		}
	}
	return ""
}

// putPaths clears the way from the inside, and then puts things back from the outside.
func putPaths(ctx context.Context, env *function.Env, due []reversal) error {
	var failures []error
	folders := map[string]bool{}
	attempt := func(r reversal, act func(root *os.Root, base string) error) {
		folder := filepath.Dir(r.name())
		root, err := openFolder(folder)
		if err == nil {
			defer root.Close()
			folders[folder] = true
			err = act(root, filepath.Base(r.name()))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot %s: %w", r, err))
		}
	}
	for _, r := range slices.Backward(due) {
		if ctx.Err() == nil && r.now.exists() && (!r.before.exists() || r.now.isFolder() != r.before.isFolder()) {
			attempt(r, r.remove)
		}
	}
	for _, r := range due {
		if ctx.Err() == nil && r.before.exists() {
			if r.before.Secret {
				failures = append(failures, disk.NoteSecret(env, r.name(), true))
			}
			attempt(r, r.put)
		}
	}
	for folder := range folders {
		if err := datadir.SyncDir(folder); !isMissing(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// openFolder refuses a folder that is reached through a link, by which a user could lead root anywhere.
func openFolder(name string) (*os.Root, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	err = withFile(root, ".", func(folder *os.File) error {
		actual, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(folder.Fd())))
		if err == nil && actual != name {
			err = fmt.Errorf("%s now leads to %s", name, actual)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

func withFile(root *os.Root, name string, use func(*os.File) error) error {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func (r reversal) remove(root *os.Root, base string) error {
	if r.now.isFolder() {
		_ = root.Remove(filepath.Join(base, r.draftName)) // There is one only after a crash.
	}
	return root.Remove(base)
}

func (r reversal) perms() disk.Perms {
	return disk.Perms{UID: new(int(r.before.UID)), GID: new(int(r.before.GID)), Mode: new(disk.Mode(r.before.Mode & 0o7777))}
}

// put makes a path whole under another name first, so that a crash leaves it as it was or as it is to be.
func (r reversal) put(root *os.Root, base string) error {
	if r.within != itself {
		return r.finish(root, base)
	}
	_ = root.Remove(r.draftName) // There is one only after a crash.
	defer func() { _ = root.Remove(r.draftName) }()
	if err := r.draft(root); err != nil {
		return err
	}
	err := root.Rename(r.draftName, base)
	if errors.Is(err, syscall.EBUSY) && r.before.isFile() { // It is a mount point, as /etc/hosts is in a container.
		return withFile(root, r.draftName, func(draft *os.File) error { return disk.Write(r.name(), draft, r.perms()) })
	}
	return err
}

func (r reversal) draft(root *os.Root) (err error) {
	switch r.before.kind() {
	case syscall.S_IFREG:
		return r.draftFile(root)
	case syscall.S_IFDIR:
		err = root.Mkdir(r.draftName, 0o700)
	case syscall.S_IFLNK:
		err = root.Symlink(string(r.before.Target), r.draftName)
	default:
		err = withFile(root, ".", func(folder *os.File) error {
			return unix.Mknodat(int(folder.Fd()), r.draftName, r.before.kind()|0o600, int(r.before.Device))
		})
	}
	if err != nil {
		return err
	}
	return r.finish(root, r.draftName)
}

func (r reversal) draftFile(root *os.Root) error {
	var content io.Reader = bytes.NewReader(r.before.Content)
	if r.source != "" {
		source, err := os.Open(r.source)
		if err != nil {
			return err
		}
		defer source.Close()
		content = source
	}
	draft, err := root.OpenFile(r.draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer draft.Close()
	if _, err := io.Copy(draft, content); err != nil {
		return err
	}
	return errors.Join(r.grant(draft), r.setTime(root, r.draftName), draft.Sync())
}

// finish gives its owner, mode and time to a path, unless that is a file which is written anew.
func (r reversal) finish(root *os.Root, name string) error {
	if !r.before.isFolder() {
		return errors.Join(r.perms().SetIn(root, name), r.setTime(root, name))
	}
	folder, err := root.OpenRoot(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return errors.Join(withFile(folder, ".", r.grant), r.setTime(root, name))
}

func (r reversal) setTime(root *os.Root, name string) error {
	if r.within == permsOnly || !r.before.isFile() && !r.before.isFolder() {
		return nil
	}
	return root.Chtimes(name, timeOf(r.before.Modified), timeOf(r.before.Modified))
}

// grant goes by descriptor, because whoever can write to the folder can swap the name for a program of their own.
func (r reversal) grant(file *os.File) (err error) {
	want := r.perms()
	if err := file.Chown(want.IDs()); err != nil {
		return err
	}
	if err := file.Chmod(want.Mode.FileMode()); err != nil || r.within != itself {
		return err
	}
	for attribute, data := range r.before.Attributes {
		if failure := unix.Fsetxattr(int(file.Fd()), attribute, data, 0); failure != nil && !errors.Is(failure, unix.ENOTSUP) {
			err = errors.Join(err, fmt.Errorf("%s: %w", attribute, failure))
		}
	}
	return err
}
