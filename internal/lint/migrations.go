package lint

import (
	"io/fs"
	"path"
	"strings"

	"orch/internal/plan/migration"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

func (l *linter) checkMigrations() {
	if l.node.Pillar.Has("releases") {
		for _, err := range migration.Check(l.tree.fs, l.node.Pillar) {
			l.add(Error, err)
		}
		return
	}
	// With no releases to go by, take each name of the form <from>-<to> at its word.
	entries, _ := fs.ReadDir(l.tree.fs, migration.Dir)
	for _, entry := range entries {
		dir := path.Join(migration.Dir, entry.Name())
		pillar := l.node.Pillar.Clone()
		if from, to, isRange := strings.Cut(entry.Name(), "-"); isRange && strings.ContainsAny(to, "0123456789") && !strings.Contains(l.tree.text(dir+"/migration.yaml"), "tgt") {
			pillar.Set("releases", value.NewDict(from, value.NewDict(), to, value.NewDict()))
			l.doubt(source.Position{File: dir}.Errorf("its releases are not checked, because no pillar lists any"))
		}
		for _, err := range migration.Check(l.tree.fs, pillar) {
			if strings.HasPrefix(position(err).File+"/", dir+"/") {
				l.add(Error, err)
			}
		}
	}
}
