package jinja

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Writing YAML costs this many steps for each byte, and loading a document twice as many.
const stepsPerYAMLByte = 1

func serialFilters(t table) {
	t.define("yaml(value, flow_style=True)", func(c *call) any { return c.dumpYAML(c.args[0], c.args[1]) })
	t.define("dict_to_sls_yaml_params(value, flow_style=False)", func(c *call) any {
		arguments := value.NewList()
		for key, item := range c.dict(0).All() {
			arguments.Append(value.NewDict(key, item))
		}
		return c.dumpYAML(arguments, c.args[1])
	})
	t.define("yaml_dquote(text)", func(c *call) any { return c.doubleQuoted(c.printed(0)) })
	t.define("yaml_squote(text)", func(c *call) any { return c.singleQuoted(c.printed(0)) })
	t.define("yaml_encode(data)", func(c *call) any {
		if c.given(0) && !isNumber(c.args[0]) {
			if _, isText := c.args[0].(string); !isText {
				c.refuse(0, "a string, a number, a bool or None")
			}
			return c.doubleQuoted(c.str(0))
		} else if digits, ok := c.args[0].(bigInt); ok {
			return string(digits)
		}
		return c.dumpYAML(c.args[0], true)
	})
	t.define("json(value, sort_keys=True, indent=None)", func(c *call) any {
		return c.dumpJSON(value.JSONStyle{SortKeys: c.flag(1)}, c.args[2], nil)
	})
	t.define("tojson(val, indent=None, sort_keys=False, ensure_ascii=True, separators=None)", func(c *call) any {
		text := c.dumpJSON(value.JSONStyle{SortKeys: c.flag(2), ASCII: c.flag(3)}, c.args[1], c.args[4])
		for _, unsafe := range "<>&'" {
			text = c.replace(text, string(unsafe), `\u00`+strconv.FormatInt(int64(unsafe), 16), -1)
		}
		return text
	})
	t.define("load_yaml(value)", func(c *call) any { return c.load(saltyaml.ParseRendered) })
	t.define("load_json(value)", func(c *call) any { return c.load(saltyaml.ParseRenderedJSON) })
	t.define("load_text(value)", func(c *call) any {
		if imported, ok := c.args[0].(*module); ok {
			return imported.String()
		}
		return c.args[0]
	})
}

func (c *call) loadedText() string {
	if imported, ok := c.args[0].(*module); ok {
		c.captured, c.args[0] = imported.out, imported.String()
	}
	text, isText := asText(c.args[0])
	if !isText {
		c.refuse(0, "a string")
	}
	c.spend(4*stepsPerLoad + len(text)/bytesScannedPerStep + 2*stepsPerYAMLByte*len(text))
	return text
}

// failLoading blames the template line that wrote a line of the loaded text, where that is known.
func (c *call) failLoading(line int, message string) {
	err := errors.New(message)
	if from := c.captured; from != nil && len(from.marks) > 0 && c.args[0] == from.text.String() {
		c.enter(c.file)
		panic(failure{&source.Error{Position: from.output(from.marks[0].file).Origin(line), Err: err}})
	}
	fail("%s: %w", c.builtin.name, err)
}

func (c *call) load(parse func(string, *reported.Set, *secret.Set) (saltyaml.Document, error)) any {
	text, data := c.loadedText(), c.env.Reported
	// A text that is all a node's has no shape of the author's to keep. What it holds is data in turn.
	isReported := data.IsAll(text)
	if isReported {
		data = nil
	}
	document, err := parse(text, data, c.env.Secrets)
	if located := new(saltyaml.Error); errors.As(err, &located) {
		c.failLoading(located.Line, located.Message)
	}
	c.weigh(document.Value, 0) // aliases may have multiplied it
	if isReported {
		document.Value = c.env.Reported.Mark(document.Value)
	}
	return must(document.Value, err)
}

// dumpYAML writes an undefined value as null, as Salt does.
func (r *renderer) dumpYAML(v, flow any) string {
	if isUndefined(v) {
		return "NULL"
	}
	r.spend(stepsPerFunction + stepsPerYAMLByte*r.weigh(v, 0))
	plain := exporter{r: r, undefined: func(any) any { return nil }}.export(v)
	options := saltyaml.DumpOptions{Flow: truth(flow), FlowLeaves: flow == nil, SortKeys: true, SparesOrdered: true}
	return strings.TrimSpace(must(saltyaml.Dump(plain, options)))
}

// doubleQuoted writes YAML's double-quoted form, in ASCII.
func (r *renderer) doubleQuoted(text string) string {
	return `"` + r.escapeEach(text, func(character rune) string {
		const named = "\x00\a\b\t\n\v\f\r\x1b\"\\"
		switch at := strings.IndexRune(named, character); {
		case at >= 0:
			return `\` + `0abtnvfre"\`[at:at+1]
		case character >= ' ' && character <= '~':
			return ""
		case character == 0x85:
			return `\N`
		case character == 0xa0:
			return `\_`
		case character == 0x2028:
			return `\L`
		case character == 0x2029:
			return `\P`
		case character <= 0xff:
			return fmt.Sprintf(`\x%02X`, character)
		case character <= 0xffff:
			return fmt.Sprintf(`\u%04X`, character)
		}
		return fmt.Sprintf(`\U%08X`, character)
	}) + `"`
}

// singleQuoted writes YAML's single-quoted form, where a run of line breaks needs one more.
func (r *renderer) singleQuoted(text string) string {
	var previous rune
	return "'" + r.escapeEach(text, func(character rune) (escaped string) {
		if character == '\'' || character == '\n' && previous != '\n' {
			escaped = string([]rune{character, character})
		}
		previous = character
		return escaped
	}) + "'"
}

// dumpJSON writes the subject, with the indent and separators arguments of Python's json.dumps.
func (c *call) dumpJSON(style value.JSONStyle, indent, separators any) string {
	if width, ok := asInt(indent); ok {
		indent = c.repeatText(" ", width)
	}
	if style.Multiline = indent != nil; style.Multiline {
		style.Indent = as[string](indent, "the indent")
	}
	if pair, ok := sequence(separators); ok && len(pair) == 2 {
		style.Comma, style.Colon = c.text(pair[0]), c.text(pair[1])
	}
	c.spend(stepsPerCall + c.weigh(c.args[0], 0)/2)
	return must(style.Dumps(exporter{r: c.renderer, undefined: defined, keepsBigInts: true}.export(c.args[0])))
}
