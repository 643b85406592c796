package jinja

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

func layoutMethods(t table) {
	for name, align := range map[string]byte{"ljust": '<', "rjust": '>', "center": 'c'} {
		t.define(name+"(self, width, fillchar=' ')", func(c *call) any {
			if utf8.RuneCountInString(c.str(2)) != 1 {
				c.refuse(2, "one character")
			}
			return c.pad(c.str(0), c.int(1), c.str(2), align)
		})
	}
	t.define("zfill(self, width)", func(c *call) any {
		sign, digits := "", c.str(0)
		if strings.HasPrefix(digits, "-") || strings.HasPrefix(digits, "+") {
			sign, digits = digits[:1], digits[1:]
		}
		return sign + c.pad(digits, max(0, c.int(1))-len(sign), "0", '>')
	})
	t.define("expandtabs(self, tabsize=8)", expandTabs)
	t.define("format(self, *args, **kwargs)", func(c *call) any { return c.braceFormat(c.str(0), c.rest, c.keywords) })
	t.define("format_map(self, mapping)", func(c *call) any { return c.braceFormat(c.str(0), nil, c.dict(1)) })
	t.define("encode(self, encoding='utf-8', errors='strict')", func(c *call) any { return encode(c.str(0), c.str(1), c.str(2)) })
}

// pad fills text out to width. align is <, >, ^, or c for str.center, which leans the other way.
func (r *renderer) pad(text string, width int, fill string, align byte) string {
	missing := max(0, width) - utf8.RuneCountInString(text)
	if missing <= 0 {
		return text
	}
	left := 0
	switch align {
	case '>':
		left = missing
	case '^':
		left = missing / 2
	case 'c':
		left = missing/2 + missing&width&1
	}
	return r.repeatText(fill, left) + text + r.repeatText(fill, missing-left)
}

func expandTabs(c *call) any {
	var out strings.Builder
	column, size := 0, c.int(1)
	for _, character := range c.str(0) {
		piece := string(character)
		if column++; character == '\t' {
			piece, column = c.repeatText(" ", size-(column-1)%max(1, size)), 0
		} else if character == '\n' || character == '\r' {
			column = 0
		}
		c.add(&out, piece)
	}
	return out.String()
}

// highestRune returns the last character that an encoding can hold.
func highestRune(encoding string) rune {
	switch strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(encoding), "-", ""), "_", "") {
	case "utf8":
		return utf8.MaxRune
	case "ascii", "usascii":
		return 0x7f
	case "latin1", "iso88591":
		return 0xff
	}
	fail("the encoding %q is not supported; use utf-8, ascii or latin-1", encoding)
	return 0
}

// substitute returns what stands for a character that an encoding lacks.
func substitute(errors, mark, encoding string) string {
	if errors == "ignore" {
		return ""
	} else if errors != "replace" {
		fail("the text is not valid in %s", encoding)
	}
	return mark
}

func encode(text, encoding, errors string) value.Bytes {
	highest := highestRune(encoding)
	if highest == utf8.MaxRune {
		return value.Bytes(text)
	}
	var octets []byte
	for _, character := range text {
		if character <= highest {
			octets = append(octets, byte(character))
		} else {
			octets = append(octets, substitute(errors, "?", encoding)...)
		}
	}
	return value.Bytes(octets)
}

func decode(octets []byte, encoding, errors string) string {
	highest := highestRune(encoding)
	if highest == utf8.MaxRune && utf8.Valid(octets) {
		return string(octets)
	} else if highest == utf8.MaxRune {
		return strings.ToValidUTF8(string(octets), substitute(errors, "\ufffd", encoding))
	}
	var out strings.Builder
	for _, octet := range octets {
		if rune(octet) <= highest {
			out.WriteRune(rune(octet))
		} else {
			out.WriteString(substitute(errors, "\ufffd", encoding))
		}
	}
	return out.String()
}

func bytesMethods(t table) {
	t.define("decode(self, encoding='utf-8', errors='strict')", func(c *call) any { return decode(c.octets(0), c.str(1), c.str(2)) })
	t.define("hex(self)", func(c *call) any { return hex.EncodeToString(c.octets(0)) })
}
