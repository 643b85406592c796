package beacon

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"orch/internal/salt/glob"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// changeNames are Salt's names for the bits of an inotify mask, from the lowest on.
func changeNames() []string {
	return []string{"access", "modify", "attrib", "close_write", "close_nowrite", "open", "moved_from", "moved_to", "create", "delete", "delete_self", "move_self"}
}

// watched is a path of the beacon's settings.
type watched struct {
	Changes []string `arg:"mask" default:"[\"create\", \"delete\", \"modify\"]"`
	Recurse bool     `arg:"recurse"`
	// AutoAdd is how recurse always behaves.
	AutoAdd bool     `arg:"auto_add"`
	Exclude []string `arg:"exclude"`

	path string
	mask uint32
	root int // the watch that its folder had at the last look; 0 for none
	last folder
}

// folder is one use of a watch: for all that is in a folder, or for one file there.
// A file is watched through its folder, since an editor replaces it with another.
type folder struct {
	*watched
	dir, only string
}

type change struct{ tag, path, name string }

// watcher uses inotify itself, since Salt's masks name changes that portable libraries leave out.
type watcher struct {
	paths []*watched

	mu      sync.Mutex
	fd      int
	failure error // set if there is no fd
	folders map[int][]folder
	pending []change
	muted   bool
}

func newWatcher(written *value.Dict) (*watcher, error) {
	settings, err := bind[struct {
		Files *value.Dict `arg:"files,required"`
		// Coalesce is how every look behaves.
		Coalesce bool `arg:"coalesce"`
	}](written)
	if err != nil {
		return nil, err
	}
	w := &watcher{folders: map[int][]folder{}}
	for path, written := range settings.Files.All() {
		p, err := bind[watched](written)
		if p.path = filepath.Clean(value.Str(path)); err != nil {
			return nil, fmt.Errorf("%s: %w", p.path, err)
		} else if !filepath.IsAbs(p.path) {
			return nil, fmt.Errorf("want a path from the root, not %q", p.path)
		}
		for _, name := range p.Changes {
			bit := slices.Index(changeNames(), name)
			if bit < 0 {
				return nil, fmt.Errorf("%s: a mask has no %q%s", p.path, name, suggest.Hint(name, changeNames()))
			}
			p.mask |= 1 << bit
		}
		// A file that another is renamed over has been written, and one that is renamed away is gone.
		if p.mask&(unix.IN_CREATE|unix.IN_MODIFY|unix.IN_CLOSE_WRITE) != 0 {
			p.mask |= unix.IN_MOVED_TO
		}
		if p.mask&(unix.IN_DELETE|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF) != 0 {
			p.mask |= unix.IN_DELETE | unix.IN_MOVED_FROM
		}
		w.paths = append(w.paths, &p)
	}
	return w, nil
}

// open watches from now until close.
func (w *watcher) open() {
	if w.fd, w.failure = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); w.failure != nil {
		w.failure = fmt.Errorf("inotify: %w; raise fs.inotify.max_user_instances", w.failure)
		return
	}
	_ = w.refresh() // the first look reports it
	w.pending = nil // what is there at first is no change
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		w.failure = errors.Join(fs.ErrClosed, unix.Close(w.fd))
	}
}

// refresh watches the paths as they are now. One whose folder is not there yet is left for later.
func (w *watcher) refresh() (faults error) {
	for _, p := range w.paths {
		target, err := filepath.EvalSymlinks(p.path)
		if err != nil {
			target = p.path
		}
		use := folder{p, filepath.Dir(target), filepath.Base(target)}
		if info, err := os.Stat(target); err == nil && info.IsDir() {
			use = folder{p, p.path, ""}
		}
		before := p.root
		if p.root, err = w.add(use); err == nil && p.root != before && use.only == "" && p.Recurse {
			err = w.addTree(p, p.path)
		}
		// No watch sees that a link or a folder has been replaced.
		if sameKind := (use.only == "") == (p.last.only == ""); sameKind && (use != p.last || before != 0 && p.root != before) {
			w.queue(p, change{p.path, p.path, "IN_MOVED_TO"}, unix.IN_MOVED_TO)
		}
		p.last, faults = use, errors.Join(faults, err)
	}
	return faults
}

