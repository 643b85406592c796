package sls

import (
	"iter"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// location is a place in a rendered file. The zero location is nowhere.
type location struct {
	// origin maps a rendered line to the one that the operator wrote.
	origin func(line int) source.Position
	place  saltyaml.Place
}

func (l location) position() source.Position {
	if l.origin == nil {
		return source.Position{}
	}
	return l.origin(l.place.Line)
}

func (l location) errorf(format string, a ...any) error { return l.position().Errorf(format, a...) }

func (l location) child(i int) location { return location{l.origin, l.place.Child(i)} }

// member is a key of a dict, with its value.
type member struct {
	key   any
	value any
}

// members yields those of the dict that was written at l, each with its own location.
func (l location) members(dict *value.Dict) iter.Seq2[member, location] {
	return func(yield func(member, location) bool) {
		i := 0
		for key, v := range dict.All() {
			if !yield(member{key, v}, l.child(i)) {
				return
			}
			i++
		}
	}
}

// spelt returns what was written at l, with numbers such as 1.10 and 22:22 as the text that they were.
func (l location) spelt(v any) any {
	switch v := v.(type) {
	case int, float64:
		if text, differs := l.place.Spelling(); differs {
			return text
		}
	case *value.List:
		list := value.NewList()
		for i, item := range v.Items {
			list.Append(l.child(i).spelt(item))
		}
		return list
	case *value.Dict:
		dict := value.NewDict()
		for m, at := range l.members(v) {
			dict.Set(m.key, at.spelt(m.value))
		}
		return dict
	}
	return v
}

// sole returns the only member of v, if v is a dict of one.
func sole(v any) (member, bool) {
	if dict, ok := v.(*value.Dict); ok && dict.Len() == 1 {
		for key, item := range dict.All() {
			return member{key, item}, true
		}
	}
	return member{}, false
}

// describe names what v is, in YAML's words.
func describe(v any) string {
	switch v.(type) {
	case nil:
		return "empty"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case int, float64:
		return "a number"
	case *value.Dict:
		return "a mapping"
	}
	return "a " + value.TypeName(v)
}
