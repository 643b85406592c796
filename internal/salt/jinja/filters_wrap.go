package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/internal/salt/value"
)

func wrapFilters(t table) {
	t.define("wordwrap(s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)", func(c *call) any {
		separator := "\n"
		if c.given(3) {
			separator = c.str(3)
		}
		return c.joinItems(value.ListOf(c.splitLines(c.str(0), false)).Items, separator, func(paragraph any) string {
			w := wrapper{width: c.positive(1), breakWords: c.flag(2), breakHyphens: c.flag(4)}
			c.spend(2 * len(paragraph.(string)))
			return c.joinItems(w.wrap([]rune(paragraph.(string))), separator, c.text)
		})
	})
	t.define("pprint|python(value)", func(c *call) any {
		c.spend(c.weigh(c.args[0], 0))
		return c.pretty(c.withSortedKeys(c.args[0]), 0, 0, true)
	})
}

// wrapper breaks lines where Python's textwrap does.
type wrapper struct {
	width                    int
	breakWords, breakHyphens bool
}

func isBlankRun(run []rune) bool { return len(run) == 0 || isSpace(run[0]) }

// runs splits text into words and the spaces between them.
func (w wrapper) runs(text []rune) [][]rune {
	letter := func(i int) bool { return i >= 0 && i < len(text) && unicode.IsLetter(text[i]) }
	hyphen := func(i int) bool { return i >= 0 && i < len(text) && text[i] == '-' }
	var runs [][]rune
	start := 0
	for i := 1; i <= len(text); i++ {
		afterHyphen := hyphen(i-1) && letter(i-2) && (letter(i-3) || hyphen(i-3) && letter(i-4)) &&
			letter(i) && (letter(i+1) || hyphen(i+1) && letter(i+2))
		if i == len(text) || isSpace(text[i]) != isSpace(text[i-1]) || w.breakHyphens && afterHyphen {
			runs, start = append(runs, text[start:i]), i
		}
	}
	return runs
}

func (w wrapper) wrap(text []rune) []any {
	var lines []any
	for runs := w.runs(text); len(runs) > 0; {
		if len(lines) > 0 && isBlankRun(runs[0]) {
			runs = runs[1:]
		}
		var line [][]rune
		room := w.width
		for ; len(runs) > 0 && len(runs[0]) <= room; runs = runs[1:] {
			line, room = append(line, runs[0]), room-len(runs[0])
		}
		if tooLong := len(runs) > 0 && len(runs[0]) > w.width; tooLong && w.breakWords {
			cut := w.cut(runs[0][:room])
			line, runs[0] = append(line, runs[0][:cut]), runs[0][cut:]
		} else if tooLong && len(line) == 0 {
			line, runs = append(line, runs[0]), runs[1:]
		}
		if len(line) > 0 && isBlankRun(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		if len(line) > 0 {
			lines = append(lines, string(slices.Concat(line...)))
		}
	}
	return lines
}

// cut says how much to keep of the part of a long word that fits.
func (w wrapper) cut(fits []rune) int {
	for i := len(fits) - 1; w.breakHyphens && i > 0; i-- {
		if fits[i] == '-' && strings.Trim(string(fits[:i]), "-") != "" {
			return i + 1
		}
	}
	return len(fits)
}

func (r *renderer) withSortedKeys(v any) any {
	each := func(items []any) []any {
		items = slices.Clone(items)
		for i, item := range items {
			items[i] = r.withSortedKeys(item)
		}
		return items
	}
	switch v := v.(type) {
	case *value.List:
		return value.NewList(each(v.Items)...)
	case value.Tuple:
		return value.Tuple(each(v))
	case *value.Dict:
		dict := value.NewDict()
		for _, key := range r.sorted(v.Keys(), func(key any) any { return value.Tuple{value.TypeName(key), key} }, false) {
			dict.Set(key, r.withSortedKeys(v.At(key)))
		}
		return dict
	}
	return v
}

const prettyWidth = 80

// pretty is Python's pprint.pformat, for a value that starts at column and has after characters behind it.
func (r *renderer) pretty(v any, column, after int, isTop bool) string {
	flat := r.repr(v)
	if utf8.RuneCountInString(flat) <= prettyWidth-column-after {
		return flat
	}
	if text, ok := v.(string); ok && text != "" {
		return r.prettyText(text, column, after, isTop)
	}
	items, isSequence := value.Items(v)
	dict, isDict := v.(*value.Dict)
	closer := flat[len(flat)-1:]
	switch {
	case isDict:
		items = dict.Keys()
	case !isSequence:
		return flat
	case closer == ")" && len(items) == 1:
		closer = ",)"
	}
	left := len(items)
	return flat[:1] + r.joinItems(items, ",\n"+r.repeatText(" ", column+1), func(item any) string {
		behind, label := 1, ""
		if left--; left == 0 {
			behind = after + len(closer)
		}
		if isDict {
			label, item = r.repr(item)+": ", dict.At(item)
		}
		return label + r.pretty(item, column+1+utf8.RuneCountInString(label), behind, false)
	}) + closer
}

// prettyText writes a long string as several, broken after line ends and spaces.
func (r *renderer) prettyText(text string, column, after int, isTop bool) string {
	if isTop {
		column, after = column+1, after+1
	}
	var pieces []any
	lines := r.splitLines(text, true)
	for i, line := range lines {
		piece := ""
		for line != "" {
			rest := strings.TrimLeftFunc(strings.TrimLeftFunc(line, func(c rune) bool { return !isSpace(c) }), isSpace)
			word, room := line[:len(line)-len(rest)], prettyWidth-column
			if line = rest; rest == "" && i == len(lines)-1 {
				room -= after
			}
			if piece != "" && utf8.RuneCountInString(r.repr(piece+word)) > room {
				pieces, piece = append(pieces, piece), ""
			}
			piece += word
		}
		pieces = append(pieces, piece)
	}
	joined := r.joinItems(pieces, "\n"+r.repeatText(" ", column), r.repr)
	if isTop && len(pieces) > 1 {
		return "(" + joined + ")"
	}
	return joined
}
