package jinja

import (
	"slices"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

type parameter struct {
	name     string
	fallback expr // nil for none
}

type macroDefinition struct {
	at
	name       string
	parameters []parameter
	body       []statement
	// A macro accepts these only if its body mentions them.
	varargs, kwargs, caller bool
}

func (d *macroDefinition) notice(name string) {
	switch name {
	case "varargs":
		d.varargs = !d.declares(name)
	case "kwargs":
		d.kwargs = !d.declares(name)
	case "caller":
		d.caller = !d.declares(name)
	}
}

func (d *macroDefinition) declares(name string) bool {
	return slices.ContainsFunc(d.parameters, func(p parameter) bool { return p.name == name })
}

func parameterNames(parameters []parameter) []string {
	names := make([]string, len(parameters))
	for i, p := range parameters {
		names[i] = p.name
	}
	return names
}

func (d *macroDefinition) eval(r *renderer, s *scope) any { return &macro{d, r.file, s} }

// macro is a definition with the scope that it was made in.
type macro struct {
	*macroDefinition
	file  *file
	outer *scope
}

func (m *macro) String() string { return "<Macro " + value.Repr(m.name) + ">" }

// Attr returns what Jinja tells of a macro.
func (m *macro) Attr(name string) (any, bool) {
	return value.NewDict(
		"name", m.name, "arguments", value.Tuple(value.ListOf(parameterNames(m.parameters)).Items),
		"catch_varargs", m.varargs, "catch_kwargs", m.kwargs, "caller", m.caller,
	).Get(name)
}

func (m *macro) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	r.spend(2*stepsPerCall + len(m.parameters) + keywords.Len())
	inner := m.bind(r, positional, keywords)
	r.enter(m.file)
	for _, p := range m.parameters {
		if p.fallback != nil && inner.find(p.name) == nil {
			inner.set(p.name, r.eval(p.fallback, inner))
		}
	}
	text := r.capture(func() { r.exec(m.body, inner) })
	r.leave()
	return text
}

// bind returns a scope with the arguments. It lacks those that take their default.
func (m *macro) bind(r *renderer, positional []any, keywords *value.Dict) *scope {
	inner := m.outer.child()
	if keywords != nil || m.kwargs {
		keywords = keywords.Clone()
	}
	for i, p := range m.parameters {
		if i < len(positional) {
			inner.set(p.name, positional[i])
		} else if given, found := keywords.Delete(p.name); found {
			inner.set(p.name, given)
		} else if p.fallback == nil {
			inner.set(p.name, r.undefinedBecause("the macro %s was called without its argument %q", m.name, p.name))
		}
	}
	if m.caller {
		caller, found := keywords.Delete("caller")
		if !found {
			caller = r.undefinedBecause("the macro %s has no caller, as it was not called by a call tag", m.name)
		}
		inner.set("caller", caller)
	}
	if m.kwargs {
		inner.set("kwargs", keywords)
	} else if keywords.Len() > 0 {
		refuseKeyword("the macro "+m.name, value.Str(keywords.Keys()[0]), m.parameters)
	}
	if m.varargs {
		inner.set("varargs", value.Tuple(positional[min(len(positional), len(m.parameters)):]))
	} else if len(positional) > len(m.parameters) {
		fail("the macro %s takes at most %d arguments, but got %d", m.name, len(m.parameters), len(positional))
	}
	return inner
}

func refuseKeyword(callee, name string, parameters []parameter) {
	known := parameterNames(parameters)
	if slices.Contains(known, name) {
		fail("%s got the argument %q twice", callee, name)
	}
	fail("%s has no argument %q%s", callee, name, suggest.Hint(name, known))
}
