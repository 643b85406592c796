package jinja

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

type viewKind string

const (
	viewKeys      viewKind = "dict_keys"
	viewValues    viewKind = "dict_values"
	viewItems     viewKind = "dict_items"
	viewRange     viewKind = "range"
	viewSet       viewKind = "set"
	viewGenerator viewKind = "generator"
	viewGroup     viewKind = "group" // of the groupby filter
)

// view is one of Python's lesser collections, with its items worked out. Each can do
// what a list can, as in Python 2, but prints and tests as in Python 3.
type view struct {
	kind  viewKind
	items []any
	label string // how a range prints
}

func generator(items []any) *view { return &view{kind: viewGenerator, items: items} }

func (v *view) String() string {
	list := value.Repr(value.NewList(v.items...))
	switch v.kind {
	case viewRange:
		return v.label
	case viewGenerator:
		return list
	case viewGroup:
		return value.Repr(value.Tuple(v.items))
	case viewSet:
		if len(v.items) == 0 {
			return "set()"
		}
		return "{" + list[1:len(list)-1] + "}"
	}
	return string(v.kind) + "(" + list + ")"
}

// sequence returns the items of a list, a tuple or a view.
func sequence(v any) ([]any, bool) {
	if v, ok := v.(*view); ok {
		return v.items, true
	}
	return value.Items(v)
}

func isIterable(v any) bool {
	switch v.(type) {
	case string, value.Bytes, value.Tuple, *value.List, *value.Dict, *view:
		return true
	}
	return isBlank(v)
}

// items is Python's list(v), but the result may be v's own, so it must not be changed.
func (r *renderer) items(v any) []any {
	items, ok := sequence(v)
	switch v := v.(type) {
	case *value.Dict:
		items = v.Keys()
	case string:
		items = r.derive(Rewrites, []any{v}, r.characters).(value.Tuple)
	case value.Bytes:
		checkItems(len(v))
		for _, octet := range []byte(v) {
			items = append(items, int(octet))
		}
	default:
		if !ok && !isBlank(v) {
			fail("cannot loop over %s", describe(v))
		}
	}
	r.spend(len(items))
	return items
}

func (r *renderer) characters(inputs []any) any {
	text := inputs[0].(string)
	checkItems(len(text))
	r.spend(2 * len(text))
	var characters value.Tuple
	for _, character := range text {
		characters = append(characters, string(character))
	}
	return characters
}

// truth is Python's bool(v).
func truth(v any) bool {
	switch v := v.(type) {
	case *view:
		return len(v.items) > 0 || v.kind == viewGenerator
	case *undefined:
		return !isBlank(v)
	}
	return value.Truthy(v)
}

// text is Python's str(v).
func (r *renderer) text(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case nil, bool:
		return value.Repr(v)
	case *module, *loop:
		return v.(fmt.Stringer).String()
	}
	if isBlank(v) {
		return ""
	}
	return r.repr(v)
}

func (r *renderer) repr(v any) string {
	r.spend(stepsPerCall + r.weigh(v, 0)/bytesScannedPerStep)
	return value.Repr(v)
}

// add appends to a string that is being built.
func (r *renderer) add(out *strings.Builder, text string) {
	checkText(out.Len() + len(text))
	r.spend(1 + len(text)/bytesCopiedPerStep)
	out.WriteString(text)
}

// describe names v's type for a message. It never shows v, which may be a secret.
// If v is undefined, that is the fault to report, so it fails.
func describe(v any) string {
	switch v := defined(v).(type) {
	case nil:
		return "None"
	case string:
		return "a string"
	case int, bigInt:
		return "an integer"
	case value.Bytes:
		return "bytes"
	case bool, float64, value.Tuple, *value.List, *value.Dict:
		return "a " + value.TypeName(v)
	case *view:
		return "a " + string(v.kind)
	case *loop:
		return "the loop"
	case *namespace:
		return "a namespace"
	case callable:
		return "a function"
	}
	return "an object"
}

// as returns v if it is a T. role says what v is for.
func as[T any](v any, role string) T {
	typed, ok := v.(T)
	if !ok {
		fail("%s must be %s, but is %s", role, describe(typed), describe(v))
	}
	return typed
}

func isHashable(v any) bool {
	switch v := defined(v).(type) {
	case nil, bool, int, bigInt, float64, string, value.Bytes:
		return true
	case value.Tuple:
		return !slices.ContainsFunc(v, func(item any) bool { return !isHashable(item) })
	}
	return false
}

// key returns v if it can be a dict's key.
func (r *renderer) key(v any) any {
	if !r.canBeKey(v) {
		fail("%s cannot be a key of a dict", describe(v))
	}
	return v
}

func (r *renderer) canBeKey(v any) bool {
	switch v := v.(type) {
	case string:
		r.steps += len(v) / bytesCopiedPerStep
		return true
	case value.Tuple:
		r.spend(stepsPerCall + r.weigh(v, 0)/bytesScannedPerStep)
	}
	return isHashable(v)
}

// exporter turns what templates make into the types of package value.
type exporter struct {
	r            *renderer
	undefined    func(any) any // gives what stands for an undefined value
	keepsBigInts bool          // or else they become strings
}

// export returns v itself if it is plain, so that a function can change it in place.
func (e exporter) export(v any) any {
	e.r.weigh(v, 0)
	plain, _ := e.convert(v)
	return plain
}

func (e exporter) convert(v any) (plain any, changed bool) {
	switch v := v.(type) {
	case *undefined:
		plain = e.undefined(v)
		return plain, plain != any(v)
	case bigInt:
		if !e.keepsBigInts {
			return string(v), true
		}
	case *module:
		return v.String(), true
	case *view:
		items, _ := e.convertAll(v.items)
		return value.NewList(slices.Clone(items)...), true
	case value.Tuple:
		items, changed := e.convertAll(v)
		return value.Tuple(items), changed
	case *value.List:
		if items, changed := e.convertAll(v.Items); changed {
			return value.NewList(items...), true
		}
	case *value.Dict:
		dict := v
		for key, item := range v.All() {
			if plain, changed := e.convert(item); changed {
				if dict == v {
					dict = v.Clone()
				}
				dict.Set(key, plain)
			}
		}
		return dict, dict != v
	}
	return v, false
}

func (e exporter) convertAll(items []any) (_ []any, copied bool) {
	for i, item := range items {
		if plain, changed := e.convert(item); changed {
			if !copied {
				items, copied = slices.Clone(items), true
			}
			items[i] = plain
		}
	}
	return items, copied
}
