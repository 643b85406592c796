package jinja

import (
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// builtin is a filter, test, method or global function. A filter's or a method's first parameter is its subject.
type builtin struct {
	name              string
	parameters        []parameter
	variadic, options bool // it takes *args, **kwargs
	run               func(c *call) any
	work              Work
}

// define adds a builtin by its Python signature, such as "default|d(value, fallback=”, *args, **kwargs)".
func (t table) define(signature string, run func(c *call) any) {
	names, list, _ := strings.Cut(signature, "(")
	list, options := strings.CutSuffix(strings.TrimSuffix(list, ")"), "**kwargs")
	list, variadic := strings.CutSuffix(strings.TrimSuffix(list, ", "), "*args")
	p := parser{lexer: lexer{rest: "(" + list + ")}}", closer: "}}"}}
	p.advance()
	parameters := p.parameters()
	for name := range strings.SplitSeq(names, "|") {
		t[name] = &builtin{name: name, parameters: parameters, variadic: variadic, options: options, run: run}
	}
}

func (b *builtin) String() string { return "<built-in function " + b.name + ">" }

func (b *builtin) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	if !r.follows() {
		return b.call(r, positional, keywords)
	}
	work := b.workOn(positional)
	if work == Picks || work == loads {
		return b.call(r, positional, keywords)
	}
	// The copy lets the arguments of calls that follow nothing stay on the stack.
	return r.deriveCall(work, slices.Clone(positional), keywords, func(positional []any, keywords *value.Dict) any { return b.call(r, positional, keywords) })
}

func (b *builtin) call(r *renderer, positional []any, keywords *value.Dict) any {
	c := r.spareCall
	if r.spareCall = nil; c == nil {
		c = new(call)
	}
	*c = call{renderer: r, builtin: b}
	count := len(b.parameters)
	if len(positional) > count {
		if c.rest = slices.Clone(positional[count:]); !b.variadic {
			fail("%s got %d more arguments than it takes", b.name, len(c.rest))
		}
	}
	if keywords != nil || b.options {
		c.keywords = keywords.Clone()
	}
	c.args = append(c.few[:0], positional[:min(count, len(positional))]...)
	for _, p := range b.parameters[len(c.args):] {
		given, found := c.keywords.Delete(p.name)
		if !found && p.fallback == nil {
			fail("%s needs the argument %q", b.name, p.name)
		} else if !found {
			given = p.fallback.eval(r, nil)
		}
		c.args = append(c.args, given)
	}
	if !b.options && c.keywords.Len() > 0 {
		refuseKeyword(b.name, value.Str(c.keywords.Keys()[0]), b.parameters)
	}
	r.spend(stepsPerCall)
	result := b.run(c)
	r.spareCall = c
	if text, ok := result.(string); ok {
		r.reserveText(1, len(text))
	}
	return result
}

// call is a builtin's arguments, in the order of its parameters. It is used again once the builtin returns.
type call struct {
	*renderer
	builtin  *builtin
	args     []any
	rest     []any       // *args
	keywords *value.Dict // **kwargs
	few      [4]any      // saves an allocation for args
}

func (c *call) refuse(i int, wanted string) {
	fail("%s needs %s as its %s, but got %s", c.builtin.name, wanted, c.builtin.parameters[i].name, describe(c.args[i]))
}

// str returns an argument that has to be a string.
func (c *call) str(i int) string {
	if _, ok := c.args[i].(string); !ok {
		c.refuse(i, "a string")
	}
	return c.printed(i)
}

// printed returns any argument as text.
func (c *call) printed(i int) string {
	text := c.text(c.args[i])
	c.spend(len(text) / bytesScannedPerStep)
	return text
}

// octets returns an argument that is a string or bytes.
func (c *call) octets(i int) []byte {
	if data, ok := c.args[i].(value.Bytes); ok {
		c.spend(len(data) / bytesScannedPerStep)
		return []byte(data)
	}
	return []byte(c.str(i))
}

func (c *call) int(i int) int {
	whole, ok := asInt(c.args[i])
	if !ok {
		c.refuse(i, "an integer")
	}
	return whole
}

func (c *call) float(i int) float64 {
	number, ok := asFloat(c.args[i])
	if !ok {
		c.refuse(i, "a number")
	}
	return number
}

// fleeting notes that the result would be another one next time.
func (c *call) fleeting() {
	if c.env.Fleeting != nil {
		c.env.Fleeting()
	}
}

func (c *call) flag(i int) bool { return truth(c.args[i]) }

func (c *call) given(i int) bool { return c.args[i] != nil }

// each returns the items of an argument. They must not be changed.
func (c *call) each(i int) []any { return c.items(c.args[i]) }

func (c *call) dict(i int) *value.Dict {
	dict, ok := c.args[i].(*value.Dict)
	if !ok {
		c.refuse(i, "a dict")
	}
	return dict
}

type callable interface {
	invoke(r *renderer, positional []any, keywords *value.Dict) any
}

// closure is a callable that belongs to one rendering.
type closure func(positional []any, keywords *value.Dict) any

func (f closure) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	r.spend(stepsPerCall)
	return f(positional, keywords)
}

func (closure) String() string { return "<function>" }

// method is a builtin bound to its subject.
type method struct {
	*builtin
	self any
}

func (m *method) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	return m.builtin.invoke(r, append(append(make([]any, 0, 4), m.self), positional...), keywords)
}

func (m *method) String() string {
	return "<built-in method " + m.name + " of " + value.TypeName(m.self) + " object>"
}

func (r *renderer) call(callee any, positional []any, keywords *value.Dict) any {
	target, ok := callee.(callable)
	if !ok {
		fail("cannot call %s", describe(callee))
	}
	return target.invoke(r, positional, keywords)
}

// invoke hands plain values to f. An undefined one may pass through, as a default that
// is not needed does in Salt, but it is the cause if f prints it or fails.
func (f Func) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	r.spend(stepsPerFunction)
	var passed []*undefined
	e := exporter{r: r, undefined: func(v any) any {
		u := v.(*undefined)
		if u.blank {
			return ""
		}
		u.printed = false
		passed = append(passed, u)
		return u
	}}
	if keywords == nil {
		keywords = value.NewDict()
	}
	result, err := f(e.export(value.Tuple(positional)).(value.Tuple), e.export(keywords).(*value.Dict))
	for _, u := range passed {
		if err != nil || u.printed {
			u.raise()
		}
	}
	r.checkBudget() // f may have taken long
	return must(result, err)
}

func (f Function) invoke(r *renderer, positional []any, keywords *value.Dict) any {
	return r.deriveCall(f.Work, positional, keywords, func(positional []any, keywords *value.Dict) any { return f.Func.invoke(r, positional, keywords) })
}

func (Func) String() string { return "<function>" }
