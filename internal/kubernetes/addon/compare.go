package addon

import (
	"cmp"
	"fmt"
)

// Change is an add-on in which a cluster differs from a release.
type Change struct {
	Name string
	// From is nil for an add-on that is new.
	From *Edition
	To   Edition
}

// Compare returns the add-ons of wanted that differ from those installed, in order.
func Compare(installed map[string]Edition, wanted []Addon) []Change {
	var changes []Change
	for _, a := range wanted {
		if from, known := installed[a.Name]; !known {
			changes = append(changes, Change{Name: a.Name, To: a.Edition})
		} else if from != a.Edition {
			changes = append(changes, Change{Name: a.Name, From: &from, To: a.Edition})
		}
	}
	return changes
}

// String returns a line such as "dex: 2.14.0 -> 2.16.0 (manifest 4 -> 5)".
func (c Change) String() string {
	version, remark := c.To.Version, ""
	switch {
	case c.From == nil:
		remark = "new"
	case c.From.sameNumbers(c.To):
		remark = "the manifest changed, but neither number was raised"
	case c.From.ManifestVersion != c.To.ManifestVersion:
		remark = fmt.Sprintf("manifest %d -> %d", c.From.ManifestVersion, c.To.ManifestVersion)
	}
	if c.From != nil && c.From.Version != c.To.Version {
		version = cmp.Or(c.From.Version, "no version") + " -> " + cmp.Or(c.To.Version, "no version")
	}
	if version != "" && remark != "" {
		return fmt.Sprintf("%s: %s (%s)", c.Name, version, remark)
	}
	return c.Name + ": " + version + remark
}
