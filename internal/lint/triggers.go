package lint

import (
	"io/fs"
	"slices"

	"orch/internal/plan/trigger"
)

func hasTriggers(tree fs.FS) bool {
	files, unread := trigger.Read(tree)
	return len(files)+len(unread)+len(trigger.Misplaced(tree)) > 0
}

// checkTriggers checks the reactor and the schedule. It returns the SLS files that are reactions, and so hold no states.
func (l *linter) checkTriggers() []string {
	files, unread := trigger.Read(l.tree.fs)
	set := trigger.Parse(files, nil)
	reactions, faults := set.Check(l.tree.fs)
	for _, err := range slices.Concat(unread, set.Faults, faults, trigger.Misplaced(l.tree.fs)) {
		l.add(Error, err)
	}
	return reactions
}
