package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/internal/salt/value"
)

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

func isLower(text string) bool {
	return strings.ContainsFunc(text, isCased) && !strings.ContainsFunc(text, unicode.IsUpper)
}

func isUpper(text string) bool {
	return strings.ContainsFunc(text, isCased) && !strings.ContainsFunc(text, unicode.IsLower)
}

func upper(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "ß", "SS")) }

// titled starts each word with a capital. A word goes on after a character that is inWord.
func titled(text string, inWord func(rune) bool) string {
	inside := false
	return strings.Map(func(r rune) rune {
		wasInside := inside
		if inside = inWord(r); wasInside {
			return unicode.ToLower(r)
		}
		return unicode.ToTitle(r)
	}, text)
}

func capitalize(text string) string { return titled(text, func(rune) bool { return true }) }

func caseMethods(t table) {
	t.define("lower|casefold(self)", func(c *call) any { return strings.ToLower(c.str(0)) })
	t.define("upper(self)", func(c *call) any { return upper(c.str(0)) })
	t.define("capitalize(self)", func(c *call) any { return capitalize(c.str(0)) })
	t.define("title(self)", func(c *call) any { return titled(c.str(0), isCased) })
	t.define("swapcase(self)", func(c *call) any {
		return strings.Map(func(r rune) rune {
			if unicode.IsUpper(r) {
				return unicode.ToLower(r)
			}
			return unicode.ToUpper(r)
		}, c.str(0))
	})
	t.define("islower(self)", func(c *call) any { return isLower(c.str(0)) })
	t.define("isupper(self)", func(c *call) any { return isUpper(c.str(0)) })
	t.define("istitle(self)", func(c *call) any {
		return strings.ContainsFunc(c.str(0), isCased) && titled(c.str(0), isCased) == c.str(0)
	})
	t.define("isascii(self)", func(c *call) any { return consistsOf(c.str(0), func(r rune) bool { return r < utf8.RuneSelf }) })
	t.define("isprintable(self)", func(c *call) any { return consistsOf(c.str(0), unicode.IsPrint) })
	t.define("isidentifier(self)", func(c *call) any {
		return c.str(0) != "" && !isDigit(c.str(0)[0]) && consistsOf(c.str(0), isWordRune)
	})
	for names, class := range map[string]func(rune) bool{
		"isdigit|isdecimal": unicode.IsDigit, "isnumeric": unicode.IsNumber, "isalpha": unicode.IsLetter, "isspace": isSpace,
		"isalnum": func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) },
	} {
		t.define(names+"(self)", func(c *call) any { return c.str(0) != "" && consistsOf(c.str(0), class) })
	}
}

func consistsOf(text string, class func(rune) bool) bool {
	return strings.TrimLeftFunc(text, class) == ""
}

// window returns self[start:end] for a method that takes (self, x, start, end), and where
// that starts. It is not ok if start is past the end, where Python finds nothing at all.
func (c *call) window() (text string, start int, ok bool) {
	if !c.given(2) && !c.given(3) {
		return c.args[0].(string), 0, true
	}
	characters := c.runes(c.str(0))
	start, end, _ := sliceIndexes(len(characters), [3]any{c.args[2], c.args[3]})
	if start > end || c.given(2) && c.int(2) > len(characters) {
		return "", 0, false
	}
	return string(characters[start:end]), start, true
}

func searchMethods(t table) {
	for name, has := range map[string]func(string, string) bool{"startswith": strings.HasPrefix, "endswith": strings.HasSuffix} {
		t.define(name+"(self, affix, start=None, end=None)", func(c *call) any {
			text, _, ok := c.window()
			return anyOf(c.args[1], func(affix any) bool {
				c.spend(1 + len(as[string](affix, "the argument of "+name))/bytesCopiedPerStep)
				return ok && has(text, affix.(string))
			})
		})
	}
	for prefix, index := range map[string]func(string, string) int{"": strings.Index, "r": strings.LastIndex} {
		t.define(prefix+"find|"+prefix+"index(self, sub, start=None, end=None)", func(c *call) any {
			text, start, ok := c.window()
			c.spend(len(text) / bytesScannedPerStep)
			if at := index(text, c.str(1)); ok && at >= 0 {
				return start + utf8.RuneCountInString(text[:at])
			}
			if strings.HasSuffix(c.builtin.name, "index") {
				fail("%s did not find the substring", c.builtin.name)
			}
			return -1
		})
	}
	t.define("count(self, sub, start=None, end=None)", func(c *call) any {
		text, _, ok := c.window()
		if c.spend(len(text) / bytesScannedPerStep); !ok {
			return 0
		}
		return strings.Count(text, c.str(1))
	})
	t.define("replace(self, old, new, count=-1)", func(c *call) any { return c.replace(c.str(0), c.str(1), c.str(2), c.int(3)) })
	t.define("removeprefix(self, prefix)", func(c *call) any { return strings.TrimPrefix(c.str(0), c.str(1)) })
	t.define("removesuffix(self, suffix)", func(c *call) any { return strings.TrimSuffix(c.str(0), c.str(1)) })
	t.define("strip(self, chars=None)", func(c *call) any { return strings.TrimFunc(c.str(0), c.trimmed(1)) })
	t.define("lstrip(self, chars=None)", func(c *call) any { return strings.TrimLeftFunc(c.str(0), c.trimmed(1)) })
	t.define("rstrip(self, chars=None)", func(c *call) any { return strings.TrimRightFunc(c.str(0), c.trimmed(1)) })
	t.define("maketrans(self, old, new='', drop='')", makeTranslation)
	t.define("translate(self, table)", translate)
}

