package jinja

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota // of the template
	tokenText
	tokenOpenPrint
	tokenOpenTag
	tokenClose // }} or %}
	tokenName
	tokenString
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	text string // for a string, what it means
	line int
}

func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end of the file"
	case tokenString:
		return "a string"
	}
	return strconv.Quote(t.text)
}

// lexer hands out one token at a time.
type lexer struct {
	rest     string
	line     int
	closer   string // "}}" or "%}" while inside a tag
	opened   int    // the line on which that tag began
	brackets int    // how many are open
	afterDot bool   // so that x.0.1 is two indexes
}

// isSpace is Python's str.isspace for one character.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func (l *lexer) take(size int) string {
	text := l.rest[:size]
	l.rest = l.rest[size:]
	l.line += strings.Count(text, "\n")
	return text
}

func (l *lexer) skipSpace() { l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isSpace))) }

func (l *lexer) next() token {
	if l.closer != "" {
		return l.inTag()
	}
	for l.rest != "" {
		line := l.line
		if at := indexOfTag(l.rest); at > 0 {
			return token{tokenText, l.textBefore(at), line}
		}
		if size, isRaw := bareTag(l.rest, "raw"); isRaw {
			return l.raw(size)
		}
		opener := l.take(2)
		if strings.HasPrefix(l.rest, "-") || strings.HasPrefix(l.rest, "+") {
			l.take(1)
		}
		switch l.opened = line; opener {
		case "{{":
			l.closer = "}}"
			return token{tokenOpenPrint, opener, line}
		case "{%":
			l.closer = "%}"
			return token{tokenOpenTag, opener, line}
		}
		end := strings.Index(l.rest, "#}")
		if end < 0 {
			failAt(line, "this comment is never closed with #}; to write {# itself, put it between {%% raw %%} and {%% endraw %%}")
		}
		l.takeCloser(end + 2)
	}
	return token{tokenEnd, "", l.line}
}

// indexOfTag returns where the next tag or comment begins, or the length of text.
func indexOfTag(text string) int {
	for at := 0; ; at++ {
		found := strings.IndexByte(text[at:], '{')
		if at += found; found < 0 || at+1 == len(text) {
			return len(text)
		}
		if next := text[at+1]; next == '{' || next == '%' || next == '#' {
			return at
		}
	}
}

// textBefore takes the text up to a tag, less the space that the tag's minus strips.
func (l *lexer) textBefore(at int) string {
	text := l.take(at)
	if len(l.rest) > 2 && l.rest[2] == '-' {
		return strings.TrimRightFunc(text, isSpace)
	}
	return text
}

// takeCloser takes size bytes that end a tag, and the space that its minus strips.
func (l *lexer) takeCloser(size int) {
	if text := l.take(size); size > 2 && text[size-3] == '-' {
		l.skipSpace()
	}
}

// bareTag reports whether text starts with a tag that holds only name, and its size.
func bareTag(text, name string) (int, bool) {
	withoutSign := func(s string) string { return strings.TrimPrefix(strings.TrimPrefix(s, "-"), "+") }
	rest, isTag := strings.CutPrefix(text, "{%")
	rest, isNamed := strings.CutPrefix(strings.TrimLeftFunc(withoutSign(rest), isSpace), name)
	rest, isClosed := strings.CutPrefix(withoutSign(strings.TrimLeftFunc(rest, isSpace)), "%}")
	return len(text) - len(rest), isTag && isNamed && isClosed
}

func (l *lexer) raw(openerSize int) token {
	opened := l.line
	l.takeCloser(openerSize)
	line := l.line
	for at := 0; ; at++ {
		found := strings.Index(l.rest[at:], "{%")
		if found < 0 {
			failAt(opened, "this raw is never closed with {%% endraw %%}")
		}
		at += found
		if size, isEnd := bareTag(l.rest[at:], "endraw"); isEnd {
			text := l.textBefore(at)
			l.takeCloser(size)
			return token{tokenText, text, line}
		}
	}
}

