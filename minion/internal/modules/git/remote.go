package git

import (
	"context"
	"fmt"
	"strings"
)

// revision is what rev means at the remote. Without a ref, commit is as the operator wrote it, and may be short.
type revision struct{ ref, commit string }

func (r revision) branch() string {
	if name, isBranch := strings.CutPrefix(r.ref, "refs/heads/"); isBranch {
		return name
	}
	return ""
}

func (a latestArgs) resolve(ctx context.Context) (revision, error) {
	isHex := len(a.Rev) >= 4 && strings.Trim(strings.ToLower(a.Rev), "0123456789abcdef") == ""
	if isHex && len(a.Rev) >= 40 {
		return revision{commit: strings.ToLower(a.Rev)}, nil
	}
	listing, err := a.git(ctx, "ls-remote", "--symref", "--", a.public, a.Rev, a.Rev+"^{}")
	if err != nil {
		return revision{}, err
	}
	found := map[string]revision{}
	head := "HEAD"
	for line := range strings.Lines(listing) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name = strings.TrimSuffix(name, "^{}") // The commit behind a tag follows the tag.
		if target, isSymbolic := strings.CutPrefix(commit, "ref: "); !isSymbolic {
			found[name] = revision{name, commit}
		} else if name == "HEAD" {
			head = target
		}
	}
	if r, exists := found["HEAD"]; exists {
		found["HEAD"] = revision{head, r.commit}
	}
	for _, name := range []string{a.Rev, "refs/heads/" + a.Rev, "refs/tags/" + a.Rev} {
		if r, exists := found[name]; exists {
			return r, nil
		}
	}
	if !isHex {
		return revision{}, fmt.Errorf("%s has no branch or tag %q", a.public, a.Rev)
	}
	return revision{commit: strings.ToLower(a.Rev)}, nil
}
