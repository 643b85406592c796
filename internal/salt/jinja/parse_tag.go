package jinja

import (
	"slices"
	"strings"
)

// tag parses what follows a tag's name, up to its last %}. It returns nil for an unknown name.
func (p *parser) tag(tag token) statement {
	line := at(tag.line)
	switch tag.text {
	case "if":
		return p.ifTag(tag)
	case "for":
		return p.forTag(tag)
	case "set":
		return p.setTag(tag)
	case "do":
		return &doStatement{line, p.tuple(p.expression)}
	case "print":
		return &printStatement{line, p.expression()}
	case "with":
		return p.withTag(tag)
	case "filter":
		content := &captureExpr{at: line}
		filtered := p.filters(p.filter(content))
		content.body = p.closedBody(tag, "endfilter")
		return &printStatement{line, filtered}
	case "macro":
		definition := &macroDefinition{at: line, name: p.name()}
		definition.parameters = p.parameters()
		return &setStatement{line, &target{name: definition.name}, p.macroBody(tag, definition)}
	case "call":
		return p.callTag(tag)
	case "break", "continue":
		if !p.inLoop {
			failAt(tag.line, "this %s is not inside a for loop", tag.text)
		}
		return &jumpStatement{line, tag.text == "break"}
	case "load_yaml", "load_json", "load_text":
		p.expect("as")
		names := p.targets()
		content := &captureExpr{line, p.closedBody(tag, "endload")}
		return &setStatement{line, names, &filterExpr{at: line, name: tag.text, operand: content}}
	case "profile":
		p.expect("as")
		p.expression()
		body, _ := p.body(tag, "endprofile")
		return &ifStatement{at: line, otherwise: body}
	case "autoescape":
		if enabled, ok := p.expression().(*constant); !ok || truth(enabled.value) {
			failAt(tag.line, "autoescape is not supported; use the escape filter on each value")
		}
		body, _ := p.body(tag, "endautoescape")
		return &withStatement{at: line, body: body}
	}
	return p.fileTag(tag)
}

// closedBody parses a body that break and continue cannot leave.
func (p *parser) closedBody(opener token, end string) []statement {
	inLoop := p.inLoop
	p.inLoop = false
	body, _ := p.body(opener, end)
	p.inLoop = inLoop
	return body
}

func (p *parser) ifTag(tag token) statement {
	parsed := &ifStatement{at: at(tag.line)}
	end := "elif"
	for end == "elif" {
		next := branch{at: at(p.token.line), condition: p.tuple(p.or)}
		next.body, end = p.body(tag, "elif", "else", "endif")
		parsed.branches = append(parsed.branches, next)
	}
	if end == "else" {
		parsed.otherwise, _ = p.body(tag, "endif")
	}
	return parsed
}

func (p *parser) forTag(tag token) statement {
	parsed := &forStatement{at: at(tag.line), target: p.targets()}
	p.expect("in")
	parsed.items = p.tuple(p.or)
	if p.skip("if") {
		parsed.condition = p.expression()
	}
	parsed.recursive = p.skip("recursive")
	inLoop := p.inLoop
	p.inLoop = true
	body, end := p.body(tag, "else", "endfor")
	parsed.body, p.inLoop = body, inLoop
	if end == "else" {
		parsed.otherwise, _ = p.body(tag, "endfor")
	}
	return parsed
}

func (p *parser) setTag(tag token) statement {
	parsed := &setStatement{at: at(tag.line), target: p.targets()}
	if p.skip("=") {
		parsed.value = p.tuple(p.expression)
		return parsed
	}
	content := &captureExpr{at: parsed.at}
	parsed.value = p.filters(content)
	if p.token.kind != tokenClose {
		p.unexpected(`"="`)
	}
	content.body = p.closedBody(tag, "endset")
	return parsed
}

// targets parses what is assigned to: a, or a.b, or a, (b, c).
func (p *parser) targets() *target {
	first := p.target()
	if !p.token.is(",") {
		return first
	}
	group := &target{members: []*target{first}}
	for p.skip(",") && !p.token.is("in") && !p.token.is(")") && !p.token.is("=") {
		group.members = append(group.members, p.target())
	}
	return group
}

