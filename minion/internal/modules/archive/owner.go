package archive

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"orch/minion/internal/disk"
)

// enforceOwner reports whether anything lacks the state's owner, and with set gives it.
func (j *job) enforceOwner(set bool) (lacks bool, err error) {
	if j.owner == (disk.Perms{}) {
		return false, nil
	}
	root, err := os.OpenRoot(string(j.Name))
	if err != nil {
		return false, err
	}
	defer root.Close()
	names, err := j.owned(root)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		info, err := root.Lstat(name)
		switch {
		case err != nil:
			return lacks, err
		case j.owner.Lacking(info) == (disk.Perms{}):
			continue
		case !set:
			return true, nil
		}
		lacks = true
		if err := j.owner.SetIn(root, name); err != nil {
			return lacks, err
		}
	}
	return lacks, nil
}

// owned returns the paths that are to have the state's owner: the members and their folders, or all under enforce_ownership_on.
func (j *job) owned(root *os.Root) (names []string, err error) {
	if j.OwnershipOn == "" {
		own := map[string]bool{}
		for _, m := range j.members {
			for name := m.name; name != "." && !own[name]; name = path.Dir(name) {
				own[name] = true
			}
		}
		return slices.Sorted(maps.Keys(own)), nil
	}
	top, err := filepath.Rel(string(j.Name), string(j.OwnershipOn))
	if err != nil || !filepath.IsLocal(top) {
		return nil, fmt.Errorf("enforce_ownership_on must be within %s", j.Name)
	}
	if info, err := root.Lstat(top); err != nil || !info.IsDir() {
		return []string{top}, err
	}
	err = fs.WalkDir(root.FS(), top, func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	})
	return names, err
}