// queue notes a change that inotify did not report, if p asks for its kind.
func (w *watcher) queue(p *watched, found change, kind uint32) {
	if p.mask&kind != 0 && !w.muted && !p.excludes(found.path) {
		w.pending = append(w.pending, found)
	}
}

func (w *watcher) add(use folder) (int, error) {
	mask := use.mask | unix.IN_MASK_ADD
	if use.Recurse {
		mask |= unix.IN_CREATE | unix.IN_MOVED_TO
	}
	id, err := unix.InotifyAddWatch(w.fd, use.dir, mask)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case errors.Is(err, unix.ENOSPC):
		return 0, fmt.Errorf("%s cannot be watched; raise fs.inotify.max_user_watches", use.dir)
	case err != nil:
		return 0, fmt.Errorf("%s cannot be watched: %w", use.dir, err)
	}
	// A folder that has moved keeps its watch.
	w.folders[id] = append(slices.DeleteFunc(w.folders[id], func(other folder) bool { return other.watched == use.watched }), use)
	return id, nil
}

func (w *watcher) addTree(p *watched, root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if dir := filepath.Join(root, name); err != nil {
			return nil // it has gone again
		} else if !entry.IsDir() {
			// It was written before its folder was watched.
			w.queue(p, change{filepath.Dir(dir), dir, "IN_MOVED_TO"}, unix.IN_MOVED_TO)
		} else if p.excludes(dir) {
			return fs.SkipDir
		} else if _, err := w.add(folder{p, dir, ""}); err != nil {
			return err
		}
		return nil
	})
}

func (p *watched) excludes(path string) bool {
	return slices.ContainsFunc(p.Exclude, func(pattern string) bool { return strings.HasPrefix(path, pattern) || glob.Match(pattern, path) })
}

// drain takes what the kernel has queued.
func (w *watcher) drain() (faults error) {
	var buffer [4096]byte
	for {
		size, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			return faults // there is no more
		}
		for rest := buffer[:size]; len(rest) >= unix.SizeofInotifyEvent; {
			id, mask, length := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), binary.NativeEndian.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:][:length], "\x00")
			faults, rest = errors.Join(faults, w.note(int(id), mask, string(name))), rest[unix.SizeofInotifyEvent+length:]
		}
	}
}

func (w *watcher) note(id int, mask uint32, name string) (faults error) {
	switch {
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, id)
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, p := range w.paths {
			p.root, w.pending = 0, append(w.pending, change{p.path, p.path, "IN_Q_OVERFLOW"})
		}
	}
	for _, use := range slices.Clone(w.folders[id]) {
		found := change{tag: use.dir, path: filepath.Join(use.dir, name)}
		if use.only != "" {
			found = change{tag: use.path, path: use.path}
		}
		if use.only != "" && use.only != name || use.excludes(found.path) {
			continue
		}
		if use.Recurse && use.only == "" && mask&unix.IN_ISDIR != 0 && mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 {
			faults = errors.Join(faults, w.addTree(use.watched, found.path))
		}
		for bit, kind := range changeNames() {
			if found.name = "IN_" + strings.ToUpper(kind); mask&unix.IN_ISDIR != 0 {
				found.name += "|IN_ISDIR"
			}
			if mask&use.mask&(1<<bit) != 0 && !w.muted {
				w.pending = append(w.pending, found)
			}
		}
	}
	return faults
}

// mute says whether changes from now on are passed over.
func (w *watcher) mute(muted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		_ = errors.Join(w.drain(), w.refresh()) // a fault that lasts shows at the next look
	}
	w.muted = muted
}

// look returns each change since the last look once, however often it happened.
func (w *watcher) look(context.Context) (events []event, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		return nil, w.failure
	}
	err = errors.Join(w.drain(), w.refresh())
	seen := map[change]bool{}
	for _, found := range w.pending {
		if !seen[found] {
			seen[found], events = true, append(events, event{found.tag, value.NewDict("path", found.path, "change", found.name)})
		}
	}
	w.pending = nil
	return events, err
}
