package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// separated parses items with commas between them, and then closer.
func (p *parser) separated(closer string, item func()) {
	for !p.skip(closer) {
		item()
		if !p.token.is(closer) && !p.skip(",") {
			p.unexpected(`"," or "` + closer + `"`)
		}
	}
}

// tuple parses one item, or several with commas and no parentheses.
func (p *parser) tuple(item func() expr) expr {
	first := item()
	if !p.token.is(",") {
		return first
	}
	items := []expr{first}
	for p.skip(",") && p.token.kind != tokenClose && !p.token.is(")") {
		items = append(items, item())
	}
	return &sequenceExpr{items: items, isTuple: true}
}

func (p *parser) expression() expr {
	depth := p.depth
	p.deepen()
	parsed := p.or()
	for p.token.is("if") {
		p.deepen()
		choice := &conditionalExpr{at: at(p.advance().line), then: parsed, condition: p.or()}
		if p.skip("else") {
			choice.otherwise = p.expression()
		}
		parsed = choice
	}
	p.depth = depth
	return parsed
}

// chain parses operands joined, from the left, by any of operators.
func (p *parser) chain(operand func() expr, operators ...string) expr {
	depth := p.depth
	left := operand()
	for slices.ContainsFunc(operators, p.token.is) {
		p.deepen()
		operator := p.advance()
		left = &binaryExpr{at(operator.line), operator.text, left, operand()}
	}
	p.depth = depth
	return left
}

func (p *parser) or() expr      { return p.chain(p.and, "or") }
func (p *parser) and() expr     { return p.chain(p.not, "and") }
func (p *parser) sum() expr     { return p.chain(p.concatenation, "+", "-") }
func (p *parser) product() expr { return p.chain(p.power, "*", "/", "//", "%") }
func (p *parser) power() expr   { return p.chain(p.filtered, "**") }

func (p *parser) not() expr {
	if p.token.is("not") {
		return p.prefixed(p.not)
	}
	first := p.sum()
	var links []comparison
	for {
		operator := p.token.text
		if p.token.is("not") && p.peek().is("in") {
			operator = "not in"
			p.advance()
		} else if !slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, p.token.is) {
			break
		}
		links = append(links, comparison{at(p.advance().line), operator, p.sum()})
	}
	if links == nil {
		return first
	}
	return &compareExpr{first, links}
}

func (p *parser) prefixed(operand func() expr) expr {
	p.deepen()
	operator := p.advance()
	parsed := &unaryExpr{at(operator.line), operator.text, operand()}
	p.depth--
	return parsed
}

func (p *parser) concatenation() expr {
	line, first := at(p.token.line), p.product()
	if !p.token.is("~") {
		return first
	}
	parts := []expr{first}
	for p.skip("~") {
		parts = append(parts, p.product())
	}
	return &concatExpr{line, parts}
}

// filtered parses an operand with the filters and tests that follow it.
func (p *parser) filtered() expr {
	depth := p.depth
	for parsed := p.signed(); ; p.deepen() {
		switch {
		case p.skip("|"):
			parsed = p.filter(parsed)
		case p.skip("is"):
			parsed = p.test(parsed)
		case p.token.is("("):
			parsed = &callExpr{at(p.token.line), parsed, p.arguments()}
		default:
			p.depth = depth
			return parsed
		}
	}
}

func (p *parser) signed() expr {
	if p.token.is("-") || p.token.is("+") {
		return p.prefixed(p.signed)
	}
	return p.postfixed()
}

func (p *parser) filters(operand expr) expr {
	depth := p.depth
	for p.skip("|") {
		p.deepen()
		operand = p.filter(operand)
	}
	p.depth = depth
	return operand
}

func (p *parser) filter(operand expr) *filterExpr {
	parsed := &filterExpr{at: at(p.token.line), name: p.name(), operand: operand}
	p.used = append(p.used, parsed)
	for p.skip(".") {
		parsed.name += "." + p.name()
	}
	if p.token.is("(") {
		parsed.arguments = p.arguments()
	}
	return parsed
}

