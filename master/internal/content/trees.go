package content

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
	"orch/master/internal/git"
)

const seenFile = "trees.json"

// Trees is the operator's folders and repositories of states and pillar. It remembers the folders, so that one which has gone is not taken for an empty one.
type Trees struct {
	// Each is a folder or a git+ address, after ENVIRONMENT= if it is in only one.
	States, Pillar []string
	// GitTimeout is how long a job waits for a remote, and GitInterval how often one is fetched unasked. Zero is the default.
	GitTimeout, GitInterval time.Duration
	// Optional are those of the folders that nobody asked for. They may be absent until they have been seen.
	Optional []string
	// Private is the data folder, which no tree may expose, even if it lies inside one.
	Private string
	Ignore  tree.Ignore
	Log     zerolog.Logger

	parsing sync.Once
	parsed  *places

	settled atomic.Uint64 // the digest of the latest scan that was found to be at rest

	mu sync.Mutex
	// seen holds the folders, and the mount points in them. Each has the identity that it had if it held anything, and else "".
	seen map[string]string
}

// root is a folder as it was configured, and where that led when it was looked up. Or else it is one of a commit.
type root struct {
	name      string
	dir       tree.Dir
	committed *git.Tree
	barred    error
}

// resolve follows each folder's links once, so that all of its files come from one place.
func (t *Trees) resolve(wanted stack) (roots []root, _ error) {
	if wanted.err != nil {
		return nil, wanted.err
	}
	for _, layer := range wanted.layers {
		if layer.committed != nil {
			roots = append(roots, root{committed: layer.committed, barred: layer.barred})
			continue
		}
		name := layer.folder
		_, err := tree.Dir{Path: name, Optional: t.mayBeAbsent(name)}.Stat(".")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		resolved, err := filepath.EvalSymlinks(name)
		if err != nil {
			return nil, tree.CannotRead(name, err)
		}
		roots = append(roots, root{name: name, dir: tree.Dir{Path: resolved}, barred: layer.barred})
	}
	return roots, nil
}

// StateLayers returns base's states as they are on disk or were last fetched, for a look at a few of their files.
func (t *Trees) StateLayers() ([]fs.FS, error) { return t.layers(t.lastFetched().states) }

// Check says which folders are away, and takes note of the others.
func (t *Trees) Check() error {
	_, states := t.layers(foldersOf(t.places().states))
	_, pillar := t.layers(foldersOf(t.places().pillar))
	return errors.Join(states, pillar)
}

func (t *Trees) layers(wanted stack) (layers []fs.FS, _ error) {
	roots, err := t.resolve(wanted)
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		if root.committed != nil {
			layers = append(layers, root.committed)
			continue
		}
		if err := t.vetRoot(root); err != nil {
			return nil, err
		}
		layers = append(layers, root.dir.Without(t.Ignore))
	}
	return layers, nil
}

func (t *Trees) vetRoot(r root) error {
	dir, err := os.Open(r.dir.Path)
	if err != nil {
		return tree.CannotRead(r.name, err)
	}
	defer dir.Close()
	info, err := dir.Stat()
	if err != nil {
		return tree.CannotRead(r.name, err)
	}
	for {
		names, err := dir.Readdirnames(1)
		if err != nil || !t.Ignore.Has(names[0]) {
			return t.vet(r.name, info, nil, err != nil)
		}
	}
}

// vet refuses an empty folder that is in the place of one that held files, as a mount point is once its file system has gone.
func (t *Trees) vet(name string, dir, parent fs.FileInfo, empty bool) error {
	own, _ := stamp.Of(dir)
	isMount := parent == nil
	if !isMount {
		above, _ := stamp.Of(parent)
		isMount = above.Device() != own.Device()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	name = filepath.Clean(name)
	before, known := t.recall()[name]
	if !known && !isMount {
		return nil
	}
	now := own.Identity()
	if empty && before != "" && before != now {
		return source.Unreadable(fmt.Sprintf("%s is empty, and is not the folder that held files there; "+
			"mount that again, or if it is meant to be empty: touch %s", name, filepath.Join(name, ".keep")))
	} else if empty {
		now = ""
	}
	if !known || now != before {
		t.seen[name] = now
		t.remember()
	}
	return nil
}

func (t *Trees) mayBeAbsent(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, seen := t.recall()[filepath.Clean(name)]
	return !seen && slices.Contains(t.Optional, name)
}

// recall returns t.seen. If its file is damaged, any folder may have been seen.
func (t *Trees) recall() map[string]string {
	if t.seen != nil {
		return t.seen
	}
	data, err := os.ReadFile(filepath.Join(t.Private, seenFile))
	if err == nil && json.Unmarshal(data, &t.seen) == nil && t.seen != nil {
		return t.seen
	}
	t.seen = map[string]string{}
	if !errors.Is(err, fs.ErrNotExist) {
		for _, name := range t.Optional {
			t.seen[filepath.Clean(name)] = ""
		}
	}
	return t.seen
}

func (t *Trees) remember() {
	data, err := json.Marshal(t.seen)
	if err == nil {
		err = datadir.WriteFile(filepath.Join(t.Private, seenFile), data)
	}
	if err != nil {
		t.Log.Warn().Err(err).Msg("the master will not know after a restart which folders of the tree it has seen")
	}
}
