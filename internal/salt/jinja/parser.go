package jinja

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// template is a parsed file. It is never changed, so renderings share it.
type template struct {
	text    string
	body    []statement
	blocks  []*blockStatement
	filters []*filterExpr // and tests
}

type syntaxError struct {
	line int
	err  error
}

func failAt(line int, format string, args ...any) {
	panic(syntaxError{line, fmt.Errorf(format, args...)})
}

type parser struct {
	lexer      lexer
	token      token
	depth      int
	inLoop     bool
	openMacros []*macroDefinition
	blocks     []*blockStatement
	used       []*filterExpr
}

func parse(name, text string) (parsed *template, err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case syntaxError:
			err = &source.Error{Position: source.At(name, text, raised.line), Err: raised.err}
		default:
			panic(raised)
		}
	}()
	if len(text) > MaxText {
		failAt(0, "the template is larger than the limit of %d MiB", MaxText>>20)
	}
	p := &parser{lexer: lexer{rest: strings.TrimSuffix(text, "\n"), line: 1}}
	p.advance()
	body, _ := p.statements(token{})
	return &template{text, body, p.blocks, p.used}, nil
}

func (p *parser) advance() token {
	current := p.token
	p.token = p.lexer.next()
	return current
}

func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next()
}

// is reports whether the token is this operator or word.
func (t token) is(text string) bool {
	return (t.kind == tokenOperator || t.kind == tokenName) && t.text == text
}

func (p *parser) skip(text string) bool {
	found := p.token.is(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) unexpected(wanted string) {
	failAt(p.token.line, "expected %s, but found %s", wanted, p.token)
}

func (p *parser) expect(text string) {
	if !p.skip(text) {
		p.unexpected(`"` + text + `"`)
	}
}

func (p *parser) name() string {
	if p.token.kind != tokenName {
		p.unexpected("a name")
	}
	return p.advance().text
}

func (p *parser) closeTag() {
	if p.token.kind != tokenClose {
		p.unexpected("the end of the tag")
	}
	p.advance()
}

// deepen counts a level of nesting. Whoever calls it puts p.depth back.
func (p *parser) deepen() {
	if p.depth++; p.depth > MaxNesting {
		failAt(p.token.line, "tags and expressions nest past the limit of %d levels", MaxNesting)
	}
}

// body closes the tag opener, and parses up to one of ends, whose name it returns.
func (p *parser) body(opener token, ends ...string) ([]statement, string) {
	p.skip(":")
	p.closeTag()
	p.deepen()
	body, end := p.statements(opener, ends...)
	p.depth--
	return body, end
}

func (p *parser) statements(opener token, ends ...string) ([]statement, string) {
	var body []statement
	for {
		switch next := p.advance(); next.kind {
		case tokenText:
			body = append(body, &textStatement{at(next.line), next.text})
		case tokenOpenPrint:
			body = append(body, &printStatement{at(next.line), p.tuple(p.expression)})
			p.closeTag()
		case tokenOpenTag:
			tag := p.token
			if slices.Contains(ends, p.name()) {
				return body, tag.text
			}
			parsed := p.tag(tag)
			if parsed == nil {
				misplaced(tag, opener, ends)
			}
			body = append(body, parsed)
			p.closeTag()
		default:
			if len(ends) > 0 {
				failAt(opener.line, "this %s is never closed with {%% %s %%}", opener.text, ends[len(ends)-1])
			}
			return body, ""
		}
	}
}

func misplaced(tag, opener token, ends []string) {
	if strings.HasPrefix(tag.text, "end") || tag.text == "else" || tag.text == "elif" {
		if len(ends) == 0 {
			failAt(tag.line, "this %s belongs to no open tag", tag.text)
		}
		failAt(tag.line, "found %s, but the %s on line %d needs {%% %s %%} first", tag.text, opener.text, opener.line, ends[len(ends)-1])
	}
	known := strings.Fields(`for if set do with filter macro call include import from extends block break continue raw print
		import_yaml import_json import_text load_yaml load_json load_text profile autoescape`)
	failAt(tag.line, "there is no tag %q%s", tag.text, suggest.Hint(tag.text, append(known, ends...)))
}
