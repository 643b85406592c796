// Package secret keeps marked values out of results, logs and errors.
//
// The mark goes with the text and not with its place, so a secret is still found after a template
// has copied it into a file or a command. What a template makes of it is marked in turn: see [Set.Follow].
package secret

import (
	"slices"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// Masked stands where a secret was.
const Masked = "**********"

// Mask returns text with each secret in it replaced.
func (s *Set) Mask(text string) string { return s.replace(text, Masked) }

func (s *Set) replace(text, with string) string {
	var out strings.Builder
	done := 0
	for found := range s.matches(text) {
		if found.start >= done {
			out.WriteString(text[done:found.start])
			out.WriteString(with)
		}
		done = max(done, found.end)
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// MaskValue returns v with each secret in it replaced, in keys too. v is not changed.
func (s *Set) MaskValue(v any) any {
	if !s.Any() {
		return v
	}
	return mapScalars(func(v any) any {
		switch v := v.(type) {
		case string:
			return s.Mask(v)
		case value.Bytes:
			return value.Bytes(s.Mask(string(v)))
		case int, float64:
			// A secret of digits turns into a number when a template copies it unquoted.
			if text := value.Str(v); len(text) >= shortestMade && s.Mask(text) == Masked {
				return Masked
			}
		}
		return v
	}, v, 0)
}

// Holds reports whether text has a secret in it, or something that a template made of one.
func (s *Set) Holds(text string) bool {
	for found := range s.matches(text) {
		if found.whole || found.end-found.start >= tellingLine {
			return true
		}
	}
	return false
}

// HeldIn is [Set.Holds] for each text in v, keys too.
func (s *Set) HeldIn(v any) bool { return s.Any() && slices.ContainsFunc(value.Texts(v), s.Holds) }

// Within returns the marks that may travel with v, sorted. They tell whoever gets v nothing
// that v does not: of a secret that has only some lines in v, they are those lines.
func (s *Set) Within(v any) []string {
	if !s.Any() {
		return nil
	}
	marks := slices.DeleteFunc(s.marksIn(value.Texts(v)), func(mark string) bool { return !utf8.ValidString(mark) })
	slices.Sort(marks)
	return slices.Compact(marks)
}

// marksIn returns a mark for each place where one stands.
func (s *Set) marksIn(texts []string) (marks []string) {
	for _, text := range texts {
		covered := 0
		for found := range s.matches(text) {
			if found.whole || found.end > covered {
				marks = append(marks, found.mark)
			}
			if found.whole {
				covered = max(covered, found.end)
			}
		}
	}
	return marks
}

// MapText returns a copy of v with change applied to each text in it, in keys too.
func MapText(v any, change func(string) string) any {
	return mapScalars(func(v any) any {
		switch v := v.(type) {
		case string:
			return change(v)
		case value.Bytes:
			return value.Bytes(change(string(v)))
		}
		return v
	}, v, 0)
}

func mapScalars(change func(any) any, v any, depth int) any {
	if depth > value.MaxDepth {
		return Masked
	}
	if items, ok := value.Items(v); ok {
		list := value.NewList()
		for _, item := range items {
			list.Append(mapScalars(change, item, depth+1))
		}
		return list
	}
	if v, isDict := v.(*value.Dict); isDict {
		dict := value.NewDict()
		for key, item := range v.All() {
			masked := mapScalars(change, key, depth+1)
			// Keys that differ only in a secret must stay apart.
			for text, isText := masked.(string); isText && dict.Has(masked); masked = text {
				text += "*"
			}
			dict.Set(masked, mapScalars(change, item, depth+1))
		}
		return dict
	}
	return change(v)
}
