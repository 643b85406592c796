package jinja

import (
	"errors"
	"fmt"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// undefined stands for a missing name or key. It can be passed around, tested with
// "is defined" and replaced with default; any other use is an error.
type undefined struct {
	place
	explain func() error // if nil, owner lacks key
	owner   any
	key     any
	methods table // owner's
	written expr  // how the template wrote owner
	// blank is set for an inline if without an else, which prints as nothing and is false.
	blank bool
	// printed is set when a [Func] turns it into text.
	printed bool
}

func (u *undefined) String() string {
	u.printed = true
	return "Undefined"
}

func (r *renderer) undefinedBecause(format string, args ...any) *undefined {
	r.spend(stepsPerCall)
	return &undefined{place: r.place, explain: func() error { return fmt.Errorf(format, args...) }}
}

func (r *renderer) missing(owner, key any) *undefined {
	r.spend(4)
	return &undefined{place: r.place, owner: owner, key: key, methods: r.library.methodsOf(owner)}
}

// describedBy lets a value that was just found missing name its owner as the template does.
func describedBy(v any, owner expr) any {
	if u, ok := v.(*undefined); ok && u.written == nil {
		u.written = owner
	}
	return v
}

// raise fails at the line that looked the value up, which is where the misspelling is.
func (u *undefined) raise() {
	panic(failure{&source.Error{Position: u.position(), Err: u.reason()}})
}

// defined returns v, unless it is undefined.
func defined(v any) any {
	if u, ok := v.(*undefined); ok {
		u.raise()
	}
	return v
}

// isBlank reports whether v is the nothing of an inline if. Any other undefined fails.
func isBlank(v any) bool {
	u, ok := v.(*undefined)
	if ok && !u.blank {
		u.raise()
	}
	return ok
}

func isUndefined(v any) bool {
	_, ok := v.(*undefined)
	return ok
}

func noVariable(name string, visible *value.Dict, functions []string) error {
	return fmt.Errorf("the variable %q is undefined%s", name, suggest.Hint(name, append(functions, stringKeys(visible)...)))
}

func stringKeys(dict *value.Dict) []string {
	var names []string
	for key := range dict.All() {
		if name, ok := key.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

func (u *undefined) reason() error {
	if u.explain != nil {
		return u.explain()
	}
	name, isName := u.key.(string)
	kind, key := "attribute", fmt.Sprintf("%q", name)
	if !isName {
		kind, key = "item", describe(u.key)
		if isNumber(u.key) || u.key == nil {
			key = value.Repr(u.key)
		}
	}
	known := u.methods.names()
	switch owner := u.owner.(type) {
	case Explainer:
		if err := owner.Missing(name); err != nil {
			return err
		}
	case *module:
		return fmt.Errorf("%s does not define %s%s", owner.file.name, key, suggest.Hint(name, owner.exported()))
	case *value.Dict:
		kind, known = "key", append(stringKeys(owner), known...)
	case *namespace:
		known = stringKeys(owner.names)
	}
	subject := describe(u.owner)
	if written := spell(u.written); written != "" && kind == "key" {
		subject = written
	} else if written != "" {
		subject = written + ", which is " + subject + ","
	}
	return errors.New(subject + " has no " + kind + " " + key + suggest.Hint(name, known))
}

// spell writes a path such as pillar.users['bo'] again, or "" for any other expression.
func spell(e expr) string {
	var owner, step string
	switch e := e.(type) {
	case *nameExpr:
		return e.name
	case *constant:
		return value.Repr(e.value)
	case *attributeExpr:
		owner, step = spell(e.operand), "."+e.name
	case *itemExpr:
		if key := spell(e.key); key != "" {
			owner, step = spell(e.operand), "["+key+"]"
		}
	}
	if owner == "" {
		return ""
	}
	return owner + step
}