func (l *lexer) inTag() token {
	l.skipSpace()
	if l.rest == "" {
		failAt(l.opened, "this tag is never closed with %s", l.closer)
	}
	line, first, afterDot := l.line, l.rest[0], l.afterDot
	l.afterDot = first == '.'
	size := 0
	if first == '-' || first == '+' && l.closer == "%}" {
		size = 1
	}
	if closer := l.closer; l.brackets <= 0 && strings.HasPrefix(l.rest[size:], closer) {
		l.takeCloser(size + 2)
		l.closer = ""
		return token{tokenClose, closer, line}
	}
	letter, _ := utf8.DecodeRuneInString(l.rest)
	switch {
	case first == '"' || first == '\'':
		return token{tokenString, l.quoted(), line}
	case isDigit(first):
		return token{tokenNumber, l.take(numberSize(l.rest, afterDot)), line}
	case isWordRune(letter):
		return token{tokenName, l.take(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isWordRune))), line}
	}
	return token{tokenOperator, l.operator(letter), line}
}

func (l *lexer) operator(first rune) string {
	switch l.rest[:min(2, len(l.rest))] {
	case "//", "**", "==", "!=", "<=", ">=":
		return l.take(2)
	}
	switch {
	case strings.ContainsRune("([{", first):
		l.brackets++
	case strings.ContainsRune(")]}", first):
		l.brackets--
	case !strings.ContainsRune("+-*/%~<>=.:|,", first):
		failAt(l.line, "unexpected character %q", first)
	}
	return l.take(1)
}

// numberSize returns the length of the number that starts text.
func numberSize(text string, wholeOnly bool) int {
	if len(text) > 2 && text[0] == '0' && strings.ContainsRune("xXoObB", rune(text[1])) {
		return len(text) - len(strings.TrimLeft(text[2:], "0123456789abcdefABCDEF_"))
	}
	size := 0
	digitsAfter := func(prefix string) bool {
		rest, found := strings.CutPrefix(text[size:], prefix)
		if found = found && rest != "" && isDigit(rest[0]); found {
			size = len(text) - len(strings.TrimLeft(rest, "0123456789_"))
		}
		return found
	}
	if digitsAfter(""); wholeOnly {
		return size
	}
	digitsAfter(".")
	for _, exponent := range [...]string{"e", "E", "e+", "E+", "e-", "E-"} {
		if digitsAfter(exponent) {
			break
		}
	}
	return size
}

func (l *lexer) quoted() string {
	line := l.line
	for at := 1; at < len(l.rest); at++ {
		switch l.rest[at] {
		case '\\':
			at++
		case l.rest[0]:
			return unescape(l.take(at + 1)[1:at], line)
		}
	}
	failAt(line, "this string is never closed with %c", l.rest[0])
	return ""
}

// unescape reads the escapes of a Python string. One that Python lacks, such as \d, stays as written.
func unescape(text string, line int) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		if !found && out.Len() == 0 {
			return plain
		}
		if out.WriteString(plain); !found {
			return out.String()
		}
		octal := min(3, len(rest)-len(strings.TrimLeft(rest, "01234567")))
		simple := strings.IndexByte(`abfnrtv\'"`, rest[0])
		switch text = rest[1:]; {
		case simple >= 0:
			out.WriteByte("\a\b\f\n\r\t\v\\'\""[simple])
		case octal > 0:
			code, _ := strconv.ParseInt(rest[:octal], 8, 32) // three octal digits always fit
			out.WriteRune(rune(code))
			text = rest[octal:]
		case strings.IndexByte("xuU", rest[0]) >= 0:
			code, _, tail, err := strconv.UnquoteChar(`\`+rest[:min(9, len(rest))], 0)
			if err != nil {
				failAt(line, `a string has the incomplete escape \%c; write \\ for a backslash`, rest[0])
			}
			out.WriteRune(code)
			text = rest[min(9, len(rest))-len(tail):]
		case rest[0] != '\n':
			out.WriteByte('\\')
			text = rest
		}
	}
}
