package tree

import (
	"maps"
	"slices"
)

// Changes lists the files that differ between two trees, such as "changed " + prefix + "web/init.sls".
func Changes(prefix string, from, to *Index) []string {
	both := maps.Clone(from.files)
	maps.Copy(both, to.files)
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		switch before, after := from.files[name].GetHash(), to.files[name].GetHash(); {
		case before == after:
		case before == "":
			changes = append(changes, "added "+prefix+name)
		case after == "":
			changes = append(changes, "removed "+prefix+name)
		default:
			changes = append(changes, "changed "+prefix+name)
		}
	}
	return changes
}
