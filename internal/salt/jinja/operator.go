package jinja

import (
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// operate is a + b, and each other operator of arithmetic.
func (r *renderer) operate(operator string, a, b any) any {
	if isNumber(a) && isNumber(b) {
		return r.arithmetic(operator, a, b)
	}
	var result any
	switch operator {
	case "+":
		result = r.join(a, b)
	case "*":
		if count, ok := asInt(a); ok {
			result = r.repeat(b, count)
		} else if count, ok := asInt(b); ok {
			result = r.repeat(a, count)
		}
	case "%":
		if format, ok := a.(string); ok {
			result = r.percentFormat(format, b)
		}
	case "-":
		if set, ok := a.(*view); ok && set.isSetLike() {
			result = newSet(r.without(set.items, r.items(b)))
		}
	}
	if result == nil {
		_, textA := a.(string)
		_, textB := b.(string)
		hint := ""
		if operator == "+" && (textA || textB) {
			hint = "; join text with ~"
		}
		fail("cannot work out %s %s %s%s", describe(a), operator, describe(b), hint)
	}
	return result
}

// join is a + b for text and sequences, or nil.
func (r *renderer) join(a, b any) any {
	switch a := a.(type) {
	case string:
		return joinText(r, a, b)
	case value.Bytes:
		return joinText(r, a, b)
	}
	first, okA := sequence(a)
	second, okB := sequence(b)
	_, tupleA := a.(value.Tuple)
	_, tupleB := b.(value.Tuple)
	if !okA || !okB || tupleA != tupleB {
		return nil
	}
	r.reserveItems(1, len(first)+len(second))
	if tupleA {
		return value.Tuple(slices.Concat(first, second))
	}
	return value.NewList(slices.Concat(first, second)...)
}

func joinText[T ~string](r *renderer, a T, b any) any {
	second, ok := b.(T)
	if !ok {
		return nil
	}
	r.reserveText(1, len(a)+len(second))
	return a + second
}

// repeat is v * count for text and sequences, or nil.
func (r *renderer) repeat(v any, count int) any {
	count = max(0, count)
	switch v := v.(type) {
	case string:
		return r.repeatText(v, count)
	case value.Bytes:
		return value.Bytes(r.repeatText(string(v), count))
	case value.Tuple:
		r.reserveItems(count, len(v))
		return slices.Repeat(v, count)
	case *value.List:
		r.reserveItems(count, len(v.Items))
		return value.NewList(slices.Repeat(v.Items, count)...)
	}
	return nil
}

func (r *renderer) repeatText(text string, count int) string {
	r.reserveText(count, len(text))
	return strings.Repeat(text, max(0, count))
}

// newSet returns a set of distinct items. Python orders small integers by size, and all else by chance.
func newSet(items []any) *view {
	if !slices.ContainsFunc(items, func(item any) bool { return !isNumber(item) }) {
		slices.SortFunc(items, compareNumbers)
	}
	return &view{kind: viewSet, items: items}
}
