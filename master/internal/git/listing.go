package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"orch/internal/salt/tree"
)

const longestLink = 4096

// entry is a file, folder, link or submodule of a commit. Nothing changes it once it is listed.
type entry struct {
	path     string
	mode     fs.FileMode
	object   Object
	size     int64
	target   string // of a link
	parent   *entry
	children map[string]*entry
}

// submodule is the mode of one.
const submodule = fs.ModeDir | fs.ModeIrregular

// list returns the root of a commit.
func (m *Mirror) list(commit string) (*entry, error) {
	m.listing.Lock()
	defer m.listing.Unlock()
	if root, found := m.commits.Get(commit); found {
		return root, nil
	}
	p, err := m.start("ls-tree", "-r", "-t", "-l", "-z", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	defer p.cancel()
	root, err := m.readListing(p)
	if err != nil {
		p.Close()
		return nil, err
	} else if err := p.command.Wait(); err != nil {
		return nil, m.damaged(fmt.Errorf("the commit %s cannot be read: %w", commit, m.explain(err, &p.said)))
	}
	m.commits.Add(commit, root)
	return root, nil
}

func (m *Mirror) readListing(p *process) (*entry, error) {
	root := &entry{path: ".", mode: fs.ModeDir | 0o755, children: map[string]*entry{}}
	folders := map[string]*entry{".": root}
	for range tree.MaxFiles + 1 {
		line, err := p.ReadString(0)
		if errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		e, err := m.parseEntry(strings.TrimSuffix(line, "\x00"))
		if err != nil {
			return nil, err
		}
		// Git's own commands make no such commit.
		e.parent = folders[path.Dir(e.path)]
		if e.parent == nil || e.path == "." || path.Clean("/"+e.path) != "/"+e.path {
			return nil, fmt.Errorf("it holds the path %.200q, which no checkout could", e.path)
		}
		e.parent.children[path.Base(e.path)] = e
		if e.children != nil {
			folders[e.path] = e
		}
	}
	return nil, fmt.Errorf("it has more than %d files", tree.MaxFiles)
}

func (m *Mirror) parseEntry(line string) (*entry, error) {
	head, name, _ := strings.Cut(line, "\t")
	e := &entry{path: name, mode: 0o644}
	var mode, kind string
	// Only a blob has a size.
	if _, err := fmt.Sscan(head, &mode, &kind, &e.object, &e.size); err != nil && kind == "blob" {
		return nil, m.damaged(fmt.Errorf("git has lost %.200q", name))
	}
	switch {
	case kind == "tree":
		e.mode, e.children = fs.ModeDir|0o755, map[string]*entry{}
	case kind != "blob":
		e.mode = submodule
	case mode == "100755":
		e.mode = 0o755
	case mode == "120000" && e.size > longestLink:
		e.mode = fs.ModeSymlink
	case mode == "120000":
		target, err := m.readWhole(e)
		e.mode, e.target = fs.ModeSymlink, string(target)
		return e, err
	}
	return e, nil
}

// info is an entry under the name by which it was reached.
type info struct {
	name  string
	entry *entry
}

func (i info) Name() string               { return i.name }
func (i info) Size() int64                { return i.entry.size }
func (i info) Mode() fs.FileMode          { return i.entry.mode }
func (i info) ModTime() time.Time         { return time.Time{} }
func (i info) IsDir() bool                { return i.entry.mode.IsDir() }
func (i info) Sys() any                   { return i.entry.object }
func (i info) Stat() (fs.FileInfo, error) { return i, nil }
