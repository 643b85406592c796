package jinja

import (
	"maps"
	"slices"

	"orch/internal/salt/value"
)

// A scope is a slice, as most hold two or three names. Searching one costs a step for this many.
const namesPerStep = 16

// scope holds the names set in one file, macro call or turn of a loop.
type scope struct {
	parent *scope
	page   *page
	names  []binding
	first  [3]binding // saves an allocation for the first names
}

type binding struct {
	name     string
	value    any
	imported bool // a file does not pass on what it has imported
	literal  bool // it was set to a constant
}

func (s *scope) child() *scope {
	inner := &scope{parent: s, page: s.page}
	inner.names = inner.first[:0]
	return inner
}

func (s *scope) find(name string) *binding {
	for i := range s.names {
		if s.names[i].name == name {
			return &s.names[i]
		}
	}
	return nil
}

func (s *scope) set(name string, v any) { s.bind(binding{name: name, value: v}) }

func (s *scope) bind(b binding) {
	if known := s.find(b.name); known != nil {
		*known = b
	} else {
		s.names = append(s.names, b)
	}
}

// snapshot returns what is visible now, for a file that must not see later changes.
func (r *renderer) snapshot(s *scope) *scope {
	frozen := &scope{}
	for ; s != nil; s = s.parent {
		frozen.names = append(frozen.names, s.names...) // find takes the first of a name, which is the innermost
	}
	r.reserveItems(1, len(frozen.names))
	return frozen
}

func (r *renderer) lookup(s *scope, name string) any {
	searched := 0
	for outer := s; outer != nil; outer = outer.parent {
		searched += 1 + len(outer.names)
		if found := outer.find(name); found != nil {
			r.steps += searched / namesPerStep
			return found.value
		}
	}
	r.steps += searched / namesPerStep
	if v, found := r.vars.Get(name); found {
		return v
	}
	if v, found := r.env.Globals[name]; found {
		return v
	}
	if function := r.library.globals[name]; function != nil {
		return function
	}
	switch name {
	case "self":
		return s.page
	case "show_full_context":
		return closure(func([]any, *value.Dict) any { return r.visible(s) })
	}
	r.spend(stepsPerCall)
	return &undefined{place: r.place, explain: func() error { return noVariable(name, r.visible(s), r.library.globals.names()) }}
}

// visible returns every variable that s can see.
func (r *renderer) visible(s *scope) *value.Dict {
	all := value.NewDict()
	for _, name := range slices.Sorted(maps.Keys(r.env.Globals)) {
		all.Set(name, r.env.Globals[name])
	}
	all.Update(r.vars)
	for _, b := range slices.Backward(r.snapshot(s).names) {
		all.Set(b.name, b.value)
	}
	r.spend(4 * all.Len())
	return all
}
