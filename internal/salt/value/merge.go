package value

import "slices"

// Merge lays from over into, key by key at every depth. With mergeLists, a list
// gains the members that it lacks instead of being replaced. into is changed,
// and afterwards shares values with from.
func Merge(into, from *Dict, mergeLists bool) { merge(into, from, mergeLists, 0) }

func merge(into, from *Dict, mergeLists bool, depth int) {
	if into == from {
		return
	}
	for key, incoming := range from.All() {
		switch current := into.At(key).(type) {
		case *Dict:
			if dict, ok := incoming.(*Dict); ok && depth < MaxDepth {
				merge(current, dict, mergeLists, depth+1)
				continue
			}
		case *List:
			if list, ok := incoming.(*List); ok && mergeLists {
				incoming = union(current, list)
			}
		}
		into.Set(key, incoming)
	}
}

func union(first, second *List) *List {
	joined := NewList(slices.Clone(first.Items)...)
	for _, item := range second.Items {
		if !slices.ContainsFunc(first.Items, func(have any) bool { return Equal(have, item) }) {
			joined.Append(item)
		}
	}
	return joined
}
