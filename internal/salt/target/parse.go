package target

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"orch/internal/salt/source/suggest"
)

// The limits of an expression. Depth and terms count those of its node groups too.
const (
	maxLength = 1 << 20
	maxDepth  = 64
	maxTerms  = 4096
)

// SyntaxError is a malformed expression.
type SyntaxError struct {
	Expression string
	Column     int // in characters, from 1
	Err        error
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("target %.200q, column %d: %v", e.Expression, e.Column, e.Err)
}

func (e *SyntaxError) Unwrap() error { return e.Err }

// Parse reads an expression, in which N@ names one of groups. Its error is a *[SyntaxError].
func Parse(expression string, groups Groups) (*Expr, error) {
	p := parser{text: expression, groups: groups, expr: &Expr{text: expression}, terms: new(int)}
	var err error
	if p.expr.match, err = p.whole(); err != nil {
		return nil, err
	}
	return p.expr, nil
}

type parser struct {
	text    string
	token   token // the next one
	depth   int
	negated bool // by an odd number of `not`
	groups  Groups
	within  []string // the groups being expanded
	expr    *Expr
	terms   *int
}

func (p *parser) errorf(at token, format string, a ...any) error {
	return &SyntaxError{Expression: p.text, Column: utf8.RuneCountInString(p.text[:at.at]) + 1, Err: fmt.Errorf(format, a...)}
}

func (p *parser) advance() (err error) {
	if p.token, err = scan(p.text, p.token.at+len(p.token.text)); err != nil {
		return p.errorf(p.token, "%w", err)
	}
	return nil
}

func (p *parser) whole() (predicate, error) {
	if len(p.text) > maxLength {
		return nil, p.errorf(p.token, "it is longer than %d bytes", maxLength)
	}
	return p.enclosed(token{}, "")
}

// enclosed reads from after the current token up to closing, which is "" for the end.
func (p *parser) enclosed(opening token, closing string) (predicate, error) {
	var alternatives []predicate
	for more := true; more; more = p.token.text == "or" {
		if err := p.advance(); err != nil {
			return nil, err
		}
		alternative, err := p.conjunction()
		if err != nil {
			return nil, err
		}
		alternatives = append(alternatives, alternative)
	}
	switch p.token.text {
	case closing:
		return until(true, alternatives), nil
	case "":
		return nil, p.errorf(opening, `this "(" is never closed`)
	case ")":
		return nil, p.errorf(p.token, `this ")" closes nothing`)
	}
	return nil, p.errorf(p.token, `want "and", "or" or "not" before %.60q`, p.token.text)
}

func (p *parser) conjunction() (predicate, error) {
	var all []predicate
	for {
		next, err := p.operand()
		if err != nil {
			return nil, err
		}
		all = append(all, next)
		switch p.token.text {
		case "not": // `a not b` is `a and not b`
		case "and":
			if err := p.advance(); err != nil {
				return nil, err
			}
		default:
			return until(false, all), nil
		}
	}
}

// until is "or" when decisive is true, and "and" when it is false.
func until(decisive bool, operands []predicate) predicate {
	if len(operands) == 1 {
		return operands[0]
	}
	return func(n *trial) bool {
		for _, operand := range operands {
			if operand(n) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

func (p *parser) operand() (match predicate, err error) {
	first := p.token
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		return nil, p.errorf(first, "it nests more than %d levels deep", maxDepth)
	}
	switch first.text {
	case "":
		return nil, p.errorf(first, "want a role, an ID or a pattern here")
	case "and", "or", ")":
		return nil, p.errorf(first, "want a role, an ID or a pattern before %q", first.text)
	case "not":
		if err := p.advance(); err != nil {
			return nil, err
		}
		p.negated = !p.negated
		negated, err := p.operand()
		p.negated = !p.negated
		return func(n *trial) bool { return !negated(n) }, err
	case "(":
		if match, err = p.enclosed(first, ")"); err != nil {
			return nil, err
		}
	default:
		if *p.terms++; *p.terms > maxTerms {
			return nil, p.errorf(first, "it has more than %d terms; list IDs as L@a,b,c", maxTerms)
		}
		if match, err = p.term(first); err != nil {
			return nil, p.errorf(first, "%w", err)
		}
	}
	return match, p.advance()
}

func (p *parser) group(name string) (predicate, error) {
	text, found := p.groups[name]
	if !found {
		return nil, fmt.Errorf("there is no node group %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(p.groups))))
	}
	if slices.Contains(p.within, name) {
		return nil, fmt.Errorf("the node group %q contains itself", name)
	}
	inner := *p
	inner.text, inner.token, inner.within = text, token{}, append(slices.Clone(p.within), name)
	match, err := inner.whole()
	if err != nil {
		return nil, fmt.Errorf("in the node group %q: %w", name, err)
	}
	return match, nil
}
