package python

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"

	"orch/internal/salt/function"
)

// Digest changes whenever a Python file in or under one of folders does. It is "" if there is none.
func Digest(files fs.FS, folders ...string) string {
	hasher, knowsHashes := files.(function.Hasher)
	var listing strings.Builder
	for _, folder := range folders {
		_ = fs.WalkDir(files, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".py") {
				return nil // What cannot be read fails when it is used.
			}
			if knowsHashes {
				sum, _ := hasher.Hash(name)
				fmt.Fprintln(&listing, name, sum)
			} else {
				data, _ := fs.ReadFile(files, name)
				fmt.Fprintln(&listing, name, sha256.Sum256(data))
			}
			return nil
		})
	}
	if listing.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(listing.String())))
}

// StandsIn reports whether a module of Salt's, such as salt.utils.path, can be imported.
func StandsIn(module string) bool {
	stem := "runtime/" + strings.ReplaceAll(module, ".", "/")
	for _, name := range []string{stem + ".py", stem + "/__init__.py"} {
		if _, err := fs.Stat(runtime, name); err == nil {
			return true
		}
	}
	return module == "salt.ext.six.moves" || strings.HasPrefix(module, "salt.modules") || strings.HasPrefix(module, "salt.states")
}
