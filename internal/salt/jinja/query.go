package jinja

import (
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// query is a compiled JMESPath expression. The Go libraries for JMESPath work on maps, so a
// wildcard would come back in another order each time, and a managed file would never settle.
type query func(current any) any

func queryFilters(t table) {
	t.define("json_query(data, expr)", func(c *call) any {
		c.spend(stepsPerCall * len(c.str(1)))
		p := &queryParser{renderer: c.renderer, cursor: cursor{c.str(1)}}
		compiled := p.expression(0)
		if p.peek() != "" {
			p.refuse()
		}
		return compiled(defined(c.args[0]))
	})
}

type queryParser struct {
	*renderer
	cursor
	depth int
}

// How tightly each operator binds. A projection takes in all that binds as tightly as bindsProjected.
const (
	bindsFlatten   = 9
	bindsProjected = 10
	bindsStar      = 20
	bindsFilter    = 21
	bindsDot       = 40
	bindsNot       = 45
	bindsBracket   = 55
)

func queryBinding(operator string) int {
	switch operator {
	case "|":
		return 1
	case "||":
		return 2
	case "&&":
		return 3
	case "==", "!=", "<", "<=", ">", ">=":
		return 5
	case "[]":
		return bindsFlatten
	case "[?":
		return bindsFilter
	case ".":
		return bindsDot
	case "[":
		return bindsBracket
	}
	return 0
}

// peek returns the next operator, or else the next byte.
func (p *queryParser) peek() string {
	p.span(" \t\n")
	if pair := p.rest[:min(2, len(p.rest))]; queryBinding(pair) > 0 {
		return pair
	}
	return p.rest[:min(1, len(p.rest))]
}

func (p *queryParser) skip(symbol string) (found bool) {
	if p.peek() == symbol || len(symbol) > 1 {
		p.rest, found = strings.CutPrefix(p.rest, symbol)
	}
	return found
}

func (p *queryParser) refuse() { fail("json_query cannot read its expression from %.20q on", p.rest) }

func (p *queryParser) expect(symbol string) {
	if !p.skip(symbol) {
		p.refuse()
	}
}

func (p *queryParser) expression(binding int) query {
	depth := p.depth
	p.deepen()
	left := p.operand()
	for ; queryBinding(p.peek()) > binding; p.deepen() {
		left = p.after(left)
	}
	p.depth = depth
	return p.counted(left)
}

func (p *queryParser) deepen() {
	if p.depth++; p.depth > MaxNesting {
		fail("json_query's expression nests past the limit of %d levels", MaxNesting)
	}
}

func (p *queryParser) counted(q query) query {
	return func(current any) any {
		p.spend(stepsPerCall)
		return q(current)
	}
}

func piped(first, second query) query { return func(current any) any { return second(first(current)) } }

func fixed(v any) query { return func(any) any { return v } }

// matters is JMESPath's truth, in which zero is true.
func matters(v any) bool { return truth(v) || isNumber(v) && v != false }

func (p *queryParser) operand() query {
	switch {
	case p.skip("@"), p.peek() == "[]", p.peek() == "[?":
		return itself
	case p.skip("*"):
		return p.projection(func(current any) ([]any, bool) {
			dict, ok := current.(*value.Dict)
			return p.dictValues(dict), ok
		}, bindsStar)
	case p.skip("!"):
		return piped(p.expression(bindsNot), func(v any) any { return !matters(v) })
	case p.skip("&"):
		return fixed(p.expression(0))
	case p.skip("("):
		inner := p.expression(0)
		p.expect(")")
		return inner
	case p.skip("["):
		return p.bracket()
	case p.skip("{"):
		return p.dictOf()
	case p.peek() == "'":
		return fixed(p.quoted())
	case p.peek() == "`":
		text := p.quoted()
		if literal, err := value.ParseJSON([]byte(text)); err == nil {
			return fixed(literal)
		}
		return fixed(text)
	}
	name := p.name()
	if p.skip("(") {
		return p.function(name, p.list(")"))
	}
	return func(current any) any {
		dict, _ := current.(*value.Dict)
		return dict.At(name)
	}
}

func (p *queryParser) quoted() string {
	mark := p.rest[:1]
	for at := 1; at < len(p.rest); at++ {
		if p.rest[at] == '\\' {
			at++
		} else if text := p.rest[1:at]; p.rest[at] == mark[0] {
			p.rest = p.rest[at+1:]
			return strings.ReplaceAll(text, `\`+mark, mark)
		}
	}
	p.refuse()
	return ""
}

func (p *queryParser) name() string {
	if p.peek() == `"` {
		return p.quoted()
	}
	name := p.rest[:len(p.rest)-len(strings.TrimLeftFunc(p.rest, isWordRune))]
	if name == "" || isDigit(name[0]) {
		p.refuse()
	}
	p.rest = p.rest[len(name):]
	return name
}

// list parses expressions up to closer, as a query that gives a list of their results.
func (p *queryParser) list(closer string) query {
	var members []query
	for more := true; more; more = p.skip(",") {
		members = append(members, p.expression(0))
	}
	p.expect(closer)
	return func(current any) any {
		results := value.NewList()
		for _, member := range members {
			results.Append(member(current))
		}
		return results
	}
}

func unlessNone(q query) query {
	return func(current any) any {
		if current == nil {
			return nil
		}
		return q(current)
	}
}

func (p *queryParser) dictOf() query {
	var keys []string
	var members []query
	for more := true; more; more = p.skip(",") {
		keys = append(keys, p.name())
		p.expect(":")
		members = append(members, p.expression(0))
	}
	p.expect("}")
	return unlessNone(func(current any) any {
		dict := value.NewDict()
		for i, member := range members {
			dict.Set(keys[i], member(current))
		}
		return dict
	})
}

// bracket parses what follows a [: a wildcard, an index, a slice, or a list to build.
func (p *queryParser) bracket() query {
	if p.skip("*]") {
		return p.projection(value.Items, bindsStar)
	} else if !strings.ContainsAny(p.peek(), "-:0123456789") {
		return unlessNone(p.list("]"))
	}
	var bounds [3]any
	colons := 0
	for ; ; colons++ {
		if bound, err := strconv.Atoi(strings.TrimSpace(p.span(" -0123456789"))); err == nil {
			bounds[colons] = bound
		}
		if colons == len(bounds)-1 || !p.skip(":") {
			break
		}
	}
	p.expect("]")
	if index, isIndex := bounds[0].(int); isIndex && colons == 0 {
		return func(current any) any {
			items, _ := value.Items(current)
			item, _ := nth(items, index)
			return item
		}
	}
	return p.projection(func(current any) ([]any, bool) {
		items, ok := value.Items(current)
		return sliceOf(items, bounds), ok
	}, bindsStar)
}

// projection applies the steps that follow to each of the members, and drops those that give None.
func (p *queryParser) projection(members func(any) ([]any, bool), binding int) query {
	each := query(itself)
	if p.skip(".") || queryBinding(p.peek()) >= bindsProjected {
		each = p.expression(binding)
	}
	return func(current any) any {
		items, ok := members(current)
		if !ok {
			return nil
		}
		results := value.NewList()
		for _, item := range items {
			if result := each(item); result != nil {
				p.extend(results, result)
			}
		}
		p.spend(len(items))
		return results
	}
}

// after parses an operator and its right side.
func (p *queryParser) after(left query) query {
	operator := p.peek()
	p.skip(operator)
	switch operator {
	case "[":
		return piped(left, p.bracket())
	case "[]":
		return piped(left, p.projection(p.flattened, bindsFlatten))
	case "[?":
		condition := p.expression(0)
		p.expect("]")
		return piped(left, p.projection(func(current any) ([]any, bool) {
			items, ok := value.Items(current)
			return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !matters(condition(item)) }), ok
		}, bindsFilter))
	}
	right := p.expression(queryBinding(operator))
	if operator == "." || operator == "|" {
		return piped(left, right)
	}
	return func(current any) any {
		a := left(current)
		if isAnd := operator == "&&"; isAnd || operator == "||" {
			if matters(a) != isAnd {
				return a
			}
			return right(current)
		}
		b := right(current)
		if kind := queryType(a); kind != queryType(b) || kind != "number" && kind != "string" {
			if operator != "==" && operator != "!=" {
				return nil
			} else if kind != queryType(b) {
				return operator == "!="
			}
		}
		return p.holds(operator, a, b)
	}
}

func (r *renderer) flattened(current any) ([]any, bool) {
	items, ok := value.Items(current)
	flat := value.NewList()
	for _, item := range items {
		inner, isList := value.Items(item)
		if !isList {
			inner = []any{item}
		}
		r.extend(flat, inner...)
	}
	return flat.Items, ok
}
