package jinja

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// cursor reads a format from the left.
type cursor struct{ rest string }

// oneOf takes the next byte if it is in set, or else returns 0.
func (c *cursor) oneOf(set string) byte {
	if c.rest == "" || strings.IndexByte(set, c.rest[0]) < 0 {
		return 0
	}
	taken := c.rest[0]
	c.rest = c.rest[1:]
	return taken
}

func (c *cursor) span(set string) string {
	rest := strings.TrimLeft(c.rest, set)
	taken := c.rest[:len(c.rest)-len(rest)]
	c.rest = rest
	return taken
}

// before takes all up to the first byte of set.
func (c *cursor) before(set string) string {
	end := strings.IndexAny(c.rest, set)
	if end < 0 {
		end = len(c.rest)
	}
	taken := c.rest[:end]
	c.rest = c.rest[end:]
	return taken
}

// number takes a width or a precision, which is 0 if there is none.
func (c *cursor) number() int {
	number, _ := strconv.Atoi(c.span("0123456789")) // one that is too large comes back as the largest
	checkText(number)
	return number
}

// percentFormat is Python's format % operand.
func (r *renderer) percentFormat(format string, operand any) string {
	pending, isTuple := operand.(value.Tuple)
	if !isTuple {
		pending = value.Tuple{operand}
	}
	next := func() (v any) {
		if len(pending) == 0 {
			fail("the format has more %% fields than it has values")
		}
		v, pending = pending[0], pending[1:]
		return v
	}
	var out strings.Builder
	for c := (cursor{format}); c.rest != ""; {
		if r.add(&out, c.before("%")); c.oneOf("%") == 0 {
			break
		}
		if c.oneOf("%") != 0 {
			out.WriteByte('%')
			continue
		}
		if c.oneOf("(") != 0 {
			pending = value.Tuple{defined(r.item(as[*value.Dict](operand, "the value for a format with names"), c.before(")")))}
			c.oneOf(")")
		}
		spec := percentSpec(&c, next)
		r.add(&out, r.percentField(spec, next()))
	}
	switch operand.(type) {
	case *value.Dict, *value.List: // Python takes these for mappings, whose keys need not be used
	default:
		if len(pending) > 0 {
			fail("the format has fewer %% fields than it has values")
		}
	}
	return out.String()
}

func percentSpec(c *cursor, next func() any) formatSpec {
	number := func() int {
		if c.oneOf("*") != 0 {
			return max(-MaxText, min(as[int](next(), "the value for *"), MaxText))
		}
		return c.number()
	}
	flags := c.span("-+ #0")
	spec := formatSpec{fill: " ", align: '>', width: number(), precision: -1, alternate: strings.Contains(flags, "#")}
	if c.oneOf(".") != 0 {
		spec.precision = max(0, number())
	}
	c.oneOf("hlL")
	if spec.verb = c.oneOf("srac" + "diuoxX" + "eEfFgG"); spec.verb == 0 {
		fail("the format has a %% before %.1q, which starts no field; write %%%% for a percent sign", c.rest)
	}
	if strings.Contains(flags, "+") {
		spec.sign = '+'
	} else if strings.Contains(flags, " ") {
		spec.sign = ' '
	}
	if strings.Contains(flags, "-") || spec.width < 0 {
		spec.align, spec.width = '<', max(spec.width, -spec.width)
	} else if strings.Contains(flags, "0") && strings.IndexByte("srac", spec.verb) < 0 {
		spec.align, spec.fill = '=', "0"
	}
	return spec
}

func (r *renderer) percentField(spec formatSpec, v any) string {
	r.spend(stepsPerCall)
	if text, isText := v.(string); isText && spec.verb == 'c' && utf8.RuneCountInString(text) == 1 {
		spec.verb = 's'
	}
	switch spec.verb {
	case 's', 'r', 'a':
		return r.formatText(spec, r.convert(spec.verb, v))
	case 'd', 'i', 'u':
		if number, ok := v.(float64); ok {
			v = truncate(number)
		}
		spec.verb = 'd'
	}
	return r.formatNumber(spec, v)
}

