package saltyaml

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// DumpOptions are those of PyYAML's safe_dump. The zero value writes block style, with keys in their order.
type DumpOptions struct {
	// Flow writes every list and dict in brackets (default_flow_style=True).
	Flow bool
	// FlowLeaves does so for those that hold only scalars (default_flow_style=None).
	FlowLeaves bool
	SortKeys   bool
	// SparesOrdered keeps SortKeys from a dict that is [value.Ordered].
	SparesOrdered bool
	// Indent is from 2 to 9. Anything else means 2.
	Indent int
	// Width is where long lines fold: 80 for 0, and nowhere if negative.
	Width int
	// ASCII escapes other characters (allow_unicode=False).
	ASCII         bool
	ExplicitStart bool
	ExplicitEnd   bool
}

// MaxDump is the most bytes that [Dump] writes.
const MaxDump = 32 << 20

// A longer key is written after a question mark.
const longestSimpleKey = 128

// Dump returns v as YAML that ends in a newline. It writes no anchors, and no "..." after a lone scalar.
//
// The layout is PyYAML's to the byte, so that a file which Salt wrote does not
// change. The YAML library's own emitter indents and folds differently.
func Dump(v any, options DumpOptions) (string, error) {
	if options.Indent < 2 || options.Indent > 9 {
		options.Indent = 2
	}
	if options.Width >= 0 && options.Width <= 2*options.Indent {
		options.Width = 80
	}
	w := &writer{DumpOptions: options, spaced: true, onlyIndent: true}
	if w.ExplicitStart {
		w.word("---")
	}
	w.node(v, slot{indent: -1})
	if w.newline(0); w.ExplicitEnd {
		w.write("...\n")
	}
	if w.err != nil {
		return "", w.err
	}
	return w.out.String(), nil
}

type writer struct {
	DumpOptions
	out    strings.Builder
	err    error
	column int
	// spaced is set where a word needs no space before it.
	spaced bool
	// onlyIndent is set while the line holds nothing but indentation and dashes.
	onlyIndent bool
}

// slot is where a value goes.
type slot struct {
	indent int // of what holds it; -1 at the root
	depth  int
	flow   bool // inside brackets
	key    bool // before a colon, so on one line
	value  bool // after a colon
}

func (w *writer) inside(s slot) slot {
	return slot{indent: max(s.indent, 0) + w.Indent, depth: s.depth + 1, flow: s.flow}
}

func (w *writer) write(text string) {
	w.out.WriteString(text)
	w.column += utf8.RuneCountInString(text)
	w.spaced, w.onlyIndent = false, false
}

func (w *writer) word(text string) {
	if !w.spaced {
		w.write(" ")
	}
	w.write(text)
}

// dash writes a mark after which a block may start on the same line.
func (w *writer) dash(mark string, indent int) {
	w.newline(indent)
	w.write(mark)
	w.onlyIndent = true
}

func (w *writer) lineBreak() {
	w.out.WriteByte('\n')
	w.column, w.spaced, w.onlyIndent = 0, true, true
}

// newline goes to a column, on a new line unless this one is still blank up to there.
func (w *writer) newline(indent int) {
	if !w.onlyIndent || w.column > indent || w.column == indent && !w.spaced {
		w.lineBreak()
	}
	w.write(strings.Repeat(" ", indent-w.column))
	w.spaced, w.onlyIndent = true, true
}

func (w *writer) pastWidth() bool { return w.Width > 0 && w.column > w.Width }

func (w *writer) node(v any, s slot) {
	if s.depth > value.MaxDepth {
		w.err = value.ErrTooDeep
	} else if w.out.Len() > MaxDump {
		w.err = errTooLong
	}
	if w.err != nil {
		return
	}
	items, isList := value.Items(v)
	dict, isDict := v.(*value.Dict)
	if !isList && !isDict {
		w.scalar(v, s)
		return
	}
	leaf := !slices.ContainsFunc(items, isCollection)
	if isDict {
		items = w.keys(dict)
		leaf = !slices.ContainsFunc(items, func(key any) bool { return isCollection(dict.At(key)) })
	}
	inner := w.inside(s)
	if inner.flow = s.flow || w.Flow || w.FlowLeaves && leaf || len(items) == 0; inner.flow {
		w.flow(items, dict, inner)
		return
	}
	if s.indent < 0 {
		inner.indent = 0
	} else if isList && s.value && !w.onlyIndent {
		inner.indent = s.indent // a list is not indented under its key
	}
	for _, item := range items {
		if isDict {
			w.pair(item, dict.At(item), inner)
		} else {
			w.dash("-", inner.indent)
			w.node(item, inner)
		}
	}
}

// flow writes a list in brackets, or the dict whose keys are items.
func (w *writer) flow(items []any, dict *value.Dict, s slot) {
	brackets := "[]"
	if dict != nil {
		brackets = "{}"
	}
	w.word(brackets[:1])
	w.spaced = true
	for i, item := range items {
		if i > 0 {
			w.write(",")
		}
		if w.pastWidth() {
			w.newline(s.indent)
		}
		if dict != nil {
			w.pair(item, dict.At(item), s)
		} else {
			w.node(item, s)
		}
	}
	w.write(brackets[1:])
}

func (w *writer) pair(key, v any, s slot) {
	keySlot, valueSlot := s, s
	text := value.Str(key)
	_, isBytes := key.(value.Bytes)
	keySlot.key = !isCollection(key) && !isBytes && len(text) <= longestSimpleKey && !strings.ContainsFunc(text, isBreak)
	valueSlot.value = true
	switch {
	case keySlot.key:
		if !s.flow {
			w.newline(s.indent)
		}
		w.node(key, keySlot)
		w.write(":")
	case s.flow:
		w.word("?")
		if w.node(key, keySlot); w.pastWidth() {
			w.newline(s.indent)
		}
		w.word(":")
	default:
		w.dash("?", s.indent)
		w.node(key, keySlot)
		w.dash(":", s.indent)
	}
	w.node(v, valueSlot)
}

func isCollection(v any) bool {
	switch v.(type) {
	case *value.Dict, *value.List, value.Tuple:
		return true
	}
	return false
}

// keys sorts only keys that are all strings or all ints. Python cannot compare a mixture, and leaves it.
func (w *writer) keys(dict *value.Dict) []any {
	keys := dict.Keys()
	if w.SortKeys && (!w.SparesOrdered || !dict.IsOrdered()) && !sortAs[string](keys) {
		sortAs[int](keys)
	}
	return keys
}

func sortAs[T cmp.Ordered](keys []any) bool {
	if slices.ContainsFunc(keys, func(key any) bool { _, ok := key.(T); return !ok }) {
		return false
	}
	slices.SortFunc(keys, func(a, b any) int { return cmp.Compare(a.(T), b.(T)) })
	return true
}
