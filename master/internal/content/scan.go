package content

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
)

// scan is one look at both trees. If nothing in it changed after it began, it shows them as they were at that moment.
type scan struct {
	began          time.Time
	chosen         selection
	states, pillar part
	// ways holds the folders and links that it went through.
	ways      []way
	checkouts []string
}

// part is one tree, or why it cannot be had.
type part struct {
	sources []tree.Source
	err     error
}

// way is a folder or a link, with what it led to.
type way struct {
	name string
	info fs.FileInfo
	stat func(string) (fs.FileInfo, error)
}

func (t *Trees) scan(chosen selection) *scan {
	s := &scan{began: time.Now(), chosen: chosen}
	private := []string{t.Private}
	for _, pillar := range foldersOf(t.places().pillar).layers {
		private = append(private, pillar.folder)
	}
	// Every minion can read the states, so pillar and keys must never be among them.
	s.states = s.walk(t, chosen.states, private)
	s.pillar = s.walk(t, chosen.pillar, []string{t.Private})
	return s
}

func (s *scan) walk(t *Trees, wanted stack, hidden []string) part {
	roots, err := t.resolve(wanted)
	if err != nil {
		return part{err: err}
	}
	var layers []fs.FS
	configured, barred := map[fs.FS]string{}, map[fs.FS]error{}
	for _, root := range roots {
		if root.committed != nil {
			layers, barred[root.committed] = append(layers, root.committed), root.barred
			continue
		}
		barred[root.dir] = root.barred
		layers, configured[root.dir] = append(layers, root.dir), root.name
		if link, err := os.Lstat(filepath.Clean(root.name)); err == nil {
			s.ways = append(s.ways, way{filepath.Clean(root.name), link, os.Lstat})
		}
		s.checkouts = append(s.checkouts, above(root.dir.Path)...)
	}
	place := func(source tree.Source) string { return filepath.Join(configured[source.Layer], source.Path) }
	vet := func(dir tree.Source, parent fs.FileInfo, empty bool) error {
		if !onDisk(dir) {
			return nil
		}
		return t.vet(place(dir), dir.Info, parent, empty)
	}
	listing, err := tree.Walker{Ignore: t.Ignore, Hidden: existing(hidden), Vet: vet}.Walk(layers...)
	for i, source := range listing.Sources {
		if source.Fault == nil && !source.IsDir() {
			listing.Sources[i].Fault = barred[source.Layer]
		}
	}
	for _, source := range listing.Ways {
		if onDisk(source) {
			s.ways = append(s.ways, way{place(source), source.Info, os.Stat})
		}
	}
	for _, source := range listing.Checkouts {
		s.checkouts = append(s.checkouts, place(source))
	}
	return part{listing.Sources, err}
}

func onDisk(source tree.Source) bool {
	_, is := source.Layer.(tree.Dir)
	return is
}

// above returns the folders that dir is in.
func above(dir string) (folders []string) {
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	return folders
}

func existing(dirs []string) []fs.FileInfo {
	var found []fs.FileInfo
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil {
			found = append(found, info)
		}
	}
	return found
}

func (s *scan) err() error { return errors.Join(s.states.err, s.pillar.err) }

// all yields each file and folder, some of them twice.
func (s *scan) all(yield func(string, fs.FileInfo) bool) {
	for _, sources := range [][]tree.Source{s.states.sources, s.pillar.sources} {
		for _, source := range sources {
			if !yield(source.Path, source.Info) {
				return
			}
		}
	}
	for _, way := range s.ways {
		if !yield(way.name, way.info) {
			return
		}
	}
}

// digest is the same for two scans between which nothing has changed.
func (s *scan) digest(seed maphash.Seed) uint64 {
	var sum maphash.Hash
	sum.SetSeed(seed)
	fmt.Fprint(&sum, s.chosen.environment, s.chosen.commits)
	for name, info := range s.all {
		version, _ := stamp.Of(info)
		_, _ = sum.WriteString(name) // it never fails
		maphash.WriteComparable(&sum, version)
	}
	if err := s.err(); err != nil {
		_, _ = sum.WriteString(err.Error())
	}
	return sum.Sum64()
}

// moved returns a folder or link that is no longer as the scan found it, or "".
func (s *scan) moved() string {
	for _, way := range s.ways {
		now, err := way.stat(way.name)
		if err != nil || !sameVersion(now, way.info) {
			return way.name
		}
	}
	return ""
}

func sameVersion(a, b fs.FileInfo) bool {
	first, _ := stamp.Of(a)
	second, _ := stamp.Of(b)
	return first == second
}

// gitLock returns the lock of a git that began before a time and is not done, or "".
func (s *scan) gitLock(before time.Time) string {
	for _, dir := range s.checkouts {
		git := filepath.Join(dir, ".git")
		// In a submodule or a second work tree, it is a file that names the folder.
		if text, err := os.ReadFile(git); err == nil {
			if git = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")); !filepath.IsAbs(git) {
				git = filepath.Join(dir, git)
			}
		}
		lock := filepath.Join(git, "index.lock")
		if info, err := os.Stat(lock); err == nil && !info.ModTime().After(before) {
			return lock
		}
	}
	return ""
}