func (p *parser) target() *target {
	if p.skip("(") {
		p.deepen()
		group := p.targets()
		p.depth--
		p.expect(")")
		return group
	}
	if _, isConstant := namedConstant(p.token.text); isConstant {
		p.unexpected("a name to assign to")
	}
	parsed := &target{name: p.name()}
	if p.skip(".") {
		parsed.attribute = p.name()
	}
	return parsed
}

func (p *parser) withTag(tag token) statement {
	parsed := &withStatement{at: at(tag.line)}
	for p.token.kind != tokenClose {
		if len(parsed.assignments) > 0 {
			p.expect(",")
		}
		names := p.targets()
		p.expect("=")
		parsed.assignments = append(parsed.assignments, setStatement{parsed.at, names, p.expression()})
	}
	parsed.body, _ = p.body(tag, "endwith")
	return parsed
}

func (p *parser) parameters() []parameter {
	var parameters []parameter
	p.expect("(")
	p.separated(")", func() {
		next := parameter{name: p.name()}
		if p.skip("=") {
			next.fallback = p.expression()
		} else if len(parameters) > 0 && parameters[len(parameters)-1].fallback != nil {
			failAt(p.token.line, "the parameter %s needs a default, as it follows one that has a default", next.name)
		}
		parameters = append(parameters, next)
	})
	return parameters
}

func (p *parser) macroBody(tag token, definition *macroDefinition) expr {
	p.openMacros = append(p.openMacros, definition)
	definition.body = p.closedBody(tag, "end"+tag.text)
	p.openMacros = p.openMacros[:len(p.openMacros)-1]
	return definition
}

func (p *parser) callTag(tag token) statement {
	caller := &macroDefinition{at: at(tag.line), name: "caller"}
	if p.token.is("(") {
		caller.parameters = p.parameters()
	}
	call, isCall := p.expression().(*callExpr)
	if !isCall {
		failAt(tag.line, "a call tag needs a call of a macro, such as {%% call name() %%}")
	}
	call.keywords = append(call.keywords, keyword{"caller", p.macroBody(tag, caller)})
	return &printStatement{caller.at, call}
}

// fileTag parses the tags that reach into other files.
func (p *parser) fileTag(tag token) statement {
	line := at(tag.line)
	switch tag.text {
	case "include":
		parsed := &includeStatement{at: line, names: p.expression()}
		if parsed.optional = p.skip("ignore"); parsed.optional {
			p.expect("missing")
		}
		parsed.withContext = p.context(true)
		return parsed
	case "import", "import_yaml", "import_json", "import_text":
		parsed := &importStatement{at: line, name: p.expression(), format: strings.TrimPrefix(tag.text[len("import"):], "_")}
		p.expect("as")
		parsed.alias = p.name()
		parsed.withContext = p.context(false)
		return parsed
	case "from":
		return p.fromTag(line)
	case "extends":
		return &extendsStatement{line, p.expression()}
	case "block":
		return p.blockTag(tag)
	}
	return nil
}

func (p *parser) atContext() bool {
	return (p.token.is("with") || p.token.is("without")) && p.peek().is("context")
}

func (p *parser) context(usual bool) bool {
	if !p.atContext() {
		return usual
	}
	with := p.advance().is("with")
	p.advance()
	return with
}

func (p *parser) fromTag(line at) statement {
	parsed := &importStatement{at: line, name: p.expression()}
	p.expect("import")
	for more := true; more && !p.atContext(); more = p.skip(",") {
		name := p.name()
		if strings.HasPrefix(name, "_") {
			failAt(int(line), "%s cannot be imported, because its name starts with an underscore", name)
		}
		alias := name
		if p.skip("as") {
			alias = p.name()
		}
		parsed.members = append(parsed.members, importedName{name, alias})
	}
	parsed.withContext = p.context(false)
	return parsed
}

func (p *parser) blockTag(tag token) statement {
	parsed := &blockStatement{at: at(tag.line), name: p.name(), scoped: p.skip("scoped"), required: p.skip("required")}
	if slices.ContainsFunc(p.blocks, func(other *blockStatement) bool { return other.name == parsed.name }) {
		failAt(tag.line, "the block %s is defined twice", parsed.name)
	}
	p.blocks = append(p.blocks, parsed)
	parsed.body = p.closedBody(tag, "endblock")
	p.skip(parsed.name)
	return parsed
}
