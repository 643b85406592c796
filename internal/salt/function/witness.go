package function

import "context"

// Witness is told what a state's look has found and its changes may not show, so that a review can tell whether that differs.
type Witness interface {
	// Unshown takes a part of the change, such as what a file holds whose diff is withheld.
	Unshown(text string)
	// Writes takes a file that would be written whole, and its content or a hash of that.
	Writes(path, content string)
}

// IsInner reports whether a context is that of a [Nested] call within another.
func IsInner(ctx context.Context) bool {
	n, _ := ctx.Value(nestingKey{}).(nesting)
	return n.depth > 1
}
