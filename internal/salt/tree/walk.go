package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/proto"
)

// MaxFiles is the most entries that a tree may have.
const MaxFiles = 200_000

// The master copies each file, and so does each node that opens it.
const maxFileSize = 16 << 30

// Source is a file or a directory of a tree, and the layer that it comes from.
type Source struct {
	Path  string
	Layer fs.FS
	// Info is that of the link itself, if it leads nowhere.
	Info fs.FileInfo
	// Fault says why it cannot be served, or for a directory why more may be in it than is listed.
	Fault error
}

// IsDir reports whether it is a directory, or a broken link that may stand for one.
func (s Source) IsDir() bool {
	if s.Info.Mode().Type() != fs.ModeSymlink {
		return s.Info.IsDir()
	}
	// "init.sls" is a file's name, and "v1.2-v1.3" need not be.
	ending := strings.TrimPrefix(path.Ext(s.Path), ".")
	return ending == "" || !unicode.IsLetter(rune(ending[0]))
}

// Entry returns its line of a manifest. That of a sound file still lacks the hash.
func (s Source) Entry() *proto.File {
	if s.Fault != nil {
		return Withheld(s.Path, s.IsDir(), s.Fault)
	}
	return &proto.File{Path: s.Path, Mode: uint32(s.Info.Mode().Perm())}
}

// Withheld returns the line of a manifest for what cannot be served.
func Withheld(name string, folder bool, fault error) *proto.File {
	return &proto.File{Path: name, Fault: fault.Error(), Folder: folder, Hash: Sum([]byte("\x00" + fault.Error())), Size: 1, Mode: 0o700}
}

// Walker lists trees. Links are followed.
type Walker struct {
	Ignore Ignore
	// Hidden directories are left out, and a layer that is one is refused.
	Hidden []fs.FileInfo
	// Vet, if set, may refuse a directory. parent is nil for a layer's own.
	Vet func(dir Source, parent fs.FileInfo, empty bool) error
}

// Listing is what layers hold together.
type Listing struct {
	// Sources is sorted by path. Where two layers hold the same file, the first wins.
	Sources []Source
	// Ways holds the directories and links of every layer, as they were before they were entered.
	Ways []Source
	// Checkouts holds the directories that have a .git.
	Checkouts []Source
}

// Walk fails only for a layer as a whole. What cannot be read inside one is listed with a Fault.
func (w Walker) Walk(layers ...fs.FS) (Listing, error) {
	w.Ignore = w.Ignore.orLitter()
	all := walking{Walker: w, found: map[string]Source{}}
	for _, layer := range layers {
		root, err := fs.Stat(layer, ".")
		if err != nil {
			return Listing{}, err
		}
		if among(w.Hidden, root) {
			return Listing{}, fmt.Errorf("%s is also the pillar or data folder, which nodes must not read; give each a folder of its own", locate(layer, "."))
		}
		if err := all.enter(Source{Path: ".", Layer: layer, Info: root}, nil); err != nil {
			return Listing{}, err
		}
		if len(all.found) > MaxFiles {
			return Listing{}, fmt.Errorf("%s has more than %d files", locate(layer, "."), MaxFiles)
		}
	}
	all.Sources = sorted(slices.Collect(maps.Values(all.found)))
	return all.Listing, nil
}

func locate(layer fs.FS, name string) string {
	if dir, onDisk := layer.(Dir); onDisk {
		return dir.Locate(name)
	}
	return name
}

func among(dirs []fs.FileInfo, dir fs.FileInfo) bool {
	return slices.ContainsFunc(dirs, func(other fs.FileInfo) bool { return os.SameFile(dir, other) })
}

func sorted(sources []Source) []Source {
	slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.Path, b.Path) })
	return sources
}

type walking struct {
	Walker
	Listing
	found map[string]Source
}

// enter adds what is in dir. above holds the directories on the way there, which a link may lead back to.
func (w *walking) enter(dir Source, above []fs.FileInfo) error {
	w.Ways = append(w.Ways, dir)
	entries, err := fs.ReadDir(dir.Layer, dir.Path)
	if err != nil {
		return CannotRead(dir.Path, err)
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		if entry.Name() == ".git" {
			w.Checkouts = append(w.Checkouts, dir)
		}
		return w.Ignore.Has(entry.Name())
	})
	if w.Vet != nil {
		var parent fs.FileInfo
		if len(above) > 0 {
			parent = above[len(above)-1]
		}
		if err := w.Vet(dir, parent, len(entries) == 0); err != nil {
			return err
		}
	}
	above = append(slices.Clip(above), dir.Info)
	for _, entry := range entries {
		if len(w.found) > MaxFiles {
			break
		}
		next, err := look(dir, entry)
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted since it was listed
		} else if err != nil {
			return CannotRead(dir.Path, err)
		}
		if entry.Type() == fs.ModeSymlink && next.Fault == nil {
			w.Ways = append(w.Ways, next)
		}
		w.add(next, above)
	}
	return nil
}

// look fails if not even the entry itself can be seen.
func look(dir Source, entry fs.DirEntry) (next Source, err error) {
	next = Source{Path: path.Join(dir.Path, entry.Name()), Layer: dir.Layer}
	if !utf8.ValidString(next.Path) {
		next.Fault = unreadable("the name %q is not UTF-8; rename it", locate(next.Layer, next.Path))
		next.Path = strings.ToValidUTF8(next.Path, "?")
	} else if next.Info, err = fs.Stat(next.Layer, next.Path); err != nil {
		next.Fault = CannotRead(next.Path, err)
	} else if next.Info.Size() > maxFileSize {
		next.Fault = unreadable("%s is larger than the limit of %d GiB; move it out of the tree, and serve it over HTTP", next.Path, maxFileSize>>30)
	}
	if next.Info == nil {
		next.Info, err = entry.Info()
	}
	return next, err
}

func (w *walking) add(next Source, above []fs.FileInfo) {
	earlier, taken := w.found[next.Path]
	switch {
	case taken && (earlier.Fault != nil || !earlier.IsDir() || !next.IsDir()):
	case next.Fault != nil || next.Info.Mode().IsRegular():
		w.found[next.Path] = next
	case next.Info.IsDir() && !among(above, next.Info) && !among(w.Hidden, next.Info):
		next.Fault = w.enter(next, above)
		w.found[next.Path] = next
	}
}
