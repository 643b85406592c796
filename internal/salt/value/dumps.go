package value

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
)

// MaxDumps is the most bytes that [JSONStyle.Dumps] writes.
const MaxDumps = 32 << 20

// JSONStyle holds the options of Python's json.dumps, whose spacing and escapes end up in managed files.
type JSONStyle struct {
	// Multiline puts each member on a line of its own, after an Indent for each level.
	Multiline bool
	Indent    string
	// Comma and Colon are Python's separators. Empty ones mean its defaults.
	Comma, Colon string
	SortKeys     bool
	ASCII        bool
}

// Dumps writes v, in which a [json.Number] may stand for an integer of any size.
func (s JSONStyle) Dumps(v any) (string, error) {
	if s.Multiline {
		s.Comma = cmp.Or(s.Comma, ",")
	}
	s.Comma, s.Colon = cmp.Or(s.Comma, ", "), cmp.Or(s.Colon, ": ")
	d := dumper{JSONStyle: s}
	d.dump(v, 0)
	return d.out.String(), d.err
}

type dumper struct {
	JSONStyle
	out strings.Builder
	err error
}

func (d *dumper) write(text string) {
	if d.out.Len()+len(text) > MaxDumps {
		d.err = fmt.Errorf("the JSON grows past the limit of %d MiB", MaxDumps>>20)
	} else {
		d.out.WriteString(text)
	}
}

func (d *dumper) dump(v any, depth int) {
	switch v := v.(type) {
	case *List, Tuple:
		items, _ := Items(v)
		d.members("[]", items, depth, func(item any) { d.dump(item, depth+1) })
	case *Dict:
		keys := v.Keys()
		if d.SortKeys {
			slices.SortStableFunc(keys, compareKeys)
		}
		d.members("{}", keys, depth, func(key any) {
			d.quote(JSONKey(key))
			d.write(d.Colon)
			d.dump(v.At(key), depth+1)
		})
	case string:
		d.quote(v)
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			d.write(strings.NewReplacer("inf", "Infinity", "nan", "NaN").Replace(floatRepr(v)))
		} else {
			d.write(floatRepr(v))
		}
	case nil, bool, int, json.Number:
		d.write(JSONKey(v))
	default:
		d.err = fmt.Errorf("cannot write a value of the type %s as JSON", TypeName(v))
	}
}

func compareKeys(a, b any) int {
	x, isInt := a.(int)
	if y, bothInts := b.(int); isInt && bothInts {
		return cmp.Compare(x, y)
	}
	return strings.Compare(JSONKey(a), JSONKey(b))
}

func (d *dumper) members(brackets string, items []any, depth int, dump func(any)) {
	if depth >= MaxDepth {
		d.err = ErrTooDeep
	}
	d.write(brackets[:1])
	for i, item := range items {
		if d.err != nil {
			return
		} else if i > 0 {
			d.write(d.Comma)
		}
		d.newline(depth + 1)
		dump(item)
	}
	if len(items) > 0 {
		d.newline(depth)
	}
	d.write(brackets[1:])
}

func (d *dumper) newline(depth int) {
	if d.Multiline {
		d.write("\n")
		for range depth {
			d.write(d.Indent)
		}
	}
}

func (d *dumper) quote(text string) {
	d.write(`"`)
	for _, r := range text {
		switch at := strings.IndexRune("\"\\\b\f\n\r\t", r); {
		case d.err != nil:
			return
		case at >= 0:
			d.write(`\` + `"\bfnrt`[at:at+1])
		case r < ' ' || d.ASCII && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				d.write(fmt.Sprintf(`\u%04x`, unit))
			}
		default:
			d.out.WriteRune(r)
		}
	}
	d.write(`"`)
}
