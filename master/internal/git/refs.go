package git

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"orch/internal/salt/source/suggest"
)

const branches, tags = "refs/heads/", "refs/tags/"

// Refs is a repository's branches and tags at one moment. Names are looked up here, so git is only ever given hashes.
type Refs struct {
	hashes map[string]string // of commits, by the ref's whole name
	head   string            // the default branch, or ""
}

func (m *Mirror) listRefs(repository string, patience time.Duration) (*Refs, error) {
	listed, err := m.run(patience, "ls-remote", "--symref", "--", repository)
	refs := &Refs{hashes: map[string]string{}}
	for line := range strings.Lines(listed) {
		left, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, isSymbolic := strings.CutPrefix(left, "ref: ")
		switch {
		case isSymbolic && name == "HEAD":
			refs.head = target
		case !isSymbolic && (strings.HasPrefix(name, branches) || strings.HasPrefix(name, tags)):
			// The commit of an annotated tag follows the tag itself.
			refs.hashes[strings.TrimSuffix(name, "^{}")] = left
		}
	}
	return refs, err
}

func (r *Refs) equal(other *Refs) bool {
	return r != nil && r.head == other.head && maps.Equal(r.hashes, other.hashes)
}

// Branch returns a branch's commit, or "".
func (r *Refs) Branch(name string) string { return r.hashes[branches+name] }

// Branches returns their names, in no order.
func (r *Refs) Branches() (names []string) {
	for name := range r.hashes {
		if branch, isBranch := strings.CutPrefix(name, branches); isBranch {
			names = append(names, branch)
		}
	}
	return names
}

// Resolve returns the short name and the commit of an address's Ref.
func (r *Refs) Resolve(ref string) (name, commit string, _ error) {
	branch, tag := r.hashes[branches+ref], r.hashes[tags+ref]
	switch {
	case (ref == "" || ref == "HEAD") && r.hashes[r.head] != "":
		return strings.TrimPrefix(r.head, branches), r.hashes[r.head], nil
	case ref == "" || ref == "HEAD":
		return "", "", errors.New("it has no default branch; push one, or name a branch after #")
	case len(ref) == 40 && regexp.MustCompile(`^[0-9a-f]+$`).MatchString(ref):
		return ref, ref, nil
	case r.hashes[ref] != "":
		return strings.TrimPrefix(strings.TrimPrefix(ref, branches), tags), r.hashes[ref], nil
	case branch != "" && tag != "":
		// To prefer either would let whoever may push one kind replace the other.
		return "", "", fmt.Errorf("%s is both a branch and a tag there; delete one, or write #%s%[1]s or #%[3]s%[1]s", ref, branches, tags)
	case branch+tag != "":
		return ref, branch + tag, nil
	}
	return "", "", fmt.Errorf("it has no branch or tag %q%s", ref, suggest.Hint(ref, r.Branches()))
}
