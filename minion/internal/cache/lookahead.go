package cache

import (
	"cmp"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"orch/proto"
)

const (
	// What a request may name, so that it fits a packet.
	mostCompanions, mostPathBytes = 2048, 256 << 10
	// Files that the job is said to need come so many windows at a time, since it may yet pass over them.
	expectedWindows, expectedBytes = 8, 128 << 10
	// Once the job has needed a few files of a kind, so many times as much is a fair guess. A wrong one costs a few round trips at most.
	guessesPerUse, guessedWindows = 16, 4
)

// lookahead chooses the files that come along with one that is missing, so that each does not take a round trip.
type lookahead struct {
	mu       sync.Mutex
	expected []string // files and folders, in the order that they will be read
	guessed  map[string]bool
	uses     map[kind]usage
}

type usage struct{ files, bytes int64 }

// kind is the files of one folder, or those of one name in folders that lie side by side, such as */map.jinja.
type kind struct{ folder, name string }

func kindsOf(name string) []kind {
	folder := path.Dir(name)
	if folder == "." {
		return []kind{{folder, ""}}
	}
	return []kind{{folder, ""}, {path.Dir(folder), path.Base(name)}}
}

// Expect implements function.Expecter. Nothing is fetched until a file is found missing.
func (f *files) Expect(names ...string) {
	f.ahead.mu.Lock()
	defer f.ahead.mu.Unlock()
	f.ahead.expected = append(f.ahead.expected, names...)
}

func (a *lookahead) opened(file *proto.File) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.guessed[file.Path] {
		delete(a.guessed, file.Path)
		a.use(file)
	}
}

func (a *lookahead) use(file *proto.File) {
	if a.uses == nil {
		a.uses, a.guessed = map[kind]usage{}, map[string]bool{}
	}
	for _, k := range kindsOf(file.Path) {
		a.uses[k] = usage{a.uses[k].files + 1, a.uses[k].bytes + file.Size}
	}
}

// companions returns the small files that the disk lacks and the job is likely to read after missing.
func (f *files) companions(missing *proto.File) []*proto.File {
	a, window := &f.ahead, f.cache.master.Window()
	a.mu.Lock()
	defer a.mu.Unlock()
	if chosen := f.lacking(f.expectedAfter(missing.Path), max(expectedWindows*window, expectedBytes)); len(chosen) > 0 {
		return chosen
	}
	a.use(missing)
	likeliest := slices.MaxFunc(kindsOf(missing.Path), func(x, y kind) int { return cmp.Compare(a.uses[x].files, a.uses[y].files) })
	used := a.uses[likeliest]
	count := guessesPerUse * int(used.files-2)
	chosen := f.lacking(f.neighbours(missing.Path, likeliest, count), min(guessesPerUse*used.bytes, guessedWindows*window))
	for _, file := range chosen {
		a.guessed[file.Path] = true
	}
	return chosen
}

// lacking returns the first of names that are small and not on disk, up to a size in all.
func (f *files) lacking(names iter.Seq[string], room int64) (chosen []*proto.File) {
	looked, pathBytes := 0, 0
	for name := range names {
		if looked++; looked > mostCompanions {
			break
		}
		file, err := f.Find(name)
		if err != nil || file.Hash == "" || file.Size == 0 || file.Size > smallFile {
			continue
		} else if info, err := os.Stat(f.cache.path(file.Hash)); err == nil && info.Size() == file.Size {
			continue
		}
		if room, pathBytes = room-file.Size, pathBytes+len(name); room < 0 || pathBytes > mostPathBytes {
			break
		}
		chosen = append(chosen, file)
	}
	return chosen
}

// expectedAfter yields the files that are expected after name, or none if that was not.
func (f *files) expectedAfter(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		at := slices.IndexFunc(f.ahead.expected, func(expected string) bool {
			rest, within := strings.CutPrefix(name, expected)
			return within && (rest == "" || rest[0] == '/')
		})
		if at < 0 {
			return
		}
		reached, more := false, true
		for _, root := range f.ahead.expected[at:] {
			// What cannot be listed is reported when it is read.
			_ = fs.WalkDir(f.FS, root, func(found string, _ fs.DirEntry, _ error) error {
				if !reached {
					reached = found == name
				} else if more = yield(found); !more {
					return fs.SkipAll
				}
				return nil
			})
			if !more {
				return
			}
		}
	}
}

// neighbours yields count files of a kind, beginning with those that follow name.
func (f *files) neighbours(name string, of kind, count int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if count <= 0 {
			return
		}
		entries, _ := fs.ReadDir(f.FS, of.folder) // as in expectedAfter
		nameOf := func(entry fs.DirEntry) string { return path.Join(of.folder, entry.Name(), of.name) }
		at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return nameOf(entry) == name })
		for i := 1; i <= count && i < len(entries); i++ {
			if !yield(nameOf(entries[(at+i)%len(entries)])) {
				return
			}
		}
	}
}