// convert is str, repr or ascii, by its first letter.
func (r *renderer) convert(letter byte, v any) string {
	switch letter {
	case 's':
		return r.text(v)
	case 'r':
		return r.repr(v)
	}
	return r.escapeEach(r.repr(v), func(character rune) string {
		switch {
		case character < utf8.RuneSelf:
			return ""
		case character <= 0xff:
			return fmt.Sprintf(`\x%02x`, character)
		case character <= 0xffff:
			return fmt.Sprintf(`\u%04x`, character)
		}
		return fmt.Sprintf(`\U%08x`, character)
	})
}

// escapeEach replaces each character for which escape returns something.
func (r *renderer) escapeEach(text string, escape func(rune) string) string {
	r.spend(len(text) / 2)
	var out strings.Builder
	for _, character := range text {
		if escaped := escape(character); escaped != "" {
			r.spend(2)
			r.add(&out, escaped)
		} else {
			out.WriteRune(character)
		}
	}
	return out.String()
}

// braceFormatter is one call of str.format.
type braceFormatter struct {
	*renderer
	positional []any
	keywords   *value.Dict
	next       int // the value for the next {}
}

func (r *renderer) braceFormat(format string, positional []any, keywords *value.Dict) string {
	return (&braceFormatter{renderer: r, positional: positional, keywords: keywords}).expand(format, 0)
}

func (f *braceFormatter) expand(format string, depth int) string {
	var out strings.Builder
	for c := (cursor{format}); c.rest != ""; {
		f.add(&out, c.before("{}"))
		switch brace := c.oneOf("{}"); {
		case brace == 0:
		case c.oneOf(string(brace)) != 0:
			out.WriteByte(brace)
		case brace == '}' || depth > 1:
			fail("the format has a stray %c; write it twice to print it", brace)
		default:
			f.add(&out, f.field(&c, depth))
		}
	}
	return out.String()
}

// field formats what follows an opening brace, and takes the closing one.
func (f *braceFormatter) field(c *cursor, depth int) string {
	f.spend(stepsPerCall)
	v := f.argument(c.before(".[!:}"))
	for step := c.oneOf(".["); step != 0; step = c.oneOf(".[") {
		if step == '.' {
			v = f.attribute(v, c.before(".[!:}"))
		} else {
			v = f.item(v, indexOrName(c.before("]")))
			c.oneOf("]")
		}
	}
	if c.oneOf("!") != 0 {
		letter := c.oneOf("sra")
		if letter == 0 {
			fail("a ! in a format needs s, r or a after it")
		}
		v = f.convert(letter, v)
	}
	spec := ""
	if c.oneOf(":") != 0 {
		for spec = c.before("{}"); c.oneOf("{") != 0; spec += c.before("{}") {
			spec += f.expand("{"+c.before("}")+string(c.oneOf("}")), depth+1)
			f.reserveText(1, len(spec))
		}
	}
	if c.oneOf("}") == 0 {
		fail("the format has a { that is never closed; write it twice to print it")
	}
	return f.format(v, spec)
}

// indexOrName returns text as an integer if it is all digits.
func indexOrName(text string) any {
	if index, err := strconv.Atoi(text); err == nil && isDigit(text[0]) {
		return index
	}
	return text
}

func (f *braceFormatter) argument(name string) any {
	index, isIndex := indexOrName(name).(int)
	if name == "" {
		index, isIndex = f.next, true
		f.next++
	}
	if isIndex && index < len(f.positional) {
		return f.positional[index]
	} else if isIndex {
		fail("the format needs value %d, but has only %d", index+1, len(f.positional))
	}
	if !f.keywords.Has(name) {
		fail("the format needs a value named %q", name)
	}
	return f.keywords.At(name)
}
