package source

import (
	"errors"
	"slices"
	"strings"
)

// Unreadable is the error for a file or folder of a tree that is there, or may be,
// and cannot be had. It says which and why. It must never be taken for an absent one.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

// IsUnreadable reports whether err is an [Unreadable].
func IsUnreadable(err error) bool {
	_, is := errors.AsType[Unreadable](err)
	return is
}

// MisnamedTop returns the error for a file that was meant to be top.sls in a tree that has none, and nil for any other.
func MisnamedTop(name string) error {
	meant := []string{"top.sls", "top.yml", "top.yaml", "top.sls.yml", "top.sls.yaml"}
	if name == "top.sls" || !slices.Contains(meant, strings.ToLower(name)) {
		return nil
	}
	return Unreadable("there is no top.sls, and " + name + " is not read; rename it")
}
