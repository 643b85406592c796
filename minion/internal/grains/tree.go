package grains

import (
	"path/filepath"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// fromTree is what the Python in a tree's _grains last gave.
type fromTree struct {
	// digest is of the files that gave it.
	digest string
	grains *value.Dict
}

func (s *Store) treeFile() string { return filepath.Join(filepath.Dir(s.jobFile), "tree-grains.yaml") }

// readTreeFile passes over a file that cannot be read, since the next job makes it again.
func (s *Store) readTreeFile() fromTree {
	stored, _ := read(s.treeFile())
	content, _ := stored.parse()
	digest, _ := content.At("digest").(string)
	grains, _ := content.At("grains").(*value.Dict)
	return fromTree{digest, grains}
}

// TreeDigest is what [Store.KeepTree] was last given.
func (s *Store) TreeDigest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tree.digest
}

// UseTree lays grains over the detected ones, and under the static ones and those that jobs set.
func (s *Store) UseTree(grains *value.Dict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tree.grains = grains
}

// KeepTree is UseTree for good, so that targets match from the minion's start. It reports whether the grains are others.
func (s *Store) KeepTree(digest string, grains *value.Dict) (changed bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed = !value.Equal(grains.Clone(), s.tree.grains.Clone())
	if !changed && digest == s.tree.digest {
		return false, nil
	}
	s.tree = fromTree{digest, grains}
	text, err := saltyaml.Dump(value.NewDict("digest", digest, "grains", grains.Clone()), saltyaml.DumpOptions{})
	if err != nil {
		return changed, err
	}
	return changed, writeText(s.treeFile(), text, 0o600)
}

// WithoutTree returns the grains as they were last found, less those of the tree, in a dict that is the caller's.
func (s *Store) WithoutTree() (*value.Dict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	grains, err := s.combine(look{detected: s.last.detected, files: s.last.files})
	return value.DeepCopy(grains), err
}
