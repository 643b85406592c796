package jinja

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// holds is a comparison, such as a <= b or a in b.
func (r *renderer) holds(operator string, a, b any) bool {
	if r.env.Sealed != nil {
		a, b = r.opened(a), r.opened(b)
	}
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	}
	if isNaN(a) || isNaN(b) {
		return false
	}
	switch order := r.compare(a, b); operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	default:
		return order >= 0
	}
}

// opened returns what is compared in place of v: a stand-in is equal to nothing that its value is.
func (r *renderer) opened(v any) any {
	switch v := v.(type) {
	case string:
		return r.env.Sealed.Open(v)
	case *value.List:
		isSealed := func(item any) bool {
			text, _ := item.(string)
			return r.env.Sealed.In(text)
		}
		if slices.ContainsFunc(v.Items, isSealed) {
			return r.mapped(v, r.env.Sealed.Open, false, 0)
		}
	}
	return v
}

func isNaN(v any) bool {
	number, ok := v.(float64)
	return ok && math.IsNaN(number)
}

// equal is [value.Equal] that also knows what templates make, and counts its work.
func (r *renderer) equal(a, b any) bool { return r.equalAt(a, b, 0) }

func (r *renderer) equalAt(a, b any, depth int) bool {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return x == y
		}
	}
	if blankA, blankB := isBlank(a), isBlank(b); blankA || blankB {
		return blankA == blankB
	}
	checkDepth(depth)
	inner := func(x, y any) bool {
		r.spend(1)
		return r.equalAt(x, y, depth+1)
	}
	switch a := a.(type) {
	case string:
		r.steps += len(a) / (8 * bytesCopiedPerStep)
		return a == b
	case value.Tuple:
		b, ok := b.(value.Tuple)
		return ok && slices.EqualFunc(a, b, inner)
	case *value.List:
		b, ok := b.(*value.List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, inner))
	case *view:
		b, ok := b.(*view)
		if ok && a.isSetLike() && b.isSetLike() {
			return len(a.items) == len(b.items) && len(r.without(a.items, b.items)) == 0
		}
		return ok && a.kind == b.kind && slices.EqualFunc(a.items, b.items, inner)
	case *value.Dict:
		b, ok := b.(*value.Dict)
		if !ok || a == b || a.Len() != b.Len() {
			return ok && a == b
		}
		return !slices.ContainsFunc(r.items(a), func(key any) bool { return !b.Has(key) || !inner(a.At(key), b.At(key)) })
	}
	if isNumber(a) && isNumber(b) {
		return !isNaN(a) && compareNumbers(a, b) == 0
	}
	return identical(a, b)
}

func (v *view) isSetLike() bool {
	return v.kind == viewSet || v.kind == viewKeys || v.kind == viewItems
}

// identical is Python's a is b, with equal scalars taken as one.
func identical(a, b any) bool {
	return (a == nil || reflect.ValueOf(a).Comparable()) && a == b
}

// compare orders two values, or fails if Python would.
func (r *renderer) compare(a, b any) int { return r.compareAt(a, b, 0) }

func (r *renderer) compareAt(a, b any, depth int) int {
	checkDepth(depth)
	r.spend(1)
	if isNumber(a) && isNumber(b) {
		return compareNumbers(a, b)
	}
	if reflect.TypeOf(a) == reflect.TypeOf(b) {
		switch a := a.(type) {
		case string:
			r.steps += len(a) / (8 * bytesCopiedPerStep)
			return strings.Compare(a, b.(string))
		case value.Bytes:
			return cmp.Compare(a, b.(value.Bytes))
		case value.Tuple, *value.List, *view:
			first, _ := sequence(a)
			second, _ := sequence(b)
			return slices.CompareFunc(first, second, func(x, y any) int {
				if r.spend(1); r.equalAt(x, y, depth) {
					return 0
				}
				return r.compareAt(x, y, depth+1)
			})
		}
	}
	fail("cannot put %s and %s in order", describe(a), describe(b))
	return 0
}

// contains is Python's item in container.
func (r *renderer) contains(container, item any) bool {
	switch container := container.(type) {
	case string:
		r.reserveText(1, len(container))
		return strings.Contains(container, as[string](item, "what is looked for in a string"))
	case *value.Dict:
		return container.Has(r.key(item))
	case Container:
		name, _ := defined(item).(string)
		return container.Contains(name)
	case Object:
		name, _ := defined(item).(string)
		_, found := container.Attr(name)
		return found
	}
	items, ok := sequence(container)
	if !ok {
		if !isIterable(container) {
			fail("cannot look for an item in %s", describe(container))
		}
		items = r.items(container)
	}
	return r.indexOf(items, item) >= 0
}

func (r *renderer) indexOf(items []any, wanted any) int {
	found := slices.IndexFunc(items, func(item any) bool { return r.equal(item, wanted) })
	if found < 0 {
		r.spend(len(items) / itemsCopiedPerStep)
	} else {
		r.spend(found / itemsCopiedPerStep)
	}
	return found
}

// itemSet answers "in" for many items at once.
type itemSet struct {
	r        *renderer
	hashable value.Dict
	others   []any
}

func (s *itemSet) has(item any) bool {
	if s.r.spend(2); s.r.canBeKey(item) {
		return s.hashable.Has(item)
	}
	return s.r.indexOf(s.others, item) >= 0
}

// add reports whether item is new.
func (s *itemSet) add(item any) bool {
	if s.has(item) {
		return false
	}
	if s.r.spend(stepsPerCall); isHashable(item) {
		s.hashable.Set(item, nil)
	} else {
		s.others = append(s.others, item)
	}
	return true
}

// without returns the first of each of items that is not in excluded.
func (r *renderer) without(items, excluded []any) []any {
	seen := itemSet{r: r}
	for _, item := range excluded {
		seen.add(item)
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !seen.add(item) })
}

// sorted returns items in the order of their keys. Equal ones keep their order.
func (r *renderer) sorted(items []any, key func(any) any, reverse bool) []any {
	type entry struct {
		key any
		at  int
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = entry{key(item), i}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if reverse {
			a.key, b.key = b.key, a.key
		}
		return cmp.Or(r.compare(a.key, b.key), a.at-b.at)
	})
	ordered := make([]any, len(items))
	for i, e := range entries {
		ordered[i] = items[e.at]
	}
	return ordered
}

func itself(v any) any { return v }
