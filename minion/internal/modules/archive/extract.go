package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"orch/minion/internal/disk"
)

// extract writes every member. All of it goes through root, which no name or link can lead out of.
func (j *job) extract(ctx context.Context, root *os.Root) error {
	var dirs []member
	var paths []string
	err := j.each(ctx, func(m member, content io.Reader) error {
		m.perms = j.permsFor(m)
		paths = append(paths, path.Join(root.Name(), m.name))
		if m.kind.IsDir() {
			dirs = append(dirs, m)
			if err := root.MkdirAll(path.Dir(m.name), 0o777); err != nil || m.perms.Mode == nil {
				return errors.Join(err, root.MkdirAll(m.name, 0o777))
			}
			return root.MkdirAll(m.name, 0o700)
		}
		if err := put(root, m, content); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Last, and from the inside, because a directory may be read-only.
	for _, m := range slices.Backward(dirs) {
		if err := finish(root, m.name, m); err != nil {
			return err
		}
	}
	if err := disk.Label(paths...); err != nil {
		return err
	}
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd())) // One sync costs far less than one for each file.
}

// permsFor gives the state's owner, or else for root the archive's, by name where the node knows the name.
func (j *job) permsFor(m member) disk.Perms {
	perms := disk.Perms{}
	if j.OwnershipOn == "" {
		perms = j.owner
	}
	if j.ExtractPerms || j.Format == "tar" {
		perms.Mode = m.perms.Mode
	}
	if os.Geteuid() != 0 || j.Options.ownOwner {
		return perms
	}
	named, known := j.owners[m.owner]
	if !known {
		user, _ := disk.Owner{User: m.owner.User}.Perms(j.env, nil)
		group, _ := disk.Owner{Group: m.owner.Group}.Perms(j.env, nil)
		named = user.Or(group)
		j.owners[m.owner] = named
	}
	return perms.Or(named).Or(m.perms.WithMode(nil))
}

// put makes a file or a link under another name first, so that a running program can be replaced.
func put(root *os.Root, m member, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(m.name), 0o777); err != nil {
		return err
	}
	draft := disk.Sibling(m.name)
	defer func() { _ = root.Remove(draft) }() // It is usually renamed by then.
	var err error
	switch {
	case m.kind == fs.ModeSymlink:
		err = root.Symlink(m.target, draft)
	case m.target != "":
		err = root.Link(m.target, draft)
	default:
		err = writeFile(root, draft, m, content)
	}
	if isHardLink := m.kind.IsRegular() && m.target != ""; err == nil && !isHardLink {
		err = finish(root, draft, m)
	}
	if err != nil {
		return err
	}
	return root.Rename(draft, m.name)
}

func writeFile(root *os.Root, name string, m member, content io.Reader) error {
	firstMode := fs.FileMode(0o600)
	if m.perms.Mode == nil {
		firstMode = 0o666
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, firstMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func finish(root *os.Root, name string, m member) error {
	if m.kind != fs.ModeSymlink {
		if err := root.Chtimes(name, m.modified, m.modified); err != nil {
			return err
		}
	}
	return m.perms.SetIn(root, name)
}
