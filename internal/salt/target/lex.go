package target

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is a parenthesis, an operator or a term. Its text is empty at the end.
type token struct {
	text string
	at   int // in bytes
	// The rest is set for a term such as G@os:Debian, or G|@os|Debian.
	kind      byte
	delimiter string
	pattern   string
}

// scan returns the first token of text from an offset on.
func scan(text string, from int) (token, error) {
	rest := strings.TrimLeftFunc(text[from:], unicode.IsSpace)
	t := token{at: len(text) - len(rest), delimiter: ":"}
	var prefix int
	switch {
	case rest == "":
		return t, nil
	case rest[0] == '(' || rest[0] == ')':
		t.text = rest[:1]
		return t, nil
	case len(rest) > 1 && rest[1] == '@':
		prefix = len("G@")
	case len(rest) > 2 && rest[2] == '@' && strings.IndexByte("GPIJ", rest[0]) >= 0 && rest[1] > ' ' && rest[1] < utf8.RuneSelf:
		prefix, t.delimiter = len("G|@"), rest[1:2]
	default:
		end := strings.IndexFunc(rest+" ", func(r rune) bool { return unicode.IsSpace(r) || r == '(' || r == ')' })
		t.text = rest[:end]
		return t, nil
	}
	t.kind = rest[0]
	pattern, length, err := scanPattern(rest[prefix:], strings.IndexByte("EPJ", t.kind) >= 0)
	t.pattern, t.text = pattern, rest[:prefix+length]
	return t, err
}

// scanPattern reads what follows the "@": a quoted string, or else up to a space
// or to a closing parenthesis that the pattern did not open.
func scanPattern(text string, isRegex bool) (pattern string, length int, err error) {
	if strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return "", 0, errors.New(`the quote is never closed, or holds a backslash that is not doubled`)
		}
		pattern, err = strconv.Unquote(quoted)
		return pattern, len(quoted), err
	}
	depth, escaped, inSet := 0, false, false
	length = len(text)
	for at, r := range text {
		if unicode.IsSpace(r) || r == ')' && depth == 0 && !escaped && !inSet {
			length = at
			break
		}
		switch {
		case escaped:
			escaped = false
		case r == '\\':
			escaped = isRegex
		case r == '[' || r == ']':
			inSet = r == '['
		case r == '(' && !inSet:
			depth++
		case r == ')' && !inSet:
			depth--
		}
	}
	switch {
	case length == 0:
		err = errors.New(`nothing follows the "@"`)
	case depth > 0 || inSet:
		err = errors.New(`a bracket in this term is never closed; quote a pattern that holds spaces, as in G@"os:Some Linux"`)
	}
	return text[:length], length, err
}
