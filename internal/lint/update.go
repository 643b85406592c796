package lint

import (
	"cmp"
	"io/fs"
	"strings"

	"orch/internal/plan"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// checkUpdate reports, in the tree of the pillar, what a run would refuse in its key "update".
func (l *linter) checkUpdate(pillar *value.Dict, states fs.FS) {
	_, err := plan.ReadUpdate(pillar, states)
	if err = cmp.Or(l.vocabulary.CheckUpdateKeys(pillar, nil, "orch.update"), err); err != nil {
		l.add(Error, l.whereIs("update:").Errorf("%w", err))
	}
}

// whereIs returns the first line of the operator's SLS files that begins so, or else the top file.
func (l *linter) whereIs(start string) source.Position {
	for _, file := range l.tree.own {
		for i, line := range strings.Split(l.tree.text(file), "\n") {
			if strings.HasPrefix(line, start) {
				return source.Position{File: file, Line: i + 1}
			}
		}
	}
	return source.Position{File: topFile}
}