func (p *parser) test(operand expr) expr {
	negated := p.skip("not")
	hasParentheses := p.peek().is("(")
	parsed := p.filter(operand)
	parsed.isTest = true
	startsValue := p.token.kind == tokenName || p.token.kind == tokenString || p.token.kind == tokenNumber || p.token.is("[") || p.token.is("{")
	if !hasParentheses && startsValue && !slices.ContainsFunc([]string{"else", "or", "and", "if"}, p.token.is) {
		parsed.positional = []expr{p.postfixed()}
	}
	if negated {
		return &unaryExpr{parsed.at, "not", parsed}
	}
	return parsed
}

func (p *parser) postfixed() expr {
	depth := p.depth
	for parsed := p.primary(); ; p.deepen() {
		switch line := at(p.token.line); {
		case p.skip("."):
			if p.token.kind == tokenNumber {
				parsed = &itemExpr{line, parsed, p.primary()}
			} else {
				parsed = &attributeExpr{line, parsed, p.name()}
			}
		case p.skip("["):
			parsed = p.subscript(line, parsed)
			p.expect("]")
		case p.token.is("("):
			parsed = &callExpr{line, parsed, p.arguments()}
		default:
			p.depth = depth
			return parsed
		}
	}
}

func (p *parser) subscript(line at, operand expr) expr {
	var bounds [3]expr
	if !p.token.is(":") {
		if bounds[0] = p.tuple(p.expression); !p.token.is(":") {
			return &itemExpr{line, operand, bounds[0]}
		}
	}
	for i := 1; i < len(bounds) && p.skip(":"); i++ {
		if !p.token.is(":") && !p.token.is("]") {
			bounds[i] = p.expression()
		}
	}
	return &sliceExpr{line, operand, bounds}
}

func (p *parser) arguments() arguments {
	var parsed arguments
	p.expect("(")
	p.separated(")", func() {
		switch {
		case parsed.morePositional == nil && p.skip("*"):
			parsed.morePositional = p.expression()
		case parsed.moreKeywords == nil && p.skip("**"):
			parsed.moreKeywords = p.expression()
		case p.token.kind == tokenName && p.peek().is("="):
			name := p.name()
			p.advance()
			parsed.keywords = append(parsed.keywords, keyword{name, p.expression()})
		case len(parsed.keywords) > 0 || parsed.morePositional != nil || parsed.moreKeywords != nil:
			p.unexpected("name=value, because plain arguments come first")
		default:
			parsed.positional = append(parsed.positional, p.expression())
		}
	})
	return parsed
}

func namedConstant(name string) (any, bool) {
	switch name {
	case "true", "True":
		return true, true
	case "false", "False":
		return false, true
	}
	return nil, name == "none" || name == "None"
}

func (p *parser) primary() expr {
	switch first := p.token; {
	case first.kind == tokenName:
		if named, found := namedConstant(p.name()); found {
			return &constant{named}
		}
		for _, open := range p.openMacros {
			open.notice(first.text)
		}
		return &nameExpr{at(first.line), first.text}
	case first.kind == tokenString:
		var text strings.Builder
		for p.token.kind == tokenString {
			text.WriteString(p.advance().text)
		}
		return &constant{text.String()}
	case first.kind == tokenNumber:
		return &constant{numberLiteral(p.advance())}
	case p.skip("("):
		if p.skip(")") {
			return &sequenceExpr{isTuple: true}
		}
		inner := p.tuple(p.expression)
		p.expect(")")
		return inner
	case p.skip("["):
		list := &sequenceExpr{}
		p.separated("]", func() { list.items = append(list.items, p.expression()) })
		return list
	case p.skip("{"):
		dict := &dictExpr{}
		p.separated("}", func() {
			key := p.expression()
			p.expect(":")
			dict.entries = append(dict.entries, [2]expr{key, p.expression()})
		})
		return dict
	}
	p.unexpected("a value")
	return nil
}

func numberLiteral(t token) any {
	base := 10
	if strings.ContainsAny(t.text, "xXoObB") {
		base = 0
	}
	if whole, ok := parseInt(t.text, base); ok {
		return whole
	}
	number, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		failAt(t.line, "%.40s is not a number that a template can hold", t.text)
	}
	return number
}
