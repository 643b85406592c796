package pyregex

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// translator rewrites Python's syntax as .NET's. Named groups become plain ones,
// because .NET would number them last.
type translator struct {
	rest    string
	out     strings.Builder
	flags   Flags
	names   []string
	inClass bool
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) until(end string) (text string) {
	text, t.rest, _ = strings.Cut(t.rest, end)
	return text
}

func (t *translator) run() {
	for t.rest != "" {
		switch r := t.next(); {
		case r == '\\' && t.rest != "":
			t.escape(t.next())
		case t.inClass:
			if r == '[' {
				t.out.WriteByte('\\')
			}
			t.inClass = r != ']'
			t.out.WriteRune(r)
		case r == '[':
			t.openClass()
		case r == '(':
			t.openGroup()
		case r == '#' && t.flags&Verbose != 0:
			t.until("\n")
		case r == '{' && strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(t.rest, ","), "0123456789"), "}") && t.skip(","):
			t.out.WriteString("{0,")
		default:
			t.out.WriteRune(r)
		}
	}
}

func (t *translator) openClass() {
	t.inClass = true
	t.out.WriteByte('[')
	if t.skip("^") {
		t.out.WriteByte('^')
	}
	if t.skip("]") {
		t.out.WriteString(`\]`)
	}
}

func (t *translator) openGroup() {
	switch {
	case t.skip("?P<"):
		t.names = append(t.names, t.until(">"))
		t.out.WriteByte('(')
	case t.skip("?P="):
		t.out.WriteString(`\k<` + t.groupNumber(t.until(")")) + ">")
	case t.skip("?("):
		t.out.WriteString("(?(" + t.groupNumber(t.until(")")) + ")")
	case t.skip("?#"):
		t.until(")")
	case t.skip("?"):
		if letters, rest, found := strings.Cut(t.rest, ")"); found && letters != "" && strings.Trim(letters, "aiLmsux") == "" {
			for _, letter := range letters {
				flag, _ := ParseFlag(string(letter)) // each of these letters is a flag
				t.flags |= flag
			}
			t.rest = rest
			return
		}
		t.out.WriteString("(?")
	default:
		t.names = append(t.names, "")
		t.out.WriteByte('(')
	}
}

func (t *translator) groupNumber(name string) string {
	if at := slices.Index(t.names, name); at >= 0 {
		return strconv.Itoa(at + 1)
	}
	return name
}

func (t *translator) escape(r rune) {
	members := asciiClass(unicode.ToLower(r))
	switch {
	case r == 'Z' && !t.inClass:
		t.out.WriteString(`\z`)
	case r == '_' || r == '<' || r == '\'' || r >= utf8.RuneSelf:
		t.out.WriteRune(r)
	case r == 'U' && len(t.rest) >= 8:
		t.out.WriteString(`\x{` + t.rest[:8] + "}")
		t.rest = t.rest[8:]
	case t.flags&ASCII != 0 && members != "" && !t.inClass:
		if unicode.IsUpper(r) {
			members = "^" + members
		}
		t.out.WriteString("[" + members + "]")
	case t.flags&ASCII != 0 && members != "" && unicode.IsLower(r):
		t.out.WriteString(members)
	default:
		t.out.WriteByte('\\')
		t.out.WriteRune(r)
	}
}

func asciiClass(letter rune) string {
	switch letter {
	case 'd':
		return "0-9"
	case 'w':
		return "a-zA-Z0-9_"
	case 's':
		return `\x20\t\n\r\f\v`
	}
	return ""
}
