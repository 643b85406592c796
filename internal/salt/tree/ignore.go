package tree

import (
	"slices"
	"strings"

	"orch/internal/salt/glob"
)

// IgnoreFlag names the setting that replaces [Litter], and IgnoreUsage describes it.
const (
	IgnoreFlag  = "tree-ignore"
	IgnoreUsage = "`patterns` of the file and folder names that are no part of the states or the pillar"
)

// Ignore holds the patterns of names that are no part of a tree. Nil stands for [Litter].
type Ignore []string

// Litter is what version control, editors and file systems leave in a tree.
func Litter() Ignore {
	return Ignore{
		".git", ".hg", ".svn", ".bzr", ".jj", "_darcs", "CVS", "lost+found",
		"*.swp", "*.swo", ".*.sw?", "*.kate-swp", "*~", "#*#", ".#*", ".~lock.*#", "*___jb_???___",
	}
}

func (i Ignore) orLitter() Ignore {
	if i == nil {
		return Litter()
	}
	return i
}

// Has reports whether any part of a path is left out. .git always is.
func (i Ignore) Has(path string) bool {
	patterns := i.orLitter()
	for name := range strings.SplitSeq(path, "/") {
		if name == ".git" || name != "." && slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) }) {
			return true
		}
	}
	return false
}

// matches looks at the ends first, since it runs for each file of each job.
func matches(pattern, name string) bool {
	if pattern == "" || name == "" {
		return false
	}
	agree := func(want, got byte) bool {
		return want == got || want == '*' || want == '?' || want == '[' || want == ']'
	}
	return agree(pattern[0], name[0]) && agree(pattern[len(pattern)-1], name[len(name)-1]) && glob.Match(pattern, name)
}
