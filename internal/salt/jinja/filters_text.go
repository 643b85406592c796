package jinja

import (
	"path"
	"strings"
	"unicode"

	"orch/internal/salt/value"
)

func textFilters(t table) {
	t.define("default|d(value, default_value='', boolean=False)", func(c *call) any {
		if isUndefined(c.args[0]) || c.flag(2) && !c.flag(0) {
			return c.args[1]
		}
		return c.args[0]
	})
	t.define("string|safe(value)", func(c *call) any { return c.printed(0) })
	t.define("lower(s)", func(c *call) any { return strings.ToLower(c.printed(0)) })
	t.define("upper(s)", func(c *call) any { return upper(c.printed(0)) })
	t.define("capitalize(s)", func(c *call) any { return capitalize(c.printed(0)) })
	t.define("title(s)", func(c *call) any {
		return titled(c.printed(0), func(r rune) bool { return !isSpace(r) && !strings.ContainsRune("-({[<", r) })
	})
	t.define("trim(value, chars=None)", func(c *call) any { return strings.TrimFunc(c.printed(0), c.trimmed(1)) })
	t.define("center(value, width=80)", func(c *call) any { return c.pad(c.printed(0), c.int(1), " ", 'c') })
	t.define("replace(s, old, new, count=None)", func(c *call) any {
		most := -1
		if c.given(3) {
			most = c.int(3)
		}
		return c.replace(c.printed(0), c.printed(1), c.printed(2), most)
	})
	t.define("format(value, *args, **kwargs)", func(c *call) any {
		if c.keywords.Len() == 0 {
			return c.percentFormat(c.printed(0), value.Tuple(c.rest))
		} else if len(c.rest) > 0 {
			fail("format takes plain arguments or named ones, but not both")
		}
		return c.percentFormat(c.printed(0), c.keywords)
	})
	t.define("indent(s, width=4, first=False, blank=False, indentfirst=False)", indent)
	t.define("truncate(s, length=255, killwords=False, end='...', leeway=5)", shorten)
	t.define("wordcount(s)", func(c *call) any {
		return len(strings.FieldsFunc(c.printed(0), func(r rune) bool { return !isWordRune(r) }))
	})
}

func indent(c *call) any {
	margin, isText := c.args[1].(string)
	if !isText {
		margin = c.repeatText(" ", c.int(1))
	}
	var out strings.Builder
	for i, line := range c.splitLines(c.str(0)+"\n", false) {
		if i > 0 {
			out.WriteByte('\n')
		}
		if i == 0 && (c.flag(2) || c.flag(4)) || i > 0 && (line != "" || c.flag(3)) {
			c.add(&out, margin)
		}
		c.add(&out, line)
	}
	return out.String()
}

func shorten(c *call) any {
	characters, end := []rune(c.str(0)), c.str(3)
	kept := max(0, c.int(1)) - c.length(end)
	if kept < 0 || c.int(4) < 0 {
		fail("truncate needs a length of at least %d, and a leeway of at least 0", c.length(end))
	}
	if len(characters)-c.int(4) <= c.int(1) {
		return c.args[0]
	}
	text := string(characters[:kept])
	if space := strings.LastIndexByte(text, ' '); space >= 0 && !c.flag(2) {
		text = text[:space]
	}
	return text + end
}

func saltTextFilters(t table) {
	t.define("skip(data)", func(*call) any { return "" })
	t.define("quote(txt)", func(c *call) any {
		if !c.flag(0) {
			return "''"
		}
		isSafe := func(r rune) bool {
			return r < unicode.MaxASCII && isWordRune(r) || strings.ContainsRune("@%+=:,./-", r)
		}
		if consistsOf(c.str(0), isSafe) {
			return c.args[0]
		}
		return "'" + c.replace(c.str(0), "'", `'"'"'`, -1) + "'"
	})
	t.define("contains_whitespace(text)", func(c *call) any { return strings.ContainsFunc(c.str(0), isSpace) })
	t.define("to_bytes(s, encoding='utf-8', errors='strict')", func(c *call) any {
		if _, isBytes := c.args[0].(value.Bytes); isBytes {
			return c.args[0]
		}
		return encode(c.str(0), c.str(1), c.str(2))
	})
	t.define("to_snake_case(camel_input)", func(c *call) any {
		var out strings.Builder
		letters := []rune(c.str(0))
		for i, letter := range letters {
			if next, _ := nth(letters, i+1); i > 0 && unicode.IsUpper(letter) && (unicode.IsLower(letters[i-1]) || unicode.IsLower(next)) {
				out.WriteByte('_')
			}
			out.WriteRune(unicode.ToLower(letter))
		}
		return out.String()
	})
	t.define("to_camelcase(snake_input, uppercamel=False)", func(c *call) any {
		var out strings.Builder
		later := c.flag(1)
		for word := range strings.SplitSeq(c.str(0), "_") {
			if later {
				word = capitalize(word)
			}
			c.add(&out, word)
			later = true
		}
		return out.String()
	})
	t.define("path_join(first, *args, **kwargs)", func(c *call) any {
		return path.Clean(c.joinItems(append(c.args[:1:1], c.rest...), "/", func(part any) string {
			return path.Clean(as[string](part, "each part of a path"))
		}))
	})
}
