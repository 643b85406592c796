package value

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Str is Python's str(v).
func Str(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return Repr(v)
}

// Repr is Python's repr(v). SLS reads it back as YAML, so it has to be exact.
func Repr(v any) string {
	var p printer
	p.print(v)
	return p.String()
}

type printer struct {
	strings.Builder
	open []any // the lists and dicts being printed, outermost first
}

func (p *printer) print(v any) {
	switch v := v.(type) {
	case nil:
		p.WriteString("None")
	case bool:
		if v {
			p.WriteString("True")
		} else {
			p.WriteString("False")
		}
	case int:
		p.WriteString(strconv.Itoa(v))
	case float64:
		p.WriteString(floatRepr(v))
	case string:
		p.quote([]rune(v), unicode.IsPrint)
	case Bytes:
		p.bytes(v)
	case Tuple:
		p.WriteByte('(')
		p.items(v)
		if len(v) == 1 {
			p.WriteByte(',')
		}
		p.WriteByte(')')
	case *List:
		p.container(v, '[', ']', func() { p.items(v.Items) })
	case *Dict:
		p.container(v, '{', '}', func() { p.entries(v) })
	default:
		fmt.Fprint(p, v)
	}
}

func (p *printer) container(v any, opening, closing byte, body func()) {
	p.WriteByte(opening)
	if len(p.open) > MaxDepth || slices.Contains(p.open, v) {
		p.WriteString("...")
	} else {
		p.open = append(p.open, v)
		body()
		p.open = p.open[:len(p.open)-1]
	}
	p.WriteByte(closing)
}

func (p *printer) items(items []any) {
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(item)
	}
}

func (p *printer) entries(d *Dict) {
	separator := ""
	for key, item := range d.All() {
		p.WriteString(separator)
		p.print(key)
		p.WriteString(": ")
		p.print(item)
		separator = ", "
	}
}

func (p *printer) bytes(b Bytes) {
	octets := make([]rune, len(b))
	for i := range len(b) {
		octets[i] = rune(b[i])
	}
	p.WriteByte('b')
	p.quote(octets, func(r rune) bool { return r >= ' ' && r <= '~' })
}

func (p *printer) quote(text []rune, printable func(rune) bool) {
	mark := '\''
	if slices.Contains(text, '\'') && !slices.Contains(text, '"') {
		mark = '"'
	}
	p.WriteRune(mark)
	for _, r := range text {
		switch {
		case r == mark || r == '\\':
			p.WriteByte('\\')
			p.WriteRune(r)
		case r == '\n':
			p.WriteString(`\n`)
		case r == '\r':
			p.WriteString(`\r`)
		case r == '\t':
			p.WriteString(`\t`)
		case printable(r):
			p.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(p, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(p, `\u%04x`, r)
		default:
			fmt.Fprintf(p, `\U%08x`, r)
		}
	}
	p.WriteRune(mark)
}

func floatRepr(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
