// Package display writes what functions return for a person to read.
//
// What it shows comes from nodes, which may be hostile, so all of it passes through [Text].
package display

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"orch/internal/salt/value"
)

// Options say how to write. The zero value is plain text from the first column.
type Options struct {
	Color bool
	// Verbose also lists the states that had nothing to do.
	Verbose bool
	// Terse leaves out the comments and changes of the states that did not fail.
	Terse bool
	// Indent is how many spaces go before every line.
	Indent int
}

// Text returns text with everything that could steer a terminal written out as an
// escape. Newlines and tabs stay.
func Text(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&safe, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// color is an SGR code.
type color string

const (
	plain  color = ""
	faint  color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	cyan   color = "36"
)

type printer struct {
	w io.Writer
	Options
}

// indented returns a printer one level further in.
func (p printer) indented() printer {
	p.Indent += 2
	return p
}

func (p printer) paint(c color, text string) string {
	if text = Text(text); p.Color && c != plain {
		return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	return text
}

// line writes text that is already painted.
func (p printer) line(painted string) { fmt.Fprintf(p.w, "%*s%s\n", p.Indent, "", painted) }

// block writes every line of text at the indent, so that none can pass for a heading.
func (p printer) block(c color, text string) {
	for line := range strings.Lines(text) {
		p.line(p.paint(c, strings.TrimRight(line, "\r\n")))
	}
}

func oneLine(v any) string { return strings.ReplaceAll(value.Str(v), "\n", `\n`) }

// Value writes any value: a state run as [States] does, and the rest much like YAML.
func Value(w io.Writer, v any, o Options) {
	if IsStateRun(v) {
		States(w, v, o)
		return
	}
	printer{w, o}.value(v, 0)
}

func (p printer) value(v any, depth int) {
	dict, _ := v.(*value.Dict)
	items, _ := value.Items(v)
	switch {
	case depth > value.MaxDepth:
		p.line("...")
	case dict.Len() > 0:
		for key, member := range dict.All() {
			if text, isText := member.(string); key == "diff" && isText && !isShort(text) {
				p.diff(text)
			} else {
				p.member(p.paint(cyan, oneLine(key))+":", member, depth)
			}
		}
	case len(items) > 0:
		for _, item := range items {
			p.member("-", item, depth)
		}
	default:
		p.block(plain, value.Str(v))
	}
}

func (p printer) member(label string, v any, depth int) {
	text, isText := v.(string)
	switch {
	case isShort(v):
		p.line(strings.TrimRight(label+" "+Text(value.Str(v)), " "))
	case isText && label == "-":
		first, rest, _ := strings.Cut(text, "\n")
		p.line("- " + Text(strings.TrimSuffix(first, "\r")))
		p.indented().block(plain, rest)
	case IsStateRun(v):
		p.line(label)
		p.indented().states(v.(*value.Dict), depth+1)
	default:
		p.line(label)
		p.indented().value(v, depth+1)
	}
}

// isShort reports whether v fits on the line of its key.
func isShort(v any) bool {
	text, _ := v.(string)
	dict, _ := v.(*value.Dict)
	items, _ := value.Items(v)
	return !strings.Contains(text, "\n") && dict.Len() == 0 && len(items) == 0
}

func (p printer) diff(text string) {
	for line := range strings.Lines(text) {
		p.block(map[byte]color{'+': green, '-': red, '@': cyan}[line[0]], line)
	}
}

// JSON returns a JSON text with the control characters escaped that JSON itself lets stand, and that a terminal obeys.
func JSON(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
