package sls

import (
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// state is an ID with what is declared under it.
type state struct {
	id           string
	unit         *unit
	at           location
	declarations []*declaration // one for each module
}

// declaration is one module's function and arguments under an ID.
type declaration struct {
	state            *state
	module, function string
	functionAt       int        // how many arguments come before the function in Salt's form
	arguments        []argument // as written; of two with one key, the last wins
	at               location
}

type argument struct {
	key        string
	value      any
	references []reference // instead of value, when key is a requisite
	at         location
}

// reference is an entry under a requisite.
type reference struct {
	module  string // also "sls", or "id" for any module
	name    string
	written any
	at      location
	// inverted is set on one that was made from an _in form.
	inverted bool
	// echoes is how many more times Salt's lowstate lists it.
	echoes int
}

// precedence ranks the requisites that order states. It is -1 for any other key.
func precedence(key string) int {
	return slices.Index([]string{
		"onfail", "onfail_any", "onfail_all", "require", "require_any",
		"onchanges", "onchanges_any", "watch", "watch_any", "prereq",
	}, key)
}

// isDirect reports whether key is a requisite that stays on the state that has it.
func isDirect(key string) bool { return key == "listen" || precedence(key) >= 0 }

// isIndirect reports whether key is a requisite that changes another state, or copies from one.
func isIndirect(key string) bool {
	switch key {
	case "require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "listen_in", "use", "use_in":
		return true
	}
	return false
}

// IsKeyword reports whether key is an argument that the compiler acts on, and that no state function gets.
func IsKeyword(key string) bool {
	return isDirect(key) || isIndirect(key) || key == "names" || key == "order"
}

// indexOf returns the index of the last argument called key, or -1.
func indexOf(arguments []argument, key string) int {
	for i := len(arguments) - 1; i >= 0; i-- {
		if arguments[i].key == key {
			return i
		}
	}
	return -1
}

func (s *state) declared(module string) *declaration {
	for _, d := range s.declarations {
		if d.module == module {
			return d
		}
	}
	return nil
}

// readState returns nil for an ID that is at fault, or that Salt passes over.
func (c *compiler) readState(u *unit, key, body any, at location) *state {
	id, ok := key.(string)
	if !ok {
		c.fail(at, "the ID %s is %s; put it in quotes", value.Repr(key), describe(key))
		return nil
	} else if strings.HasPrefix(id, "__") {
		return nil
	}
	if short, ok := body.(string); ok && strings.Contains(short, ".") {
		body = value.NewDict(short, value.NewList())
	}
	modules, ok := body.(*value.Dict)
	if !ok {
		c.fail(at, `the ID %q must hold a state function, as in "file.managed:", but it is %s`, id, describe(body))
		return nil
	}
	s := &state{id: id, unit: u, at: at}
	// Salt takes "module:" before "module.function:", and numbers them so.
	for _, withFunction := range []bool{false, true} {
		for m, at := range at.members(modules) {
			if key := value.Str(m.key); strings.Contains(key, ".") == withFunction && !strings.HasPrefix(key, "__") {
				c.readDeclaration(s, key, m.value, at)
			}
		}
	}
	return s
}

func (c *compiler) readDeclaration(s *state, key string, body any, at location) {
	if body == nil {
		c.fail(at, `%s has a colon but no arguments; drop the colon, or write "%[1]s: []"`, key)
		return
	}
	c.checkArgumentName(key, at)
	items := c.list("the arguments of "+key, body, at)
	d := &declaration{state: s, at: at, arguments: make([]argument, 0, len(items)+1)}
	d.module, d.function, _ = strings.Cut(key, ".")
	if (key == "require" || key == "watch") && !slices.ContainsFunc(items, func(item any) bool { _, isWord := item.(string); return isWord }) {
		d.function, items = besideFunction, nil
	}
	if s.declared(d.module) != nil {
		c.fail(at, "the ID %q has two %s states; give one an ID of its own", s.id, d.module)
		return
	}
	s.declarations = append(s.declarations, d)
	for i, item := range items {
		at := at.child(i)
		word, isWord := item.(string)
		switch {
		case !isWord:
			d.arguments = c.readArguments(d.arguments, item, at)
		case d.function != "" || strings.Contains(strings.TrimSpace(word), " "):
			c.fail(at, `%q is not an argument; write it as "key: value", with a space after the colon`, word)
		default:
			c.checkArgumentName(word, at)
			d.function, d.functionAt = word, len(d.arguments)
		}
	}
	if key != d.module {
		d.functionAt = len(d.arguments)
	}
}

// readArguments appends what one entry of an argument list holds.
func (c *compiler) readArguments(arguments []argument, item any, at location) []argument {
	dict, ok := item.(*value.Dict)
	if !ok && item != nil {
		c.warn(at, `this entry is %s and is ignored; write an argument as "key: value"`, describe(item))
	}
	first := len(arguments)
	for m, at := range at.members(dict) {
		c.checkArgumentName(m.key, at)
		a := argument{key: value.Str(m.key), value: m.value, at: at}
		switch {
		case isDirect(a.key) && dict.Len() > 1 && len(arguments) == first:
			c.fail(at, `this entry holds more than %s; put "- " before each argument and each requisite`, a.key)
		case isDirect(a.key):
			a.references = c.readReferences(a, c.list(a.key, a.value, at))
		case isIndirect(a.key):
			a.references = c.readReferences(a, c.indirectEntries(a))
		case a.key == "names":
			c.list(a.key, a.value, at)
		case takesText(a.key):
			a.value = at.spelt(a.value)
		}
		arguments = append(arguments, a)
	}
	return arguments
}

// takesText reports whether states use an argument of this name as text, so that 1.10 must not become 1.1.
func takesText(argument string) bool {
	switch argument {
	case "name", "version", "pkgs", "rev", "branch", "contents", "content", "text", "repl", "value", "key_values", "env", "password":
		return true
	}
	return false
}

// indirectEntries returns the entries of an _in form, which Salt takes as a mapping too.
func (c *compiler) indirectEntries(a argument) []any {
	items, isList := value.Items(a.value)
	if dict, ok := a.value.(*value.Dict); ok {
		for key, v := range dict.All() {
			items = append(items, value.NewDict(key, v))
		}
	} else if !isList && a.value != nil {
		c.fail(a.at, `%s must be a list, but it is %s; put "- " before each target`, a.key, describe(a.value))
	}
	return items
}

func (c *compiler) readReferences(a argument, items []any) []reference {
	references := make([]reference, 0, len(items))
	for i, item := range items {
		at := a.at.child(i)
		m, ok := sole(item)
		if name, bare := item.(string); bare {
			m, ok = member{"id", name}, true
		}
		module := value.Str(m.key)
		name, isText := m.value.(string)
		switch before, _, dot := strings.Cut(module, "."); {
		case !ok:
			c.fail(at, `an entry of %s must be an ID or one "module: ID", but it is %s`, a.key, value.Repr(item))
		case dot:
			c.fail(at, "a requisite names a module without its function; did you mean %q?", before)
		case !isText && (m.value != nil || !isDirect(a.key)):
			c.fail(at, "the target of %s must be text, but it is %s", a.key, describe(m.value))
		default:
			references = append(references, reference{module: module, name: name, written: item, at: at})
		}
	}
	return references
}