func (r *renderer) replace(text, old, replacement string, most int) string {
	count := strings.Count(text, old)
	if most >= 0 {
		count = min(count, most)
	}
	r.spend(count)
	r.reserveText(count, len(replacement)-len(old))
	return strings.Replace(text, old, replacement, most)
}

// trimmed returns the class of characters that an argument names, or else white space.
func (c *call) trimmed(i int) func(rune) bool {
	if !c.given(i) {
		return isSpace
	}
	characters := c.str(i)
	return func(r rune) bool {
		c.reserveText(1, len(characters))
		return strings.ContainsRune(characters, r)
	}
}

func makeTranslation(c *call) any {
	old, replacements := []rune(c.str(1)), []rune(c.str(2))
	if len(old) != len(replacements) {
		fail("maketrans needs two strings of one length")
	}
	translation := value.NewDict()
	for i, character := range slices.Concat(old, []rune(c.str(3))) {
		if c.spend(4); i < len(old) {
			translation.Set(int(character), int(replacements[i]))
		} else {
			translation.Set(int(character), nil)
		}
	}
	return translation
}

func translate(c *call) any {
	var out strings.Builder
	for _, character := range c.str(0) {
		replacement, found := c.dict(1).Get(int(character))
		if code, isCode := replacement.(int); isCode {
			character = rune(code)
		}
		if text, isText := replacement.(string); isText {
			c.add(&out, text)
		} else if !found || replacement != nil {
			c.add(&out, string(character))
		}
	}
	return out.String()
}

func splitMethods(t table) {
	t.define("split(self, sep=None, maxsplit=-1)", func(c *call) any { return value.ListOf(c.split(itselfText)) })
	t.define("rsplit(self, sep=None, maxsplit=-1)", func(c *call) any {
		parts := c.split(reversedText)
		slices.Reverse(parts)
		return value.ListOf(parts)
	})
	t.define("splitlines(self, keepends=False)", func(c *call) any { return value.ListOf(c.splitLines(c.str(0), c.flag(1))) })
	t.define("partition(self, sep)", func(c *call) any {
		if before, after, found := strings.Cut(c.str(0), c.separator()); found {
			return value.Tuple{before, c.args[1], after}
		}
		return value.Tuple{c.args[0], "", ""}
	})
	t.define("rpartition(self, sep)", func(c *call) any {
		text, separator := c.str(0), c.separator()
		if at := strings.LastIndex(text, separator); at >= 0 {
			return value.Tuple{text[:at], separator, text[at+len(separator):]}
		}
		return value.Tuple{"", "", text}
	})
	t.define("join(self, iterable)", func(c *call) any {
		return c.joinItems(c.each(1), c.str(0), func(item any) string { return as[string](item, "each item to join") })
	})
}

func itselfText(text string) string { return text }

func reversedText(text string) string {
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

func (c *call) separator() string {
	if c.str(1) == "" {
		fail("%s cannot have an empty separator", c.builtin.name)
	}
	return c.str(1)
}

// split is str.split, on the text as orient turns it.
func (c *call) split(orient func(string) string) []string {
	text, most := orient(c.str(0)), c.int(2)
	find := func() (at, size int) { return strings.IndexFunc(text, isSpace), 0 }
	if c.given(1) {
		separator := orient(c.separator())
		find = func() (at, size int) { return strings.Index(text, separator), len(separator) }
	}
	var parts []string
	for {
		if !c.given(1) {
			if text = strings.TrimLeftFunc(text, isSpace); text == "" {
				return parts
			}
		}
		at, size := find()
		if at < 0 || len(parts) == most {
			return append(parts, orient(text))
		}
		c.spend(2)
		checkItems(len(parts))
		parts, text = append(parts, orient(text[:at])), text[at+size:]
	}
}

func (r *renderer) splitLines(text string, keepEnds bool) []string {
	var lines []string
	for text != "" {
		r.spend(2)
		checkItems(len(lines))
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size = 2
		}
		if keepEnds {
			end, size = end+size, 0
		}
		lines, text = append(lines, text[:end]), text[end+size:]
	}
	return lines
}

func (r *renderer) joinItems(items []any, separator string, text func(any) string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			r.add(&out, separator)
		}
		r.add(&out, text(item))
	}
	return out.String()
}
