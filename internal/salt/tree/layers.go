package tree

import (
	"slices"
	"strings"

	"orch/internal/salt/source"
)

// TopFile says which nodes get which files of a tree.
const TopFile = "top.sls"

// Over lays the operator's tree over the shipped one. An entry of the operator's
// at the top, or directly in migrations/ or orch/, replaces the shipped one whole.
// Nothing shipped shows through a folder that cannot be read.
func Over(own, shipped []Source) []Source {
	taken, unknown := map[string]bool{}, map[string]bool{}
	for _, file := range own {
		if file.Fault != nil && file.IsDir() {
			unknown[file.Path], taken[file.Path+".sls"] = true, true
		}
		taken[entryOf(file.Path)] = true
		// x.sls would be found before the operator's x/init.sls.
		if dir, isInit := strings.CutSuffix(file.Path, "/init.sls"); isInit {
			taken[dir+".sls"] = true
		}
	}
	all := slices.Clone(own)
	for _, file := range own {
		// The shipped one must not stand in for it.
		if err := source.MisnamedTop(file.Path); err != nil && !taken[TopFile] {
			file.Path, file.Fault, taken[TopFile] = TopFile, err, true
			all = append(all, file)
		}
	}
	for _, file := range shipped {
		if top, _, _ := strings.Cut(file.Path, "/"); !taken[entryOf(file.Path)] && !unknown[top] {
			all = append(all, file)
		}
	}
	return sorted(all)
}

func entryOf(name string) string {
	parts := strings.SplitN(name, "/", 3)
	if len(parts) > 1 && (parts[0] == "migrations" || parts[0] == "orch") {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}
