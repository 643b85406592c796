package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
)

const mostLinks = 40

var (
	errOutside   = errors.New("it is a link that leads out of the repository")
	errBroken    = errors.New("it is a link that leads nowhere in the repository")
	errSubmodule = errors.New("it is a submodule, which is not fetched; give its repository to the master as one more git+ address")
	errLFS       = errors.New("it is kept in Git LFS, which is not fetched; commit the file itself, or serve it over HTTP")
)

// Tree is a folder of one commit. Nothing is checked out: links are followed within the commit, so none can reach the master's disk.
type Tree struct {
	mirror *Mirror
	root   *entry
	hidden []string
	ignore tree.Ignore
}

// Tree returns a folder of a commit, without what is ignored and without the hidden folders, which are paths in the repository.
func (m *Mirror) Tree(commit, folder string, hidden []string, ignore tree.Ignore) (*Tree, error) {
	top, err := m.list(commit)
	if err != nil {
		return nil, err
	}
	t := &Tree{mirror: m, root: top, ignore: ignore}
	root, err := t.walk(top, folder, new(int))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !root.mode.IsDir() {
		return nil, fmt.Errorf("the commit %.12s has no folder %s", commit, folder)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	for _, name := range hidden {
		found, err := t.walk(top, name, new(int))
		if err == nil && !isIn(root, found.path) {
			t.hidden = append(t.hidden, found.path)
		} else if found == root && folder != name {
			return nil, fmt.Errorf("%s is a link to the pillar's folder %s, which nodes must not read", folder, name)
		}
	}
	t.root = root
	return t, nil
}

func isIn(e *entry, folder string) bool {
	return folder == "." || e.path == folder || strings.HasPrefix(e.path, folder+"/")
}

// walk follows a path from a folder. links counts those that it has gone through.
func (t *Tree) walk(at *entry, name string, links *int) (_ *entry, err error) {
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case part == "" || part == ".":
		case part != "..":
			at, err = t.follow(at.children[part], links)
		case at.parent == nil:
			err = errOutside
		default:
			at = at.parent
		}
		if err != nil {
			return nil, err
		}
	}
	return at, nil
}

func (t *Tree) follow(e *entry, links *int) (*entry, error) {
	switch {
	case e == nil || slices.Contains(t.hidden, e.path):
		return nil, fs.ErrNotExist
	case e.mode == submodule:
		return nil, errSubmodule
	case e.mode != fs.ModeSymlink:
		return e, nil
	case path.IsAbs(e.target):
		return nil, errOutside
	}
	if *links++; *links > mostLinks || e.target == "" {
		return nil, errBroken
	}
	target, err := t.walk(e.parent, e.target, links)
	if errors.Is(err, fs.ErrNotExist) {
		err = errBroken
	}
	return target, err
}

func (t *Tree) find(name string) (*entry, error) {
	found, err := t.walk(t.root, name, new(int))
	if errors.Is(err, fs.ErrNotExist) || !fs.ValidPath(name) || t.ignore.Has(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, t.cannotRead(name, err)
	}
	return found, nil
}

func (t *Tree) cannotRead(name string, err error) error {
	return source.Unreadable(strings.ToValidUTF8(fmt.Sprintf("%s of %s cannot be read: %v", name, t.mirror.URL(), err), "?"))
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	found, err := t.find(name)
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), found}, nil
}

// ReadDir implements fs.ReadDirFS. It leaves out a link that leads back to a folder on the way there.
func (t *Tree) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	folder, err := t.find(name)
	if err != nil {
		return nil, err
	} else if !folder.mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	above := []*entry{t.root}
	for part := range strings.SplitSeq(name, "/") {
		next, _ := t.walk(above[len(above)-1], part, new(int)) // the whole way has just been found
		above = append(above, next)
	}
	for _, child := range slices.Sorted(maps.Keys(folder.children)) {
		found, err := t.follow(folder.children[child], new(int))
		if errors.Is(err, fs.ErrNotExist) || slices.Contains(above, found) || t.ignore.Has(child) {
			continue
		} else if err != nil {
			found = folder.children[child] // Stat says why
		}
		entries = append(entries, fs.FileInfoToDirEntry(info{child, found}))
	}
	return entries, nil
}

// Open implements fs.FS for files. A folder is read with ReadDir.
func (t *Tree) Open(name string) (fs.File, error) {
	found, err := t.find(name)
	if err != nil {
		return nil, err
	} else if found.mode.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	content, closer, err := t.mirror.open(found)
	if err != nil {
		return nil, t.cannotRead(name, err)
	}
	return struct {
		io.Reader
		io.Closer
		info
	}{content, closer, info{path.Base(name), found}}, nil
}
