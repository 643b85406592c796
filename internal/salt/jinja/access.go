package jinja

import (
	"unicode/utf8"

	"orch/internal/salt/value"
)

// attribute is owner.name: a method if there is one, or else an item.
func (r *renderer) attribute(owner any, name string) any {
	if found, ok := r.ownAttribute(owner, name); ok {
		return found
	}
	if dict, ok := owner.(*value.Dict); ok {
		if found, ok := dict.Get(name); ok {
			return found
		}
		if old := r.library.oldDict[name]; old != nil {
			return &method{old, owner}
		}
	}
	return r.missing(owner, name)
}

func (r *renderer) ownAttribute(owner any, name string) (any, bool) {
	switch owner := defined(owner).(type) {
	case Object:
		r.spend(4)
		return owner.Attr(name)
	case *builtin:
		if owner.name == "dict" && name == "fromkeys" {
			return &method{r.library.dict[name], value.NewDict()}, true
		}
	case *view:
		if owner.kind == viewGroup && (name == "grouper" || name == "list") {
			if name == "grouper" {
				return owner.items[0], true
			}
			return owner.items[1], true
		}
	}
	if found := r.library.methodsOf(owner)[name]; found != nil {
		return &method{found, owner}, true
	}
	return nil, false
}

// item is owner[key]: an item if there is one, or else a method.
func (r *renderer) item(owner, key any) any {
	if dict, ok := defined(owner).(*value.Dict); ok {
		if r.canBeKey(key) {
			if found, ok := dict.Get(key); ok {
				return found
			}
		}
	} else if index, ok := asInt(key); ok {
		if found, ok := r.index(owner, index); ok {
			return found
		}
	}
	if name, ok := defined(key).(string); ok {
		if found, ok := r.ownAttribute(owner, name); ok {
			return found
		}
	}
	return r.missing(owner, key)
}

func (r *renderer) index(owner any, index int) (any, bool) {
	switch owner := owner.(type) {
	case string:
		found := false
		character := r.derive(Rewrites, []any{owner}, func(inputs []any) any {
			character, isThere := nth(r.runes(inputs[0].(string)), index)
			found = found || isThere && !r.rehearsing
			return string(character)
		})
		return character, found
	case value.Bytes:
		r.reserveText(1, len(owner))
		octet, found := nth([]byte(owner), index)
		return int(octet), found
	}
	items, _ := sequence(owner)
	return nth(items, index)
}

// nth counts from the end for a negative index.
func nth[T any](items []T, index int) (item T, found bool) {
	if index < 0 {
		index += len(items)
	}
	if index < 0 || index >= len(items) {
		return item, false
	}
	return items[index], true
}

func (r *renderer) runes(text string) []rune {
	r.spend(len(text) / (2 * bytesScannedPerStep))
	return []rune(text)
}

// length is Python's len(v).
func (r *renderer) length(v any) int {
	switch v := v.(type) {
	case string:
		r.reserveText(1, len(v))
		return utf8.RuneCountInString(v)
	case value.Bytes:
		return len(v)
	case *value.Dict:
		return v.Len()
	case *loop:
		return v.length()
	}
	items, ok := sequence(v)
	if !ok && !isBlank(v) {
		fail("%s has no length", describe(v))
	}
	return len(items)
}

// slice is operand[start:stop:step], where a bound that was left out is nil.
func (r *renderer) slice(operand any, bounds [3]any) any {
	switch operand := operand.(type) {
	case string:
		return string(sliceOf(r.runes(operand), bounds))
	case value.Bytes:
		r.spend(len(operand) / bytesScannedPerStep)
		return value.Bytes(sliceOf([]byte(operand), bounds))
	}
	items, ok := sequence(operand)
	if !ok {
		fail("cannot slice %s", describe(operand))
	}
	items = sliceOf(items, bounds)
	r.reserveItems(1, len(items))
	if _, isTuple := operand.(value.Tuple); isTuple {
		return value.Tuple(items)
	}
	return value.NewList(items...)
}

func sliceOf[T any](items []T, bounds [3]any) []T {
	start, stop, step := sliceIndexes(len(items), bounds)
	picked := make([]T, 0, max(0, (stop-start)/step+1))
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		picked = append(picked, items[i])
	}
	return picked
}

// sliceIndexes is Python's slice.indices.
func sliceIndexes(length int, bounds [3]any) (start, stop, step int) {
	read := func(bound any, usual int) int {
		whole, ok := asInt(bound)
		if bound == nil {
			return usual
		} else if !ok {
			fail("a slice needs integers, but got %s", describe(bound))
		}
		return max(-length-1, min(whole, length+1))
	}
	if step = read(bounds[2], 1); step == 0 {
		fail("a slice's step cannot be zero")
	}
	low, high := 0, length
	first, last := length+1, -length-1
	if step < 0 {
		low, high = -1, length-1
	} else {
		first, last = last, first
	}
	clamp := func(index int) int {
		if index < 0 {
			index += length
		}
		return max(low, min(index, high))
	}
	return clamp(read(bounds[0], first)), clamp(read(bounds[1], last)), step
}
