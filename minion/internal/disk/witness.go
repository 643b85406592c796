package disk

import (
	"strings"

	"orch/internal/salt/function"
)

// IsDiff reports whether what is shown of a change is its diff, and not a note in place of one.
func IsDiff(shown string) bool { return strings.HasPrefix(shown, "--- ") }

// TellWitness passes on the two texts of a change that is not shown as its diff.
func TellWitness(env *function.Env, shown, before, after string) {
	if env.Witness != nil && !IsDiff(shown) {
		env.Witness.Unshown(before)
		env.Witness.Unshown(after)
	}
}
