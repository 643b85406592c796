package jinja

import (
	"strings"

	"orch/internal/salt/value"
)

type expr interface {
	eval(r *renderer, s *scope) any
}

// at is the line on which a node was written.
type at int

func (a at) where() int { return int(a) }

func (r *renderer) eval(e expr, s *scope) any {
	r.spend(1)
	return e.eval(r, s)
}

func (r *renderer) evalAll(exprs []expr, s *scope, into []any) []any {
	for _, e := range exprs {
		into = append(into, r.eval(e, s))
	}
	return into
}

type constant struct{ value any }

func (e *constant) eval(*renderer, *scope) any { return e.value }

type nameExpr struct {
	at
	name string
}

func (e *nameExpr) eval(r *renderer, s *scope) any {
	r.line = e.where()
	return r.lookup(s, e.name)
}

type sequenceExpr struct {
	items   []expr
	isTuple bool
}

func (e *sequenceExpr) eval(r *renderer, s *scope) any {
	r.spend(2)
	items := r.evalAll(e.items, s, make([]any, 0, len(e.items)))
	if e.isTuple {
		return value.Tuple(items)
	}
	return value.NewList(items...)
}

type dictExpr struct{ entries [][2]expr }

func (e *dictExpr) eval(r *renderer, s *scope) any {
	r.spend(2 + 2*len(e.entries))
	dict := value.NewDict()
	for _, entry := range e.entries {
		dict.Set(r.key(r.eval(entry[0], s)), r.eval(entry[1], s))
	}
	return dict
}

type attributeExpr struct {
	at
	operand expr
	name    string
}

func (e *attributeExpr) eval(r *renderer, s *scope) any {
	owner := r.eval(e.operand, s)
	r.line = e.where()
	return describedBy(r.attribute(owner, e.name), e.operand)
}

type itemExpr struct {
	at
	operand, key expr
}

func (e *itemExpr) eval(r *renderer, s *scope) any {
	owner, key := r.eval(e.operand, s), r.eval(e.key, s)
	r.line = e.where()
	return describedBy(r.item(owner, key), e.operand)
}

type sliceExpr struct {
	at
	operand expr
	bounds  [3]expr
}

func (e *sliceExpr) eval(r *renderer, s *scope) any {
	operand := r.eval(e.operand, s)
	var bounds [3]any
	for i, bound := range e.bounds {
		if bound != nil {
			bounds[i] = r.eval(bound, s)
		}
	}
	r.line = e.where()
	if _, isText := asText(operand); isText && r.follows() {
		return r.derive(Rewrites, []any{operand}, func(inputs []any) any { return r.slice(inputs[0], bounds) })
	}
	return r.slice(operand, bounds)
}

type unaryExpr struct {
	at
	operator string
	operand  expr
}

func (e *unaryExpr) eval(r *renderer, s *scope) any {
	operand := r.eval(e.operand, s)
	r.line = e.where()
	if e.operator == "not" {
		return !truth(operand)
	}
	if !isNumber(operand) {
		fail("cannot put %s before %s", e.operator, describe(operand))
	}
	if e.operator == "-" {
		return r.arithmetic("*", operand, -1)
	}
	return r.arithmetic("*", operand, 1)
}

type binaryExpr struct {
	at
	operator    string
	left, right expr
}

func (e *binaryExpr) eval(r *renderer, s *scope) any {
	left := r.eval(e.left, s)
	if isAnd := e.operator == "and"; isAnd || e.operator == "or" {
		if truth(left) != isAnd {
			return left
		}
		return r.eval(e.right, s)
	}
	right := r.eval(e.right, s)
	r.line = e.where()
	_, isLeftText := asText(left)
	if _, isRightText := asText(right); (isLeftText || isRightText) && r.follows() {
		return r.derive(LaysOut, []any{left, right}, func(inputs []any) any { return r.operate(e.operator, inputs[0], inputs[1]) })
	}
	return r.operate(e.operator, left, right)
}

type comparison struct {
	at
	operator string
	operand  expr
}

type compareExpr struct {
	first expr
	links []comparison
}

func (e *compareExpr) eval(r *renderer, s *scope) any {
	left := r.eval(e.first, s)
	for _, link := range e.links {
		right := r.eval(link.operand, s)
		if r.line = link.where(); !r.holds(link.operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

type concatExpr struct {
	at
	parts []expr
}

func (e *concatExpr) eval(r *renderer, s *scope) any {
	if r.follows() {
		return r.derive(LaysOut, r.evalAll(e.parts, s, nil), r.concat)
	}
	return r.concat(r.evalAll(e.parts, s, make([]any, 0, 8)))
}

func (r *renderer) concat(parts []any) any {
	var out strings.Builder
	for _, part := range parts {
		r.add(&out, r.text(part))
	}
	return out.String()
}

type conditionalExpr struct {
	at
	condition, then, otherwise expr
}

func (e *conditionalExpr) eval(r *renderer, s *scope) any {
	switch {
	case truth(r.eval(e.condition, s)):
		return r.eval(e.then, s)
	case e.otherwise != nil:
		return r.eval(e.otherwise, s)
	}
	nothing := r.undefinedBecause("the inline if was false and has no else")
	nothing.blank = true
	return nothing
}

type keyword struct {
	name  string
	value expr
}

type arguments struct {
	positional                   []expr
	keywords                     []keyword
	morePositional, moreKeywords expr // *args and **kwargs
}

// eval adds the plain arguments to positional, and returns the named ones too.
func (a *arguments) eval(r *renderer, s *scope, positional []any) ([]any, *value.Dict) {
	positional = r.evalAll(a.positional, s, positional)
	if a.morePositional != nil {
		positional = append(positional, r.items(r.eval(a.morePositional, s))...)
	}
	if a.keywords == nil && a.moreKeywords == nil {
		return positional, nil
	}
	keywords := value.NewDict()
	add := func(name, v any) {
		if keywords.Has(name) {
			fail("the argument %v is given twice", name)
		}
		r.spend(4)
		keywords.Set(name, v)
	}
	for _, given := range a.keywords {
		add(given.name, r.eval(given.value, s))
	}
	if a.moreKeywords != nil {
		for name, v := range as[*value.Dict](r.eval(a.moreKeywords, s), "what follows **").All() {
			add(as[string](name, "an argument's name"), v)
		}
	}
	return positional, keywords
}

type callExpr struct {
	at
	callee expr
	arguments
}

func (e *callExpr) eval(r *renderer, s *scope) any {
	callee := r.eval(e.callee, s)
	positional, keywords := e.arguments.eval(r, s, make([]any, 0, len(e.positional)))
	r.line = e.where()
	return r.call(callee, positional, keywords)
}

// filterExpr is a filter or a test. As in Jinja, an unknown one is no error in a branch that is not taken.
type filterExpr struct {
	at
	name    string
	isTest  bool
	operand expr
	arguments
}

func (e *filterExpr) eval(r *renderer, s *scope) any {
	positional, keywords := e.arguments.eval(r, s, append(make([]any, 0, 4), r.eval(e.operand, s)))
	r.line = e.where()
	if r.env.Holder != nil {
		positional[0] = r.releasedFor(e.name, positional[0])
	}
	return must(r.library.filter(e.name, e.isTest)).invoke(r, positional, keywords)
}

// captureExpr is the text that the body of a set, filter or load tag writes.
type captureExpr struct {
	at
	body []statement
}

func (e *captureExpr) eval(r *renderer, s *scope) any {
	text := r.capture(func() { r.exec(e.body, s.child()) })
	r.line = e.where()
	return text
}
