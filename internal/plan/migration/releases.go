package migration

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Releases are the names of the releases, oldest first.
type Releases []string

// ReadReleases returns the keys of the pillar "releases", of which there may be none.
func ReadReleases(pillar *value.Dict) (Releases, error) {
	listed, isDict := pillar.At("releases").(*value.Dict)
	if !isDict && pillar.At("releases") != nil {
		return nil, errors.New(`the pillar "releases" must be a dict with the oldest release first, such as {v1: {}, v2: {}}`)
	}
	var releases Releases
	for name := range listed.All() {
		if _, isBool := name.(bool); isBool || name == nil {
			return nil, fmt.Errorf(`a key of the pillar "releases" is read as %s, which is no name; put it in quotes`, value.Str(name))
		} else if releases.Index(value.Str(name)) >= 0 {
			return nil, fmt.Errorf(`the pillar "releases" has %s twice, as a number and as text; put it in quotes everywhere`, value.Str(name))
		}
		releases = append(releases, value.Str(name))
	}
	return releases, nil
}

// Wanted returns the pillar "release", which must be one of r.
func (r Releases) Wanted(pillar *value.Dict) (string, error) {
	name := Release(pillar)
	if err := r.CheckSpelling(pillar); err != nil {
		return "", fmt.Errorf(`the pillar "release" %w; put it in quotes`, err)
	}
	switch {
	case name == "":
		return "", errors.New(`the pillar has no "release", which says where nodes should be; a run sees the pillar of a node with no role, so give it to '*' in the pillar's top file`)
	case len(r) == 0:
		return "", fmt.Errorf(`the pillar has no "releases"; list them in order, such as releases: {%s: {}}`, name)
	case r.Index(name) < 0:
		return "", fmt.Errorf(`the release %q is not in the pillar "releases" (%s)%s`, name, r, suggest.Hint(name, r))
	}
	return name, nil
}

// CheckSpelling refuses a key "release", of grains or a pillar, that may not be what was written.
// JSON, a template and an older minion all make the number 1.1 of 1.10.
func (r Releases) CheckSpelling(data *value.Dict) error {
	switch release := data.At("release").(type) {
	case bool:
		return fmt.Errorf("is read as %s, which is no name", value.Str(release))
	case int, float64:
		for _, name := range r {
			if name != value.Str(release) && value.Str(saltyaml.ParseArg(name)) == value.Str(release) {
				return fmt.Errorf("is the number %s, which may stand for the release %s", value.Str(release), name)
			}
		}
	}
	return nil
}

// Release returns the key "release" of grains or a pillar as text, or "".
func Release(data *value.Dict) string {
	if release := data.At("release"); release != nil {
		return value.Str(release)
	}
	return ""
}

// Index returns the place of a release, or -1.
func (r Releases) Index(name string) int { return slices.Index(r, name) }

func (r Releases) String() string { return strings.Join(r, ", ") }

// split reads a name as "<from>-<to>". Releases may have dashes of their own.
func (r Releases) split(name string) (from, to int, ok bool) {
	for from, release := range r {
		if rest, found := strings.CutPrefix(name, release+"-"); found && r.Index(rest) >= 0 {
			return from, r.Index(rest), true
		}
	}
	return 0, 0, false
}
