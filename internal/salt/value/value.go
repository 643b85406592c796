// Package value is the data that grains, pillar, templates and results share.
//
// It follows Python, because SLS was written against Python. A value is nil,
// bool, int, float64, string, [Bytes], [Tuple], *[List] or *[Dict]. Lists and
// dicts are shared by reference, and a dict keeps its insertion order.
package value

import (
	"maps"
	"slices"
)

// MaxDepth is how deeply a value may nest when it is printed, copied or sent.
// It is also what stops a list that contains itself.
const MaxDepth = 200

// Bytes is Python's bytes. It is a string underneath so that it can be a key.
type Bytes string

// Tuple is Python's tuple. It is never changed once made.
type Tuple []any

// List is Python's list.
type List struct{ Items []any }

// NewList returns a list that takes over items.
func NewList(items ...any) *List { return &List{Items: items} }

// ListOf returns a list of Go scalars, such as a []string.
func ListOf[T bool | int | float64 | string](items []T) *List {
	list := &List{Items: make([]any, len(items))}
	for i, item := range items {
		list.Items[i] = item
	}
	return list
}

// Append adds items to the end.
func (l *List) Append(items ...any) { l.Items = append(l.Items, items...) }

// Items returns the members of a list or a tuple.
func Items(v any) ([]any, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// FromMap returns a dict of m's entries, sorted by key.
func FromMap[V any](m map[string]V) *Dict {
	dict := NewDict()
	for _, key := range slices.Sorted(maps.Keys(m)) {
		dict.Set(key, m[key])
	}
	return dict
}

// Truthy is Python's bool(v).
func Truthy(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Bytes:
		return v != ""
	case Tuple:
		return len(v) > 0
	case *List:
		return len(v.Items) > 0
	case *Dict:
		return v.Len() > 0
	}
	return true
}

// TypeName is Python's name for v's type.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case Tuple:
		return "tuple"
	case *List:
		return "list"
	case *Dict:
		return "dict"
	}
	return "object"
}
