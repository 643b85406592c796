// Package states is the shipped SLS tree.
package states

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
)

//go:embed *
var files embed.FS

// FS returns the tree.
func FS() fs.FS { return shipped{files} }

// shipped leaves this package's Go files out of the listing.
type shipped struct{ embed.FS }

func (s shipped) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := s.FS.ReadDir(name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".go") }), err
}
