package display

import (
	"strings"

	"orch/internal/salt/value"
)

// UndoGone stands for the state function in a node's report that it no longer keeps a job.
const UndoGone = "not_kept"

// IsUndoGone reports whether a return of state.undo is such a report.
func IsUndoGone(v any) bool {
	run, _ := v.(*value.Dict)
	for key := range run.All() {
		if strings.HasSuffix(value.Str(key), keySeparator+UndoGone) {
			return true
		}
	}
	return false
}
