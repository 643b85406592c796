package lint

import (
	"path"
	"slices"
	"strings"

	"orch/internal/salt/sls"
)

// isPillarSample reports whether a file of the state tree is pillar data, as a formula keeps for its own tests:
// it lies under a folder called pillar, the top file does not name it, and none of its lines is a state.
func (l *linter) isPillarSample(file string, top []sls.TopEntry) bool {
	isPillar := func(folder string) bool { return strings.HasSuffix(strings.TrimSuffix(folder, "s"), "pillar") }
	if !slices.ContainsFunc(strings.Split(path.Dir(file), "/"), isPillar) {
		return false
	}
	for _, entry := range top {
		if slices.ContainsFunc(entry.Names, func(name sls.TopName) bool { return name.Name == sls.NameOf(file) }) {
			return false
		}
	}
	return !slices.ContainsFunc(sketches(file, l.tree.text(file)), func(s sketch) bool {
		name := s.module + "." + s.function
		_, isBuiltIn := l.catalog.States[name]
		return isBuiltIn || l.hasPythonState(name) || l.isStep(s.module)
	})
}
