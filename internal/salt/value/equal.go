package value

import "slices"

// Equal is Python's a == b.
func Equal(a, b any) bool { return equal(a, b, 0) }

func equal(a, b any, depth int) bool {
	if depth > MaxDepth {
		return false
	}
	inner := func(x, y any) bool { return equal(x, y, depth+1) }
	switch a := a.(type) {
	case Tuple:
		b, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, b, inner)
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, inner))
	case *Dict:
		b, ok := b.(*Dict)
		if !ok || a == b || a.Len() != b.Len() {
			return ok && a == b
		}
		for key, x := range a.All() {
			if y, found := b.Get(key); !found || !inner(x, y) {
				return false
			}
		}
		return true
	}
	return keyID(a) == keyID(b)
}
